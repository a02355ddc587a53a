"""Who may open an association."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from dicomnode.settings import Peer, Source


def is_allowed(sources: Sequence[Source | Peer], ae_title: str, address: str) -> bool:
    """Title and address must match the same entry. With no entries, any caller on loopback is allowed."""
    caller = ip_address(address)
    if isinstance(caller, IPv6Address) and caller.ipv4_mapped:
        caller = caller.ipv4_mapped
    if not sources:
        return caller.is_loopback
    return any(source.ae_title == ae_title and _is_host(source.host, caller) for source in sources)


def _is_host(host: str, caller: IPv4Address | IPv6Address) -> bool:
    if "/" in host:
        return caller in ip_network(host)
    try:
        return any(ip_address(found[4][0]) == caller for found in socket.getaddrinfo(host, None))
    except socket.gaierror:
        return False
