"""Entries of the allow and deny lists, and the destinations that they are held against.

Both go through the same parser, so that no spelling means one host to a list and another to
the resolver.
"""

import re
import socket
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

from msgspec import Struct

from cowfs.errors import UsageError
from cowfs.sandbox.network.addresses import LOCALHOST, Address, unmapped

Range = IPv4Network | IPv6Network

_FORMS = "write example.org, *.example.org, example.org:443, 10.0.0.5, [::1]:8080 or 10.0.0.0/8"
_LABEL = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_URL = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*://(?:[^/?#]*@)?)?([^/?#]*)")


class Destination(Struct, frozen=True):
    """Where a command asks to go. As text it holds only what is harmless in a terminal."""

    host: str | Address
    port: int

    def __str__(self) -> str:
        return _with_port(str(self.host), self.port)


class Entry(Struct, frozen=True):
    """A name, `*.name`, `*` or a range of addresses. Without a port it covers them all."""

    hosts: str | Range
    port: int | None = None

    def __str__(self) -> str:
        if not isinstance(self.hosts, str) and self.hosts.num_addresses == 1:
            return _with_port(str(self.hosts.network_address), self.port)
        return _with_port(str(self.hosts), self.port)

    def covers(self, host: str | Address, port: int) -> bool:
        return (self.hosts == "*" and self.port in (None, port)) or self.lists(host, port)

    def lists(self, host: str | Address, port: int) -> bool:
        """Whether it covers the host by more than being `*`."""
        if self.port not in (None, port):
            return False
        if not isinstance(self.hosts, str):
            return not isinstance(host, str) and host in self.hosts
        if not isinstance(host, str):
            return self.hosts == "localhost" and host.is_loopback
        if self.hosts.startswith("*."):
            return host.endswith(self.hosts[1:])
        return host == self.hosts

    def lists_loopback(self) -> bool:
        if isinstance(self.hosts, str):
            return self.hosts == "localhost"
        return self.hosts[0].is_loopback or any(address in self.hosts for address in LOCALHOST)


def check(entry: str) -> str:
    """The entry in its normal spelling, or a UsageError that says what is wrong with it."""
    return str(parse_entry(entry))


def parse_entry(text: str) -> Entry:
    try:
        return _entry(text.strip())
    except ValueError as error:
        raise UsageError(f"{text!r} is not a host: {error}", hint=_hint(text.strip())) from None


def parse_destination(authority: str, default_port: int | None) -> Destination:
    """Raises ValueError, whose message does not repeat the text."""
    host, port = _split(authority)
    port = port or default_port
    if port is None:
        raise ValueError("it has no port")
    return Destination(_host(host), port)


def port_number(text: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,5}", text) and 0 < int(text) < 65536):
        raise ValueError("a port is a number from 1 to 65535")
    return int(text)


def _entry(text: str) -> Entry:
    if "://" in text:
        raise ValueError("it is a URL")
    hosts, port = _split(text)
    if hosts == "*":
        return Entry(hosts, port)
    if "/" in hosts:
        return Entry(_range(hosts), port)
    wild = hosts.startswith("*.")
    hosts = hosts.removeprefix("*.")
    if "*" in hosts:
        raise ValueError("a wildcard stands alone, or for all that precedes the first dot")
    host = _host(hosts)
    if isinstance(host, str):
        return Entry(f"*.{host}" if wild else host, port)
    if wild:
        raise ValueError("an address takes no wildcard")
    if ":" not in hosts and hosts.removesuffix(".") != str(host):
        raise ValueError(f"it is an ambiguous spelling of {host}")
    return Entry(ip_network(host), port)


def _range(text: str) -> Range:
    try:
        block = ip_network(text, strict=False)
    except ValueError:
        raise ValueError("it has a path, or is a malformed range") from None
    first = _host(text.partition("/")[0])
    if first != unmapped(block.network_address):
        raise ValueError(f"the range that holds this address is {block}")
    if block.version == 6 and isinstance(first, IPv4Address):
        return IPv4Network((first, block.prefixlen - 96))
    return block


def _split(text: str) -> tuple[str, int | None]:
    if bracketed := re.fullmatch(r"\[([^\]]*:[^\]]*)\](?::(.*))?", text):
        return bracketed[1], None if bracketed[2] is None else port_number(bracketed[2])
    if text.count(":") != 1:
        return text, None
    host, _, port = text.partition(":")
    return host, port_number(port)


def _host(text: str) -> str | Address:
    if ":" in text:
        if "%" in text:
            raise ValueError("an address takes no zone")
        try:
            return unmapped(IPv6Address(text))
        except ValueError:
            raise ValueError("it is a malformed IPv6 address") from None
    name = (text.lower() if text.isascii() else _punycode(text)).removesuffix(".")
    if not name:
        raise ValueError("the name is empty")
    labels = name.split(".")
    if len(name) > 253 or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError(
            "a name has up to 253 letters, digits and hyphens, in dotted parts of 1 to 63"
        )
    if not _NUMBER.fullmatch(labels[-1]):
        return name
    # The resolver would read 0x7f.1 or 2130706433 as an address, so they must not pass for names.
    try:
        return IPv4Address(socket.inet_aton(name))
    except OSError:
        raise ValueError("it is a malformed IPv4 address") from None


def _punycode(name: str) -> str:
    # Python's own codec follows IDNA 2003, which turns faß.de into another host, fass.de.
    import idna

    try:
        return idna.encode(name, uts46=True).decode()
    except UnicodeError:
        raise ValueError("it is not a valid international name") from None


def _with_port(host: str, port: int | None) -> str:
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _hint(text: str) -> str:
    url = _URL.match(text)
    if url is None or url[1] == text:
        return _FORMS
    try:
        entry = _entry(url[1])
    except ValueError:
        return _FORMS
    if "://" in text or isinstance(entry.hosts, str):
        return f"give the host alone, which covers all of its paths: {entry}"
    return _FORMS
