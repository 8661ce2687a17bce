"""A single-machine Ray that connects only to loopback and requires a random token.

By default, Ray finds its own address by opening a socket to a public one, listens on every
interface, and queries three clouds' metadata addresses, even with usage statistics off.
"""

import logging
import os
import secrets
import site
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from descant.errors import DescantError
from descant.limits import MB

_OBJECT_STORE_BYTES = 256 * MB


@contextmanager
def start_private_ray(replica_count: int) -> Iterator[Callable[[], None]]:
    """Start Ray with a CPU for each replica, and yield the replicas' initializer."""
    if "ray" in sys.modules and sys.modules["ray"]._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise DescantError("Start Descant's replicas before importing ray, or give an address.")
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Bind to loopback, on Linux too.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS")
        or str(max(1, (os.cpu_count() or 1) // replica_count)),
    }
    with TemporaryDirectory(prefix="ray") as directory, _override_environment(**settings):
        import ray

        # Ray skips the metadata queries only if it finds this file in the home directory.
        Path(directory, "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with _override_environment(HOME=directory, PYTHONUSERBASE=site.getuserbase()):
                ray.init(
                    "local",
                    num_cpus=replica_count,
                    resources={"TPU": 0},  # Detecting one would query Google's metadata address.
                    object_store_memory=_OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.WARNING,
                    _temp_dir=directory,
                )
            yield partial(_initialize_replica, str(Path.home()))
        finally:
            ray.shutdown()


def _initialize_replica(home: str) -> None:
    """Restore `home`, which holds the models, and bind the replica's gRPC port to loopback."""
    os.environ["HOME"] = home
    serving: Any = sys.modules["ray.serve._private.replica"]
    listen = serving.add_port_to_grpc_server
    serving.add_port_to_grpc_server = lambda server, _: listen(server, "127.0.0.1:0")


@contextmanager
def _override_environment(**settings: str) -> Iterator[None]:
    previous = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(previous)
