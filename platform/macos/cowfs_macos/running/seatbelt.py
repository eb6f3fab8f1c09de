"""One command under a Seatbelt profile. Its monitor stays outside, where no signal reaches it."""

import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from cowfs.errors import UnavailableError
from cowfs.sandbox.enclosure import Enclosure, Launch, Place, Process
from cowfs.sandbox.locations import within
from cowfs_macos import darwin, mounts
from cowfs_macos.running import profile
from cowfs_macos.running.profile import Reach, Right
from cowfs_macos.running.scratch import Scratch

PROGRAM = "/usr/bin/sandbox-exec"
"""Never one from PATH, which may lead into the project."""

# For a program that is not found, sandbox-exec's own exit status would be 71.
_START = ("/bin/sh", "-c", 'exec "$@"', "cowfs")
_RIGHTS: dict[str, Right] = {"read": "read", "write": "write", "scratch": "none", "blocked": "none"}


class Seatbelt:
    """An `Enclosure`. The view stays at its `mountpoint`, and the real project is closed."""

    def __init__(
        self, keeper: Enclosure, places: Sequence[Place], mountpoint: str, reach: Reach
    ) -> None:
        self._keeper = keeper
        self._reach = reach
        self.scratch = Scratch(places)
        try:
            self._own = [_spelling(mountpoint), _spelling(self.scratch.path)]
            self._zones = _zones(places, mountpoint)
            self._zones.update((path, "write") for path in self._own)
            self._links = [place.path for place in places if place.access == "link"]
            self._try()
        except BaseException:
            self.close()
            raise

    @property
    def usable(self) -> bool:
        return self._keeper.usable

    def start(self, launch: Launch) -> Process:
        terminal = None if launch.terminal is None else os.ttyname(launch.terminal)
        return self._keeper.start(replace(launch, argv=(*self._wrapper(terminal), *launch.argv)))

    def _wrapper(self, terminal: str | None) -> list[str]:
        made = profile.make(
            self._zones, self._reach, links=self._links, sockets=self._own, terminal=terminal
        )
        parameters = (f"-D{name}={path}" for name, path in made.parameters.items())
        return [PROGRAM, "-p", made.text, *parameters, "--", *_START]

    def _try(self) -> None:
        """Else a profile that is refused would pass for the command's own failure."""
        try:
            done = subprocess.run(
                [*self._wrapper(None), "/usr/bin/true"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd="/",
                env={},
            )
        except OSError as error:
            raise UnavailableError(f"cannot run {PROGRAM}: {error.strerror}") from None
        if done.returncode:
            said = os.fsdecode(done.stderr).strip().partition("\n")[0]
            raise UnavailableError(
                f"Seatbelt cannot make a sandbox: {said or f'exit status {done.returncode}'}",
                hint="macOS allows no sandbox within another; start cowfs outside of any",
            )

    def socket(self, family: socket.AddressFamily) -> socket.socket:
        return socket.socket(family)

    def directory(self, path: str) -> int:
        """To be asked before the command starts, which could put a link there."""
        return self._keeper.directory(self.scratch.found_at(os.path.realpath(path)))

    def close(self) -> None:
        self.scratch.close()


def _zones(places: Sequence[Place], mountpoint: str) -> dict[str, Right]:
    zones: dict[str, Right] = {}
    for place in places:
        if place.access in _RIGHTS and not within(place.path, mountpoint):
            is_elsewhere = place.source not in ("", place.path)
            right = "none" if is_elsewhere else _RIGHTS[place.access]
            # Of two spellings of one path, the tighter rule holds.
            path = _spelling(place.path)
            zones[path] = min(right, zones.get(path, right), key=("none", "read", "write").index)
    return zones


def _spelling(path: str) -> str:
    """Seatbelt knows a file by one path. With other capitals, or through /System/Volumes/Data,
    there are more, and `realpath` leaves those as they are."""
    if path == "/" or path in mounts.mountpoints():
        return path
    if os.path.isdir(path) or os.path.isfile(path):
        with suppress(OSError):
            fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                spelt = os.fsdecode(darwin.path_of(fd))
                # A file with several names may be told by any.
                if os.path.isdir(path) or os.fstat(fd).st_nlink == 1:
                    return spelt
            finally:
                os.close(fd)
    parent, name = os.path.split(path)
    return os.path.join(_spelling(parent), name)
