"""A server's settings, from its address and `ServerConfig`. docs/serving.md describes each."""

import hashlib
import ipaddress
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from descant.config import ServerConfig, load_config
from descant.errors import ConfigError
from descant.limits import MAX_QUEUE
from descant.tools.base import Runner

_MIN_TOKEN_LENGTH = 16
_OWNER_DIGEST_LENGTH = 24
_WORKERS_PER_REPLICA = 4
_DEFAULTS = ServerConfig.model_construct()


@dataclass(frozen=True)
class ServerSettings:
    """`owners` maps the `hash_secret` of each token to its listener."""

    address: str = "127.0.0.1"
    hosts: frozenset[str] = frozenset()
    owners: dict[str, str] = field(default_factory=dict)
    jobs_per_minute: int = _DEFAULTS.rate
    quota_mb: int = _DEFAULTS.quota_mb
    address_quota_mb: int | None = None
    workers: int = _WORKERS_PER_REPLICA
    queue: int = MAX_QUEUE
    runner: Runner | None = None

    @property
    def is_public(self) -> bool:
        """A proxy makes a server public even if it listens on loopback."""
        return bool(self.hosts) or not is_loopback(self.address)


def read_server_settings(address: str, replica_count: int = 0) -> ServerSettings:
    config = load_config(ServerConfig)
    local_workers = max(_WORKERS_PER_REPLICA, os.process_cpu_count() or 1)
    default_workers = _WORKERS_PER_REPLICA * replica_count or local_workers
    return ServerSettings(
        address=address,
        hosts=frozenset(map(parse_host_name, config.hosts)),
        owners=dict(map(_parse_token, config.tokens)),
        jobs_per_minute=config.rate,
        quota_mb=config.quota_mb,
        address_quota_mb=config.address_quota_mb,
        workers=config.workers or default_workers,
    )


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def derive_owner(prefix: str, secret: str) -> str:
    """Return the stable listener name of a cookie or an unnamed token, which hides `secret`."""
    return f"{prefix}-{hash_secret(secret)[:_OWNER_DIGEST_LENGTH]}"


def parse_host_name(host: str) -> str:
    """Return the name in "name", "name:port" or a URL, or "" if `host` has none."""
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""


def parse_ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return `name` as an address, unwrapping an IPv4-mapped one, or None for a host name."""
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(name: str) -> bool:
    address = parse_ip_address(name)
    return address.is_loopback if address else name == "localhost"


def _parse_token(entry: str) -> tuple[str, str]:
    """Return the digest and the listener of "NAME:TOKEN" or "TOKEN"."""
    name, _, token = entry.rpartition(":")
    if len(token) < _MIN_TOKEN_LENGTH or not token.isascii():
        raise ConfigError(
            f"Each token in DESCANT_TOKENS needs at least {_MIN_TOKEN_LENGTH} ASCII characters; "
            "`openssl rand -hex 16` generates one."
        )
    return hash_secret(token), name or derive_owner("token", token)
