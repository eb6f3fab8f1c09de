"""Which refs a private view has moved, whether either side keeps them loose or packed."""

from dataclasses import dataclass

from cowfs.review.gitbasis import Basis, is_per_worktree
from cowfs.review.gitdirectory import GitDirectory
from cowfs.review.gitrefs import logged_values, parse_packed

STASH = b"refs/stash"
STASH_LOG = b"logs/" + STASH


@dataclass(frozen=True)
class Move:
    value: bytes | None
    """The view's; None if it deleted the ref."""
    diverged: bool
    """The project has moved the ref too, or may have."""


@dataclass(frozen=True)
class _Origin:
    value: bytes | None
    certain: bool = True


def ref_moves(directory: GitDirectory) -> dict[bytes, Move]:
    """The refs that the view changed, even to the value that they have in the project."""
    refs = _ViewRefs(directory)
    moves = {}
    for name in sorted(refs.candidates()):
        value, origin = refs.value(name), refs.origin(name)
        theirs = directory.their_refs.get(name)
        if value != origin.value:
            unmoved = origin.certain and theirs == origin.value
            moves[name] = Move(value, diverged=theirs != value and not unmoved)
    if STASH_LOG in directory.touched:
        # A stash is its whole reflog: entries come and go below an unchanged top.
        base = logged_values(directory.base(STASH_LOG))
        ours = logged_values(directory.our_file(STASH_LOG))
        theirs_too = logged_values(directory.their_file(STASH_LOG)) not in (base, ours)
        if ours != base and (theirs_too or STASH not in moves):
            moves[STASH] = Move(ours[-1] if ours else None, diverged=theirs_too)
    return moves


class _ViewRefs:
    def __init__(self, directory: GitDirectory) -> None:
        self._directory = directory
        self._packed = parse_packed(directory.our_file(b"packed-refs"))
        self._base_packed = parse_packed(directory.base(b"packed-refs"))
        self._packing = directory.basis(b"packed-refs")

    def candidates(self) -> set[bytes]:
        names = {
            name
            for name, change in self._directory.touched.items()
            if name.startswith(b"refs/")
            and not name.endswith(b".lock")
            and (not change.is_directory or self._directory.their_file(name) is not None)
        }
        if b"packed-refs" in self._directory.touched:
            names.update(name for name, _ in self._packed.items() ^ self._base_packed.items())
        return {name for name in names if not is_per_worktree(name)}

    def value(self, name: bytes) -> bytes | None:
        # A loose file that the view has not touched is the project's, and hides the view's value.
        loose = self._directory.our_file(name) if name in self._directory.touched else None
        return self._packed.get(name) if loose is None else loose.strip()

    def origin(self, name: bytes) -> _Origin:
        """The project's value when the view first changed the ref."""
        noted = self._directory.basis(name)
        if noted and not self._shows_own_packing(noted):
            return _Origin(noted.value)
        if name in self._directory.touched and not noted:
            loose = self._directory.base(name)
            if loose is not None:
                return _Origin(loose.strip())
        return self._packed_origin(name)

    def _shows_own_packing(self, noted: Basis) -> bool:
        return self._packing is not None and not noted.was_loose and self._packing.time < noted.time

    def _packed_origin(self, name: bytes) -> _Origin:
        directory = self._directory
        packed = self._base_packed.get(name)
        loose = self._packing.loose.get(name) if self._packing else None
        if loose is None:
            return _Origin(packed)
        # The view packed a loose file, and no record of that file is left. Either it was the
        # project's, or it was the view's own and may have hidden a later value of the project's.
        log = b"logs/" + name
        theirs = directory.their_refs.get(name)
        if theirs != packed and loose in logged_values(directory.their_file(log)):
            return _Origin(loose)
        logged = directory.basis(log)
        confirmed = logged is not None and logged.value == packed
        return _Origin(
            packed, certain=packed is None or confirmed or not directory.they_wrote(b"packed-refs")
        )
