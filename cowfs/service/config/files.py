"""Where the settings files are, and reading them as they were last committed.

A through view's pending edit is in the project already, but is nobody's setting until it is
committed. So a file that such a view covers is read from that view's baseline.
"""

import errno
import os
import stat
from contextlib import closing, suppress

from cowfs import host
from cowfs.errors import Error, UsageError
from cowfs.service import claim, messages, mountpoints, stores
from cowfs.service.connection import Connection, DisconnectedError
from cowfs.service.locations import holds, stepping_out
from cowfs.service.registry import Entry, Registry
from cowfs.service.session import Session

NAME = "cowfs.toml"
LARGEST = 64 << 10


def user_file() -> str:
    base = os.environ.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.config")
    usual, other = (os.path.join(base, "cowfs", name) for name in (NAME, "config.toml"))
    if not os.path.lexists(other):
        return usual
    if os.path.lexists(usual) and os.path.realpath(usual) != os.path.realpath(other):
        raise UsageError(
            f"both {usual} and {other} exist", hint="move your settings into one of them"
        )
    return other


def digest(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest() if content else ""


class Reader:
    """`resumed` is the directory, in the registry, of the view that the settings are for."""

    def __init__(self, registry: Registry, resumed: str | None) -> None:
        self._views = registry.read().entries
        self._resumed = resumed
        self.notices: list[str] = []

    def read(self, path: str) -> bytes:
        """Empty if there is no file. A symlink at `path` itself is refused."""
        view = next((view for view in self._views if _covers(view, path)), None)
        if view is None:
            return _read(path)
        record = view.record
        present = None if record.in_place else _attempt(path)
        # What the view was mounted with is no pending edit, and opening its store takes time.
        trusted = present if present is not None and _is_known(view, path, present) else None
        if trusted is not None and view.slot.directory == self._resumed:
            return trusted
        try:
            content = _ask(view, os.path.relpath(path, record.project))
        except (Error, OSError):
            if trusted is not None:
                return trusted
            if view.slot.find() is None or stores.project_is_missing(record):
                return _read(path)
            raise
        if present is not None and present != content:
            self.notices.append(
                f"{path} has an edit pending in view {record.name}, "
                "which has no effect until it is committed"
            )
        return _within_limit(path, content)


def _is_known(view: Entry, path: str, content: bytes) -> bool:
    return view.record.settings_files.get(path, "") == digest(content)


def _covers(view: Entry, path: str) -> bool:
    record = view.record
    hides = record.in_place and record.state == "mounted"
    return holds(record.project, path) and (record.visibility == "immediate" or hides)


def _ask(view: Entry, path: str) -> bytes:
    """Unlike a verb, this leaves a crashed view as it is, for `mount` to resume where it likes."""
    request = messages.ReadBaseline(path, LARGEST + 1)
    with closing(Session(view)) as session:
        while isinstance(way := session.reach(), Connection):
            pieces: list[bytes] = []
            with suppress(DisconnectedError):
                way.call(request, sink=pieces.append)
                return b"".join(pieces)
        from cowfs.review.baseline import read_baseline

        record = session.record
        with way, stepping_out(record.mountpoint, record.project):
            mountpoints.clear_if_dead(record.mountpoint)
            if record.state == "new":
                return _read(os.path.join(record.project, path))
            with claim.share(record.project), closing(stores.open_workspace(view.slot)) as opened:
                return read_baseline(opened, request.path, request.limit)


def _attempt(path: str) -> bytes | None:
    try:
        return _read(path)
    except UsageError:
        return None


def _read(path: str) -> bytes:
    try:
        _require_regular(path, os.lstat(path).st_mode)
        # It may have been replaced since, and opening a FIFO would wait.
        with open(os.open(path, os.O_RDONLY | host.NO_WAIT | host.NO_FOLLOW), "rb") as file:
            _require_regular(path, os.fstat(file.fileno()).st_mode)
            return _within_limit(path, file.read(LARGEST + 1))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            return b""
        if error.errno == errno.EACCES and not os.path.lexists(path):
            # A directory that cannot be entered, such as another user's home, has none for us.
            return b""
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _require_regular(path: str, mode: int) -> None:
    if not stat.S_ISREG(mode):
        kinds = {stat.S_IFDIR: "a directory", stat.S_IFLNK: "a symlink", stat.S_IFIFO: "a FIFO"}
        raise UsageError(
            f"{path} is {kinds.get(stat.S_IFMT(mode), 'a special file')}, not a regular file",
            hint="put a file of settings in its place, or remove it",
        )


def _within_limit(path: str, content: bytes) -> bytes:
    if len(content) > LARGEST:
        raise UsageError(f"{path} is too large for a settings file, at over {LARGEST >> 10} KiB")
    return content
