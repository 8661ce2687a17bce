"""Ownership of stored data, and who can read it under default settings."""

import asyncio
import json
import os
import secrets
import shutil
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

import descant
from descant.agent.chat import chat
from descant.models.taste.listener import Preference
from descant.store.records import Turn
from descant.store.store import Store
from descant.store.tastes import TasteChange
from descant.tools.base import Caller
from descant.tools.generate.tool import music_generate
from descant.ui.cli import data
from descant.ui.server.middleware.security import COOKIE
from descant.ui.server.settings import hash_secret
from tests.helpers.llm_server import reply_with, reply_with_call, serve_llm
from tests.helpers.postgres import find_free_port
from tests.helpers.serving import OWNERS, TINY, build_auth_header, run_server, wait_until
from tests.helpers.songs import build_band_song

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
NGINX_CONFIG = """
daemon off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; {directives} }} }}
}}
"""

llm = pytest.fixture(serve_llm)


def run_data_command(*arguments):
    return CliRunner().invoke(data.app, list(arguments), catch_exceptions=False).stdout


def create_visitor(artist):
    """Store a piece, a turn and a taste for a new cookie, and return the cookie and its owner."""
    cookie = secrets.token_urlsafe(32)
    owner = f"visitor-{hash_secret(cookie)[:24]}"
    piece_id = music_generate.run(TINY, Caller(owner))["id"]
    Store().add_turn(owner, "default", Turn(f"I love {artist}", "Noted.", piece_id))
    played = {("artist", "Nas"): [1, 2]}
    Store().tastes.apply_change(
        owner, TasteChange(stated=[Preference("artist", artist, 1)], played=played)
    )
    return cookie, owner


def test_private_page_takes_over_only_the_rows_of_its_own_cookie():
    (cookie, owner), (_, other_owner) = create_visitor("Portishead"), create_visitor("Metallica")
    local_taste = TasteChange(
        stated=[Preference("artist", "Abba", 1)], played={("artist", "Nas"): [2, 3]}
    )
    Store().tastes.apply_change("local", local_taste)
    Store().tastes.apply_change(owner, TasteChange(shares=True))
    with run_server() as server, server.create_client(Cookie=f"{COOKIE}={cookie}") as http:
        assert http.post("/work").json() == {"owner": "local"}
    assert len(json.loads(run_data_command("list", "--json"))["pieces"]) == 1
    assert {liking.name for liking in Store().tastes.load_stated("local")} == {"Abba", "Portishead"}
    assert (Store().tastes.count_history("local"), Store().tastes.is_shared("local")) == (
        (1, 3),
        False,
    )
    assert Store().load_recent_turns("local", "default", 9)[0].message == "I love Portishead"
    assert (Store().compute_usage_bytes(owner), len(Store().library(other_owner))) == (0, 1)


def test_public_server_keeps_visitors_separate():
    visitors = create_visitor("Portishead"), create_visitor("Metallica")
    with run_server(hosts=frozenset(["music.example"])) as server:
        for cookie, owner in visitors:
            with server.create_client(Cookie=f"{COOKIE}={cookie}") as http:
                assert http.post("/work").json() == {"owner": owner}
    assert Store().compute_usage_bytes("local") == 0


def test_operator_lists_merges_and_erases_any_owner(home):
    (_, first_owner), (_, second_owner) = create_visitor("Portishead"), create_visitor("Metallica")
    owners = json.loads(run_data_command("owners", "--json"))
    assert {row["listener"]: row["pieces"] for row in owners} == {first_owner: 1, second_owner: 1}
    assert "2 other listeners" in run_data_command("erase", "--yes")
    run_data_command("merge", first_owner)
    assert Store().tastes.load_stated("local")[0].name == "Portishead"
    run_data_command("erase", "--yes", "--listener", second_owner)
    run_data_command("erase", "--yes")
    assert json.loads(run_data_command("owners", "--json")) == []
    database = (home / "descant.sqlite").read_bytes()
    assert b"Portishead" not in database and b"Metallica" not in database


def test_mcp_listener_cannot_reach_another_listener():
    descant.ump_update(like="Portishead", listener="alice")
    piece_id = descant.music_generate(**TINY, listener="alice")["id"]
    arguments = ["-c", "from descant.ui.cli.main import main; main()", "mcp", "--listener", "bob"]
    command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def run_session():
        async with Client(command) as client:
            for tool, values in (
                ("ump_lookup", {"listener": "alice"}),
                ("ump_update", {"listener": "alice", "forget_all": True}),
                ("music_inspect", {"piece": piece_id}),
            ):
                assert (await client.call_tool(tool, values)).is_error, tool
            assert not (await client.call_tool("ump_lookup", {"listener": "bob"})).is_error

    asyncio.run(run_session())
    assert descant.ump_lookup("alice")["likes"][0]["name"] == "Portishead"


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("forget my taste", {"forget_all": True}),
        ("forget Johnny Cash", {"forget": ["Johnny Cash"]}),
        (None, {"forget_all": True}),
    ],
)
def test_forgotten_taste_is_not_sent_to_the_llm(llm, message, arguments):
    like = ("ump_update", {"like": ["Johnny Cash"]})
    llm.script += [
        reply_with("", like, ("music_generate", TINY)),
        reply_with("You like Johnny Cash."),
    ]
    piece_id = chat("I love Johnny Cash, play something", Caller()).piece["id"]
    if message:
        llm.script += [reply_with_call("ump_update", arguments), reply_with("Forgotten.")]
        chat(message, Caller())
        assert "I love" not in json.dumps(llm.requests[-1]["messages"])
    else:
        descant.ump_update(**arguments)
    llm.script += [reply_with("Hello."), reply_with("Again.")]
    chat("hello", Caller())
    chat("hello again", Caller())
    sent = json.dumps(llm.requests[-1]["messages"])
    assert "Cash" not in sent
    assert piece_id in sent and "Hello." in sent


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_store_is_private_after_an_export_and_an_older_store_is_made_private(home, tmp_path):
    (tmp_path / "song.mid").write_bytes(build_band_song())
    descant.music_export(tmp_path / "song.mid")
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    descant.ump_update(like="jazz")
    paths = [home / "descant.sqlite", home / "files"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o700]
    for path, mode in zip(paths, (0o644, 0o755), strict=True):
        path.chmod(mode)
    descant.ump_lookup()
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o700]


@contextmanager
def run_nginx(directory, upstream, directives):
    port = find_free_port()
    config = NGINX_CONFIG.format(port=port, upstream=upstream, directives=directives)
    (directory / "nginx.conf").write_text(config)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([NGINX, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(is_listening)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
                yield http
        finally:
            process.terminate()


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
@pytest.mark.parametrize("directives", ["", "proxy_http_version 1.1;"])
def test_private_server_refuses_a_proxy_without_forwarding_headers(tmp_path, directives):
    if directives and os.geteuid():
        pytest.skip("only root can start nginx workers as another user")
    with run_server() as server, run_nginx(tmp_path, server.url, directives) as http:
        for path in ("/api/tools/ump_lookup", "/mcp", "/work"):
            response = http.post(path)
            assert (response.status_code, "DESCANT_HOSTS" in response.text) == (403, True)
    with (
        run_server(hosts=frozenset(["music.example"]), owners=OWNERS) as server,
        run_nginx(tmp_path, server.url, directives) as http,
    ):
        assert http.get("/api/pieces").status_code == 401
        assert http.get("/api/pieces", headers=build_auth_header("ada")).status_code == 200
