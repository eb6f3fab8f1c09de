"""The one place that decides where a command may connect."""

import shlex
import socket
from collections.abc import Callable, Iterable
from ipaddress import ip_address

from cowfs.results import Denial
from cowfs.sandbox.network.addresses import (
    LOCALHOST,
    Address,
    is_own,
    private_kind,
    reached,
    unmapped,
)
from cowfs.sandbox.network.hosts import Destination, parse_entry
from cowfs.sandbox.policy import Network

Resolver = Callable[[str], Iterable[str]]
"""The addresses of a name, best first. Raises OSError."""


class DeniedError(Exception):
    def __init__(self, destination: Destination, reason: str, remedy: str | None = None) -> None:
        super().__init__(reason)
        self.denial = Denial("network", str(destination), reason, remedy)


def system_resolver(name: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]


class Gate:
    def __init__(self, network: Network) -> None:
        self._mode = network.mode
        self._allow = [parse_entry(entry) for entry in network.allow]
        self._deny = [parse_entry(entry) for entry in network.deny]

    def admit(self, destination: Destination, resolve: Resolver | None) -> list[Address]:
        """The addresses to connect to, so that nobody asks for the name again; or DeniedError.

        Without a resolver, a name is judged as a name only, and has no addresses.
        """
        host, port = destination.host, destination.port
        known = list(LOCALHOST) if host == "localhost" else [] if isinstance(host, str) else [host]
        self._check_deny(destination, known)
        if self._mode == "deny":
            raise DeniedError(destination, "the network is denied", _remedy(destination))
        if self._mode == "allowlist" and not any(
            entry.covers(form, port) for entry in self._allow for form in (host, *known)
        ):
            raise DeniedError(destination, "it is not on the allowlist", _remedy(destination))
        if known:
            return self._open_among(destination, known)
        if resolve is None:
            return []
        # Only now: a query for a name that is not allowed would carry data out.
        found = [unmapped(ip_address(text.partition("%")[0])) for text in resolve(str(host))]
        if not found:
            raise OSError("the name has no address")
        self._check_deny(destination, found)
        return self._open_among(destination, list(dict.fromkeys(found)))

    def _check_deny(self, destination: Destination, addresses: list[Address]) -> None:
        for form in (destination.host, *addresses, *map(reached, addresses)):
            for entry in self._deny:
                if entry.covers(form, destination.port):
                    subject = "it" if form == destination.host else f"its address {form}"
                    raise DeniedError(destination, f"{subject} matches {entry} in network.deny")

    def _open_among(self, destination: Destination, addresses: list[Address]) -> list[Address]:
        if self._mode == "allow":
            return addresses
        port = destination.port
        closed = {
            address: kind
            for address in addresses
            if not any(entry.lists(address, port) for entry in self._allow)
            and (kind := _closed_kind(address))
        }
        if len(closed) < len(addresses):
            return [address for address in addresses if address not in closed]
        first = addresses[0]
        subject = "it is" if first == destination.host else f"it leads to {first},"
        wanted = destination if destination.host == "localhost" else Destination(first, port)
        raise DeniedError(
            destination, f"{subject} {closed[first]}, which must be listed itself", _remedy(wanted)
        )


def _closed_kind(address: Address) -> str | None:
    if kind := private_kind(address):
        return kind
    return "an address of this machine" if is_own(reached(address)) else None


def _remedy(destination: Destination) -> str:
    """A site is named whole. Anything else keeps its port, so as to open one service only."""
    host = destination.host
    site = isinstance(host, str) and host != "localhost" and destination.port in (80, 443)
    return f"--allow-host {shlex.quote(str(host if site else destination))}"
