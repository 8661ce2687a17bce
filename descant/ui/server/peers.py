"""Identify the operating-system user behind a loopback connection."""

import ipaddress
import os
import struct
import sys
from pathlib import Path

type SocketAddress = tuple[str, int]

_ROOT_UID = 0
_UID_COLUMN = 7


def is_other_user(client: SocketAddress, server: SocketAddress) -> bool:
    """Return whether the `client` socket belongs to neither this process's user nor root.

    A reverse proxy's workers run as such a user. Only Linux publishes a socket's owner, so the
    result is False on other platforms.
    """
    if sys.platform != "linux":
        return False
    return _find_socket_uid(client, server) not in (None, _ROOT_UID, os.geteuid())


def _find_socket_uid(client: SocketAddress, server: SocketAddress) -> int | None:
    for table_name in ("tcp", "tcp6"):
        table = Path("/proc/net", table_name)
        if not table.exists():
            continue
        is_ipv6 = table_name == "tcp6"
        endpoints = [_format_endpoint(address, is_ipv6) for address in (client, server)]
        for line in table.read_text().splitlines():
            columns = line.split()
            if columns[1:3] == endpoints:
                return int(columns[_UID_COLUMN])
    return None


def _format_endpoint(address: SocketAddress, is_ipv6: bool) -> str:
    """Format `address` as /proc/net/tcp does: native-endian 32-bit words in hexadecimal."""
    host, port = address
    packed = ipaddress.ip_address(f"::ffff:{host}" if is_ipv6 and ":" not in host else host).packed
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{port:04X}"
