"""What running a command needs of the operating system. Linux's classes define the interface."""

from typing import TYPE_CHECKING

from cowfs import host

__all__ = ["Keeper", "Relay"]

if TYPE_CHECKING:
    from cowfs.sandbox.relay import Relay
    from cowfs_linux.running.keeper import Keeper
else:
    Keeper = host.part("running.keeper").Keeper
    if host.SYSTEM == "windows":
        from cowfs_windows.running.relay import Relay
    else:
        from cowfs.sandbox.relay import Relay
