"""From a policy to the filesystem that a confined command finds."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto

from msgspec import Struct

from cowfs.sandbox.enclosure import Access, Place
from cowfs.sandbox.locations import within
from cowfs.sandbox.policy import Policy

_MOST_LINKS = 40


class Site(Struct, frozen=True, kw_only=True):
    """What a layout is made of, beside the policy. All paths are absolute."""

    project: str
    mountpoint: str
    private: tuple[str, ...]
    """Directories that start empty."""
    forbidden: tuple[str, ...] = ()
    """What no grant opens: the stores, the control sockets, other ways to the project."""
    exposed_stores: str | None = None
    """A directory of stores in a project that no mount hides it in."""
    toolchains: tuple[str, ...] = ()
    """Shown read-only, unless that is denied."""
    files: dict[str, bytes] = {}
    """Put into the private directories."""
    has_system: bool = True
    """Whether the machine's own files lie below everything, rather than an image's."""


class _Wish(IntEnum):
    """Of those for one path, the first that has a point goes."""

    VIEW = auto()
    FORBID = auto()
    WRITE = auto()
    READ = auto()
    FILE = auto()
    LINK = auto()
    PRIVATE = auto()
    BLOCK = auto()
    PROTECT = auto()
    TOOL = auto()


_GRANTS = {_Wish.WRITE, _Wish.READ, _Wish.TOOL}


def places(policy: Policy, site: Site) -> list[Place]:
    """Outermost first."""
    return _Layout(policy, site).places()


def access_at(laid_out: Sequence[Place], path: str) -> Access | None:
    """None where no place covers the path."""
    return next((each.access for each in reversed(laid_out) if within(path, each.path)), None)


class _Layout:
    def __init__(self, policy: Policy, site: Site) -> None:
        self._site = site
        self._wishes: dict[str, set[_Wish]] = defaultdict(set)
        self._placed: dict[str, Place] = {}
        self._files: dict[str, bytes] = {}
        self._untrusted = [site.project, *map(os.path.realpath, policy.allow_write)]
        self._wishes[site.project].add(_Wish.VIEW)
        self._closed = [site.project, *self._wish(_Wish.FORBID, site.forbidden)]
        self._hidden = self._wish(_Wish.BLOCK, filter(_exists, policy.deny_read))
        self._protected = self._wish(_Wish.PROTECT, policy.deny_write)
        self._grant(_Wish.PRIVATE, site.private)
        self._grant(_Wish.WRITE, policy.allow_write)
        self._grant(_Wish.READ, policy.allow_read)
        self._grant(_Wish.TOOL, site.toolchains)
        for path, content in site.files.items():
            if parent := self._follow(os.path.dirname(path)):
                real = os.path.join(parent, os.path.basename(path))
                self._files[real] = content
                self._wishes[real].add(_Wish.FILE)

    def places(self) -> list[Place]:
        for path in sorted(self._wishes, key=_depth):
            if path == "/" or _lies_in(os.path.dirname(path), self._closed):
                continue
            above = self._above(path)
            made = (self._fulfil(wish, path, above) for wish in sorted(self._wishes[path]))
            if place := next(filter(None, made), None):
                self._pin(path, above)
                self._placed[path] = place
        if stores := self._site.exposed_stores:
            self._placed[stores] = Place(stores, "blocked")
        return sorted(self._placed.values(), key=lambda place: _depth(place.path))

    def _fulfil(self, wish: _Wish, path: str, above: Place | None) -> Place | None:
        access = above.access if above else "read" if self._site.has_system else "absent"
        visible = access in ("read", "write")
        match wish:
            case _Wish.VIEW:
                return Place(path, "write", self._site.mountpoint)
            case _Wish.FORBID if visible or self._wishes[path] & _GRANTS:
                return Place(path, "blocked")  # Not looked at: it may be a mount that hangs.
            case _Wish.WRITE if _lies_in(path, self._protected):
                return _real(path, "read")
            case _Wish.WRITE:
                return _real(path, "write")
            case _Wish.READ:
                return _real(path, "write" if self._stays_writable(path, access) else "read")
            case _Wish.FILE if access == "scratch":
                return Place(path, "file", is_directory=False, content=self._files[path])
            case _Wish.LINK if access == "scratch":
                return Place(path, "link", os.readlink(path), is_directory=False)
            case _Wish.PRIVATE if access != "blocked" and (not visible or os.path.isdir(path)):
                return Place(path, "scratch")
            case _Wish.BLOCK if visible:
                return _real(path, "blocked")
            case _Wish.PROTECT if access == "write":
                return _real(path, "read")
            case _Wish.TOOL if access == "scratch" and not _lies_in(path, self._hidden):
                return _real(path, "read")
        return None

    def _stays_writable(self, path: str, access: str) -> bool:
        return access == "write" and not _lies_in(path, self._protected)

    def _above(self, path: str) -> Place | None:
        while path != "/":
            path = os.path.dirname(path)
            if place := self._placed.get(path):
                return place
        return None

    def _pin(self, path: str, above: Place | None) -> None:
        """A mountpoint cannot be renamed. Moved away, a path would be bare for the next command."""
        if above is not None and above.access == "write":
            while (path := os.path.dirname(path)) != above.path:
                self._placed[path] = Place(path, "write", path)

    def _wish(self, wish: _Wish, paths: Iterable[str]) -> list[str]:
        found = [os.path.realpath(path) if _exists(path) else path for path in paths]
        for path in found:
            self._wishes[path].add(wish)
        return found

    def _grant(self, wish: _Wish, paths: Iterable[str]) -> None:
        for path in filter(None, map(self._follow, paths)):
            self._wishes[path].add(wish)

    def _follow(self, path: str) -> str | None:
        """The real path, or None if it leads through a link that a command could have made."""
        real, rest, links = "/", path.split("/"), 0
        while rest:
            real = os.path.normpath(os.path.join(real, rest.pop(0)))
            if not os.path.islink(real):
                continue
            links += 1
            if links > _MOST_LINKS or _lies_in(real, self._untrusted):
                return None
            self._wishes[real].add(_Wish.LINK)
            target = os.readlink(real)
            real = "/" if os.path.isabs(target) else os.path.dirname(real)
            rest[:0] = target.split("/")
        return real


def _exists(path: str) -> bool:
    """Most secret paths do not, and this raises nothing to say so."""
    return os.access(path, os.F_OK)


def _real(path: str, access: Access) -> Place | None:
    if not os.path.exists(path):
        return None
    return Place(path, access, "" if access == "blocked" else path, os.path.isdir(path))


def _lies_in(path: str, directories: Iterable[str]) -> bool:
    return any(within(path, directory) for directory in directories)


def _depth(path: str) -> tuple[int, str]:
    return path.count("/"), path
