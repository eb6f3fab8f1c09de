"""Which addresses are private, in whatever form they are written."""

import errno
import socket
from ipaddress import IPv4Address, IPv6Address, ip_network

Address = IPv4Address | IPv6Address

LOCALHOST: tuple[Address, ...] = (IPv4Address("127.0.0.1"), IPv6Address("::1"))

# A table, as `is_private` and `is_global` answer differently from one Python to the next.
_PRIVATE = [
    (ip_network(block), kind)
    for kind, blocks in {
        "a loopback address": "127.0.0.0/8 ::1/128",
        "an unspecified address": "0.0.0.0/8 ::/128",
        "a link-local address": "169.254.0.0/16 fe80::/10",
        "a private address": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7",
        "a multicast address": "224.0.0.0/4 ff00::/8",
        "a reserved address": "192.0.0.0/24 192.0.2.0/24 198.18.0.0/15 198.51.100.0/24"
        " 203.0.113.0/24 240.0.0.0/4 2001::/32 2001:db8::/32",
    }.items()
    for block in blocks.split()
]
_GLOBAL_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")


def family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6


def unmapped(address: Address) -> Address:
    """`::ffff:a.b.c.d` is only another spelling of `a.b.c.d`."""
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        return address.ipv4_mapped
    return address


def reached(address: Address) -> Address:
    """Where a connection ends up, once the kernel or a gateway has translated its address."""
    address = unmapped(address)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return IPv4Address(address.packed[-4:])
        if address.sixtofour is not None:
            return address.sixtofour
    if address.is_unspecified:
        return LOCALHOST[address.version == 6]
    return address


def private_kind(address: Address) -> str | None:
    """Words for what keeps this address from being public, or None if it is."""
    for form in (address, reached(address)):
        for block, kind in _PRIVATE:
            if form in block:
                return kind
    if reached(address).version == 6 and address not in _GLOBAL_V6:
        return "a reserved address"
    return None


def is_own(address: Address) -> bool:
    """Only an address of this machine can be bound. Asking sends nothing, and is never stale."""
    try:
        with socket.socket(family(address), socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
    except OSError as error:
        if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            return False
        raise
    return True
