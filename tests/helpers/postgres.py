"""A PostgreSQL of the tests' own, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def new_database():
    """A function that makes an empty database and gives its URL."""
    initdb_path = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not initdb_path:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    port, password = find_free_port(), secrets.token_hex(8)
    url = f"postgresql://descant:{password}@127.0.0.1:{port}"

    def run(program, *words):
        command = [Path(initdb_path).with_name(program), "-D", "data", *words]
        subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)

    def new_database():
        name = f"store_{secrets.token_hex(4)}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"

    with TemporaryDirectory() as directory:
        Path(directory, "password").write_text(password)
        if user:
            shutil.chown(directory, user)
        run("initdb", "-U", "descant", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c max_connections=200"
        run("pg_ctl", "start", "-l", "log", "-t", "300", "-o", options)
        try:
            yield new_database
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
