"""A confined command's private directories.

macOS cannot put an empty directory in the place of another. So the real one is closed, and a
variable leads to a stand-in elsewhere, in which a link stands for each path that is granted.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence

from cowfs.disk import removal
from cowfs.sandbox.enclosure import Place
from cowfs.sandbox.locations import within


class Scratch:
    def __init__(self, places: Sequence[Place]) -> None:
        """`places` are outermost first."""
        # Not in TMPDIR, whose long name would leave no room for that of a socket.
        self.path = os.path.realpath(tempfile.mkdtemp(prefix="cowfs-", dir="/tmp"))
        self._places: list[Place] = []
        self._stand_ins: dict[str, str] = {}
        try:
            os.mkdir(f"{self.path}/tmp")
            for place in places:
                self._make(place)
            for place in places:
                if place.access == "link" and (link := self._stand_in(os.path.dirname(place.path))):
                    target = os.path.realpath(place.path)
                    os.makedirs(link, exist_ok=True)
                    os.symlink(self.found_at(target), f"{link}/{os.path.basename(place.path)}")
        except BaseException:
            self.close()
            raise

    def _make(self, place: Place) -> None:
        path = self._stand_in(place.path)
        self._places.append(place)
        if place.access == "scratch":
            path = self._stand_ins[place.path] = path or f"{self.path}/{len(self._stand_ins)}"
            os.makedirs(path, exist_ok=True)
        elif path is not None and place.access in ("read", "write", "file"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if place.access == "file":
                with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.write(place.content)
            else:
                os.symlink(place.source, path)

    def _stand_in(self, path: str) -> str | None:
        above = (each for each in reversed(self._places) if within(path, each.path))
        nearest = next((each for each in above if each.access not in ("file", "link")), None)
        if nearest is None or nearest.access != "scratch":
            return None
        return self._stand_ins[nearest.path] + path[len(nearest.path) :]

    def found_at(self, path: str) -> str:
        """Where a command finds what it would on Linux at this real path."""
        return self._stand_in(path) or path

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Those that name a private directory, such as HOME, with their new values."""
        paths = {k: os.path.realpath(v) for k, v in environment.items() if v.startswith("/")}
        moved = {k: self._stand_ins[v] for k, v in paths.items() if v in self._stand_ins}
        temporary = f"{self.path}/tmp"
        # zsh and Claude Code use /tmp whatever TMPDIR says.
        names = {"TMPDIR": "", "CLAUDE_CODE_TMPDIR": "", "TMPPREFIX": "/zsh"}
        return moved | {name: temporary + ending for name, ending in names.items()}

    def close(self) -> None:
        removal.remove_tree(self.path)
