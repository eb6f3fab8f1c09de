"""A worktree's HEAD, index and operation in progress, published together or not at all."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cowfs.review.gitbasis import head
from cowfs.review.gitdirectory import GitDirectory, same_entries
from cowfs.review.gitrefs import is_object_id, logged_values, target
from cowfs.review.refmoves import Move

_STATE = re.compile(
    rb"[A-Z_]+|index|logs/HEAD|(?:rebase-merge|rebase-apply|sequencer"
    rb"|(?:logs/)?refs/(?:bisect|worktree|rewritten))(?:/.*)?",
    re.DOTALL,
)
_OPERATIONS = (
    b"MERGE_HEAD",
    b"CHERRY_PICK_HEAD",
    b"REVERT_HEAD",
    b"BISECT_START",
    b"rebase-merge",
    b"rebase-apply",
    b"sequencer",
)
_AUTOSTASHES = (b"MERGE_AUTOSTASH", b"rebase-merge/autostash", b"rebase-apply/autostash")


def is_state(name: bytes) -> bool:
    """Whether a name within a git directory belongs to the main worktree's checkout."""
    return _STATE.fullmatch(name) is not None


@dataclass(frozen=True)
class Checkout:
    directory: GitDirectory
    worktree: bytes
    """Empty for the main one, else `worktrees/<id>/`."""

    def our_branch(self, moves: Mapping[bytes, Move]) -> bytes | None:
        name = self.worktree + b"HEAD"
        branch = target(self.directory.our_file(name))
        if name in self.directory.touched or branch in moves:
            return branch
        # An untouched HEAD follows the project's, also away from where the view committed.
        return self.start_branch or branch

    @property
    def their_branch(self) -> bytes | None:
        return target(self.directory.their_file(self.worktree + b"HEAD"))

    @property
    def start(self) -> bytes | None:
        """Where the project's HEAD was when the view first changed this checkout."""
        names = [self.worktree + name for name in (b"HEAD", b"logs/HEAD", b"index")]
        bases = [noted for name in names if (noted := self.directory.basis(name))]
        return min(bases, key=lambda noted: noted.time).value if bases else None

    @property
    def start_branch(self) -> bytes | None:
        name, space, _ = (self.start or b"").partition(b" ")
        return name if space else None

    @property
    def start_commit(self) -> bytes | None:
        value = (self.start or b"").rpartition(b" ")[2]
        if not value and (branch := self.start_branch):
            # A view that deletes the repository may reach the branch before HEAD.
            noted = self.directory.basis(branch)
            value = (noted and noted.value) or b""
        return value if is_object_id(value) else None

    def is_held(self, moves: Mapping[bytes, Move]) -> bool:
        """Whether the project's checkout has to stay as it is."""
        directory, worktree = self.directory, self.worktree
        if not directory.they_have(worktree + b"HEAD") and self.start is None:
            return False  # The view added this worktree.
        return (
            self._their_head_moved()
            or self._our_branch_moved(moves)
            or directory.they_staged(worktree + b"index")
            or any(
                directory.is_contested(worktree + name) or directory.they_wrote(worktree + name)
                for name in _OPERATIONS
            )
        )

    def our_commit(self, moves: Mapping[bytes, Move]) -> bytes | None:
        """The view's HEAD, unless the view only visited a commit that the project has."""
        if branch := self.our_branch(moves):
            value = moves[branch].value if branch in moves else None
            if value == self.directory.their_refs.get(branch):
                return None
            if value == self.start_commit and branch != self.start_branch:
                return None
        elif self.worktree + b"HEAD" in self.directory.touched:
            value = (self.directory.our_file(self.worktree + b"HEAD") or b"").strip()
            if value in self.directory.their_refs.values():
                return None
        else:
            return None
        return value if value and is_object_id(value) else None

    def has_own_staging(self) -> bool:
        directory, index = self.directory, self.worktree + b"index"
        return directory.we_staged(index) and not same_entries(
            directory.our_file(index), directory.their_file(index)
        )

    def our_autostashes(self) -> list[bytes]:
        names = [self.worktree + name for name in _AUTOSTASHES]
        found = [self.directory.our_file(name) for name in names if name in self.directory.touched]
        return [value.strip() for value in found if value]

    def _their_head_moved(self) -> bool:
        directory, name = self.directory, self.worktree + b"HEAD"
        if self.start is None:
            return directory.is_contested(name) or directory.they_wrote(name)
        prefix = directory.prefix
        return head(directory.theirs, prefix, prefix + self.worktree) != self.start

    def _our_branch_moved(self, moves: Mapping[bytes, Move]) -> bool:
        branch, log = self.our_branch(moves), self.worktree + b"logs/HEAD"
        if branch is None:
            return False
        if branch in moves:
            return moves[branch].diverged
        if branch == self.their_branch or log not in self.directory.touched:
            return False
        # The view only switched to this branch, and its index matches what it found there.
        return logged_values(self.directory.our_file(log))[-1:] != [
            self.directory.their_refs.get(branch)
        ]
