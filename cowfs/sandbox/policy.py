"""What a command may do beyond the project. The rules within it are the mount's."""

from typing import Literal

from msgspec import Struct

Isolation = Literal["none", "bubblewrap", "seatbelt", "container"]
NetworkMode = Literal["deny", "allowlist", "allow"]


class Network(Struct, frozen=True):
    """Entries are names, with wildcards, or addresses and ranges; each may have a port."""

    mode: NetworkMode = "deny"
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Port(Struct, frozen=True):
    """A server on the command's own loopback, which is to be reached on the machine's."""

    outer: int
    inner: int


class Container(Struct, frozen=True):
    """None sets no limit. `memory` is in bytes."""

    image: str | None = None
    engine: str = "auto"
    memory: int | None = None
    cpus: float | None = None
    pids: int | None = None


class Policy(Struct, frozen=True, kw_only=True):
    """Paths are absolute, and hold no wildcard."""

    isolation: Isolation = "none"
    allow_read: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    deny_read: tuple[str, ...] = ()
    deny_write: tuple[str, ...] = ()
    allow_env: tuple[str, ...] = ()
    network: Network = Network()
    publish: tuple[Port, ...] = ()
    container: Container = Container()
