"""The remote caller behind a request, and its storage quota."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from descant.limits import MB
from descant.tools.base import Caller
from descant.ui.server.admission import AdmissionControl
from descant.ui.server.errors import ApiError
from descant.ui.server.settings import hash_secret

_VISITOR_QUOTAS_PER_ADDRESS = 3
#: 24 bits: about 256 IPv4 addresses share each digest, so it does not identify one.
_NETWORK_DIGEST_LENGTH = 6


@dataclass(kw_only=True)
class RemoteCaller(Caller):
    """`network` is set only for an anonymous visitor of a public server, who is limited by it."""

    admission: AdmissionControl
    network: str | None

    @property
    def client(self) -> str:
        """The key under which this caller's jobs share the workers."""
        return self.network or self.owner


def get_caller(request: Any) -> RemoteCaller:
    """Return the caller of a Starlette or Gradio `request` that passed `SecurityMiddleware`."""
    state = request.state
    return RemoteCaller(
        state.owner,
        local=False,
        runner=state.admission.settings.runner,
        admission=state.admission,
        network=state.network,
    )


@contextmanager
def admit_job(caller: RemoteCaller, adds_data: bool = True) -> Iterator[None]:
    """Hold a job slot for work on the current thread. The quota applies only if `adds_data`."""
    with caller.admission.jobs.acquire_slot(caller.network, caller.owner):
        if adds_data:
            check_quota(caller)
        yield


def check_quota(caller: RemoteCaller) -> None:
    """Raise 507 if an anonymous `caller`, or its network as a whole, has stored too much."""
    if not caller.network:
        return
    settings, store = caller.admission.settings, caller.store
    if store.compute_usage_bytes(caller.owner) >= settings.quota_mb * MB:
        raise ApiError(
            507, f"You have used your quota of {settings.quota_mb} MB; delete some pieces."
        )
    address_quota_mb = settings.address_quota_mb or _VISITOR_QUOTAS_PER_ADDRESS * settings.quota_mb
    network_digest = hash_secret(caller.network)[:_NETWORK_DIGEST_LENGTH]
    if store.compute_network_usage_bytes(network_digest) >= address_quota_mb * MB:
        raise ApiError(
            507,
            f"Visitors from your address have used their quota of {address_quota_mb} MB; "
            "delete some pieces.",
        )
    store.record_network(caller.owner, network_digest)
