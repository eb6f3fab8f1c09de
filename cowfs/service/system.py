"""What the service needs of the operating system. Linux's modules define the interface."""

from typing import TYPE_CHECKING

from cowfs import host

__all__ = ["channel", "mounts", "processes", "statefiles"]

if TYPE_CHECKING:
    from cowfs_linux import channel, mounts, processes, statefiles
else:
    channel, mounts, processes, statefiles = map(host.part, __all__)
