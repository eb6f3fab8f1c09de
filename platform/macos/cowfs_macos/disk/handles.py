"""What Linux has in O_PATH and /proc: a descriptor of anything, and the way from it to a name.

macOS opens only what may be read, never a socket, and a FIFO or device not without its noticing.
Such an object gets a *token*: a descriptor of /dev/null, which stands for a name in a directory.

A name is always checked against the object's inode before it is used. None is an absolute path if
that can be helped, since with `--in-place` it would lead the daemon into its own mount.
"""

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from cowfs_macos import darwin

READ = os.O_RDONLY | os.O_NONBLOCK

_MOST_SIGHTINGS = 4

Identity = tuple[int, int]
Place = tuple[int, bytes]


class _Object(Struct):
    status: os.stat_result
    """As it was last seen."""
    descriptors: set[int] = set()
    sightings: list[Place] = []
    """The latest first. Their descriptors are not ours, and may be closed or another's by now."""
    home: Place | None = None
    """Only behind tokens. This descriptor is ours."""


_turn = threading.RLock()
_objects: dict[Identity, _Object] = {}
_behind: dict[int, _Object] = {}
_tokens: set[int] = set()
roots: set[int] = set()
"""Directories from which the path of an object below them can be followed."""


def locate(directory: int, name: bytes, *, only_directory: bool = False) -> int:
    """Open anything without touching it."""
    status = os.lstat(name, dir_fd=directory)
    if only_directory and not stat.S_ISDIR(status.st_mode):
        raise darwin.failure(errno.ENOTDIR)
    if (fd := _open_quietly(directory, name, status)) is not None:
        return enter(fd, (directory, name))
    with _turn:
        fd = _enter(os.open(os.devnull, os.O_RDONLY), status)
        _tokens.add(fd)
        try:
            _rehome(_behind[fd], (directory, name))
        except OSError:
            close(fd)
            raise
    return fd


def _open_quietly(directory: int, name: bytes, status: os.stat_result) -> int | None:
    ways = {
        stat.S_IFREG: (READ | os.O_NOCTTY | darwin.O_SYMLINK,),
        stat.S_IFLNK: (READ | os.O_NOCTTY | darwin.O_SYMLINK,),
        stat.S_IFDIR: (READ | os.O_DIRECTORY | os.O_NOFOLLOW, darwin.O_SEARCH | os.O_NOFOLLOW),
    }
    for flags in ways.get(stat.S_IFMT(status.st_mode), ()):
        with contextlib.suppress(PermissionError):
            return os.open(name, flags, dir_fd=directory)
    return None


def enter(fd: int, place: Place | None = None) -> int:
    """Note a new descriptor, and where its object was found."""
    try:
        status = os.fstat(fd)
    except OSError:
        os.close(fd)
        raise
    with _turn:
        _enter(fd, status)
        if place is not None:
            sight(status, place)
    return fd


def _enter(fd: int, status: os.stat_result) -> int:
    _forget(fd)  # Somebody may have closed its predecessor directly.
    known = _behind[fd] = _objects.setdefault(_identity(status), _Object(status))
    known.status = status
    known.descriptors.add(fd)
    return fd


def duplicate(fd: int) -> int:
    with _turn:
        if fd in _tokens:
            copy = _enter(os.dup(fd), _behind[fd].status)
            _tokens.add(copy)
            return copy
        return enter(os.dup(fd))


def close(fd: int) -> None:
    with _turn:
        _forget(fd)
    os.close(fd)


def _forget(fd: int) -> None:
    _tokens.discard(fd)
    roots.discard(fd)
    if (known := _behind.pop(fd, None)) is None:
        return
    known.descriptors.remove(fd)
    if known.home is not None and known.descriptors.isdisjoint(_tokens):
        os.close(known.home[0])
        known.home = None
    if not known.descriptors:
        del _objects[_identity(known.status)]


def sight(status: os.stat_result, place: Place) -> None:
    """This object has that name now."""
    with _turn:
        if (known := _objects.get(_identity(status))) is None:
            return
        others = (each for each in known.sightings if each != place)
        known.sightings = [place, *others][:_MOST_SIGHTINGS]
        if known.home is not None and _look(known.home, status) is None:
            _rehome(known, place)


def _rehome(known: _Object, place: Place) -> None:
    before, known.home = known.home, (os.dup(place[0]), place[1])
    if before is not None:
        os.close(before[0])


def is_token(fd: int) -> bool:
    return fd in _tokens


def usable(directory: int) -> int:
    """For a call relative to it. A token becomes a real descriptor once its mode allows that."""
    if directory in _tokens:
        with _turn:
            if not stat.S_ISDIR(_behind[directory].status.st_mode):
                raise darwin.failure(errno.ENOTDIR)
            fd = open_again(directory, darwin.O_SEARCH)
            os.dup2(fd, directory, inheritable=False)
            _enter(directory, os.fstat(fd))
            close(fd)
    return directory


def open_again(fd: int, flags: int) -> int:
    """By a name. ESTALE if it has none that can be found."""
    with naming(fd) as place:
        new = enter(os.open(place[1], flags | os.O_NOFOLLOW | os.O_NOCTTY, dir_fd=place[0]), place)
    if not os.path.samestat(_behind[new].status, _status_once(fd)):
        close(new)
        raise darwin.failure(errno.ESTALE)
    return new


def status(fd: int) -> os.stat_result:
    if fd not in _tokens:
        return os.fstat(fd)
    try:
        with naming(fd):
            return _behind[fd].status
    except OSError as error:
        if error.errno != errno.ESTALE:
            raise
    parts: Any = _behind[fd].status.__reduce__()[1]
    fields, further = parts
    return os.stat_result((*fields[: stat.ST_NLINK], 0, *fields[stat.ST_NLINK + 1 :]), further)


def _status_once(fd: int) -> os.stat_result:
    return _behind[fd].status if fd in _tokens else os.fstat(fd)


@contextlib.contextmanager
def naming(fd: int) -> Iterator[Place]:
    """A directory, and the name that the object has in it. ESTALE if none can be found."""
    wanted = _status_once(fd)
    with _turn, contextlib.ExitStack() as opened:
        known = _objects.get(_identity(wanted))
        refusal = None
        for place in _candidates(fd, known, opened):
            try:
                found = os.lstat(place[1], dir_fd=place[0])
            except OSError as error:
                refusal = error if isinstance(error, PermissionError) else refusal
                continue
            if os.path.samestat(found, wanted):
                if known is not None:
                    known.status = found
                yield place
                return
        raise refusal or darwin.failure(errno.ESTALE)


def _candidates(fd: int, known: _Object | None, opened: contextlib.ExitStack) -> Iterator[Place]:
    if known is not None:
        yield from filter(None, (known.home, *known.sightings))
    if fd in _tokens:
        return
    try:
        parent, name = os.path.split(darwin.path_of(fd))
        yield _open_path(parent, opened), name
    except (FileNotFoundError, NotADirectoryError):
        return


def _open_path(path: bytes, opened: contextlib.ExitStack) -> int:
    above = [(darwin.path_of(root).rstrip(b"/") + b"/", root) for root in roots if _is_there(root)]
    start, directory = max(
        (each for each in above if (path + b"/").startswith(each[0])), default=(b"", -1)
    )
    if not start:
        directory = os.open(path, darwin.O_SEARCH)
    else:
        directory = os.open(path[len(start) :] or b".", darwin.O_SEARCH, dir_fd=directory)
    opened.callback(os.close, directory)
    return directory


def _is_there(root: int) -> bool:
    try:
        return bool(darwin.path_of(root) and os.fstat(root).st_nlink)
    except OSError:
        return False


def _look(place: Place, wanted: os.stat_result) -> os.stat_result | None:
    try:
        found = os.lstat(place[1], dir_fd=place[0])
    except OSError:
        return None
    return found if os.path.samestat(found, wanted) else None


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino
