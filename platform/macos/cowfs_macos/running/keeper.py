"""The monitors of a caller's commands. With no namespace to hold, the caller keeps them itself."""

import os
import socket
import subprocess
import weakref
from contextlib import suppress
from typing import Self

import cowfs_macos
from cowfs import host
from cowfs.errors import Error, UnavailableError
from cowfs.posix.commands import Monitor, detached, interpreter, start
from cowfs.sandbox.enclosure import Launch

# No variable and no current directory, which may be the project's, has a say in what is imported.
_BOOT = (
    "import sys; sys.path += sys.argv[3:];"
    "from cowfs_macos.running.program import main; main(int(sys.argv[2]))"
)
_OF_THE_LOADER = ("DYLD_LIBRARY_PATH", "LANG", "LC_ALL")


class Keeper:
    """An `Enclosure` that confines nothing."""

    def __init__(self, *, cover: tuple[str, str] | None = None) -> None:
        if cover is not None:
            raise UnavailableError(
                "macOS cannot show the view at the project's own path",
                hint="`--mode git` works in the project itself",
            )
        self._owner = os.getpid()
        self._idle: list[socket.socket] = []
        self._monitors: list[subprocess.Popen[bytes]] = []
        self._dismissal = weakref.finalize(self, _dismiss, self._owner, self._monitors, self._idle)

    @property
    def usable(self) -> bool:
        return self._owner == os.getpid() and self._dismissal.alive

    def start(self, launch: Launch) -> Monitor:
        return start(launch, self._idle, self._new_channel)

    def _new_channel(self) -> socket.socket:
        for ended in [each for each in self._monitors if each.poll() is not None]:
            with suppress(ValueError):  # Another thread has removed it.
                self._monitors.remove(ended)
        ours, theirs = socket.socketpair()
        with theirs:
            for end in (ours, theirs):
                end.settimeout(None)
            modules = host.__file__, cowfs_macos.__file__
            homes = (os.path.dirname(os.path.dirname(each)) for each in modules)
            argv = [interpreter(), "-I", "-S", "-c", _BOOT, "cowfs-monitor", str(theirs.fileno())]
            environment = {name: os.environ[name] for name in _OF_THE_LOADER if name in os.environ}
            process = detached([*argv, *homes], [theirs.fileno()], environment)
        assert process.stderr is not None
        self._monitors.append(process)
        # The monitor closes it once it is ready.
        with process.stderr as complaints:
            last = os.fsdecode(complaints.read()).strip().rpartition("\n")[2]
        if last:
            with suppress(subprocess.TimeoutExpired):  # Then it was only a warning.
                process.wait(1)
                ours.close()
                raise Error(f"the command's monitor died while starting: {last}")
        return ours

    def socket(self, family: socket.AddressFamily) -> socket.socket:
        return socket.socket(family)

    def directory(self, path: str) -> int:
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    def close(self) -> None:
        self._dismissal()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _dismiss(
    owner: int, monitors: list[subprocess.Popen[bytes]], idle: list[socket.socket]
) -> None:
    """A fork of the caller only lets go."""
    is_owner = owner == os.getpid()
    while idle:
        idle.pop().close()
    for process in monitors if is_owner else ():
        process.terminate()
        process.wait()
