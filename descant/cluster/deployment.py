"""Composing and rendering on Ray Serve replicas. They run the same tools on the same store."""

import logging
import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from descant.cluster.private_ray import start_private_ray
from descant.cluster.replica import Replica
from descant.cluster.runner import ReplicaRunner
from descant.config import StoreConfig, load_config
from descant.errors import DescantError

_MAX_CALLS_PER_REPLICA = 4
_HEALTH_CHECK_PERIOD_SECONDS = 2


@contextmanager
def replicas(count: int, address: str | None = None) -> Iterator[ReplicaRunner]:
    """Yield a `Caller.runner` with `count` replicas on the Ray at `address`, or a private one."""
    if count < 1:
        raise DescantError(f"The replica count is {count}; the minimum is 1.")
    if not find_spec("ray"):
        raise DescantError("Replicas need the extra: pip install '.[cluster]'.")
    with _join_ray(address) if address else start_private_ray(count) as initializer:
        import ray
        from ray import serve

        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        # Descant's own server authenticates callers, so Ray's HTTP proxy is not started.
        logging_config = {"log_level": "WARNING", "enable_access_log": False}
        serve.start(proxy_location="Disabled", logging_config=logging_config)
        gpu_count = ray.cluster_resources().get("GPU", 0)
        gpus_per_replica = 1 / math.ceil(count / gpu_count) if gpu_count else 0
        deployment = serve.deployment(
            num_replicas=count,
            max_ongoing_requests=_MAX_CALLS_PER_REPLICA,
            ray_actor_options={"num_cpus": 1, "num_gpus": gpus_per_replica},
            health_check_period_s=_HEALTH_CHECK_PERIOD_SECONDS,
            logging_config=logging_config,
        )(Replica)
        name = f"descant-{secrets.token_hex(4)}"
        try:
            try:
                handle = serve.run(deployment.bind(initializer), name=name, route_prefix=None)
            except RuntimeError as error:
                cause = str(error).strip().rpartition("\n")[2]
                raise DescantError(f"The replicas did not start: {cause}") from None
            yield ReplicaRunner(handle)
        finally:
            serve.delete(name)


@contextmanager
def _join_ray(address: str) -> Iterator[None]:
    config = load_config(StoreConfig)
    if not (config.database and config.files):
        raise DescantError("Replicas on other machines need DESCANT_DATABASE and DESCANT_FILES.")
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise DescantError(f"Cannot join the Ray at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()
