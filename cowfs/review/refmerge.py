"""Merge a view's refs into a repository in which somebody else has worked too."""

from collections.abc import Mapping, Sequence

from cowfs.engine.rulings import Rulings
from cowfs.review.checkouts import Checkout
from cowfs.review.gitdirectory import GitDirectory
from cowfs.review.gitrefs import (
    Namespace,
    component,
    edit_packed,
    extend_log,
    is_object_id,
    logged_values,
    parents,
    parse_packed,
)
from cowfs.review.refmoves import STASH, STASH_LOG, Move

_BRANCHES = b"refs/heads"
_TAGS = b"refs/tags"


class RefMerge:
    """The project's refs and reflogs are only ever edited, never replaced by the view's files."""

    def __init__(self, directory: GitDirectory, view_name: str, rulings: Rulings) -> None:
        self._directory = directory
        self._label = component(view_name.encode(errors="replace"))
        self._rulings = rulings
        self._taken: dict[bytes, bytes | None] = {}
        self._saved: dict[bytes, bytes] = {}
        self._reserved: set[bytes] = set()

    def run(self, moves: Mapping[bytes, Move], held: Sequence[Checkout]) -> None:
        theirs = self._directory.their_refs
        self._reserved = {
            branch for each in held for branch in (each.their_branch, each.start_branch) if branch
        }
        differing = {name: move for name, move in moves.items() if move.value != theirs.get(name)}
        allowed = {
            name: move.value
            for name, move in differing.items()
            if not move.diverged and name not in self._reserved
        }
        refs = Namespace({name: value for name, value in theirs.items() if allowed.get(name, True)})
        for name, value in allowed.items():
            if value is None or name in theirs or refs.admits(name):
                self._taken[name] = value
                if value:
                    refs.set(name, value)
        landed = {each.our_branch(moves) for each in held if self._land(refs, each, moves)}
        for name, move in differing.items():
            if name not in self._taken and name not in landed:
                self._set_aside(refs, name, move)
        if STASH in moves and STASH not in self._taken:
            self._merge_lower_stashes(refs, moves[STASH])
        self._write_refs()
        self._write_logs()

    def _land(self, refs: Namespace, checkout: Checkout, moves: Mapping[bytes, Move]) -> bool:
        for value in checkout.our_autostashes():
            self._save(refs, b"refs", b"-autostash", value, "the view's autostash is")
        commit = checkout.our_commit(moves)
        if commit:
            self._save(refs, _BRANCHES, b"", commit, "the view's commits are")
        elif checkout.has_own_staging():
            self._notify("HEAD and the index stay as they are, without what the view staged")
        return commit is not None

    def _set_aside(self, refs: Namespace, name: bytes, move: Move) -> None:
        if move.value is None:
            self._notify(f"{_show(name)} stays, although the view deleted it")
            return
        area = next((each for each in parents(name) if each in (_BRANCHES, _TAGS)), b"refs")
        suffix = b"-" + component(name.removeprefix(area + b"/"))
        self._save(refs, area, suffix, move.value, f"the view's {_show(name)} is")

    def _merge_lower_stashes(self, refs: Namespace, move: Move) -> None:
        directory = self._directory
        if STASH_LOG not in directory.touched:
            return
        ours = directory.our_file(STASH_LOG)
        if not move.diverged:
            self._write(STASH_LOG, ours, lock=STASH)
            return
        known = {
            move.value,
            *logged_values(directory.base(STASH_LOG)),
            *logged_values(directory.their_file(STASH_LOG)),
        }
        for value in reversed(logged_values(ours)):
            if value not in known:
                self._save(refs, b"refs", b"-stash", value, "an older stash of the view's is")

    def _save(self, refs: Namespace, area: bytes, suffix: bytes, value: bytes, what: str) -> None:
        if not is_object_id(value):
            return  # A symbolic ref keeps nothing reachable.
        avoid = self._reserved | self._taken.keys()
        name = refs.vacancy(area, self._label + suffix, value, avoid)
        if name not in refs.values:
            refs.set(name, value)
            self._saved[name] = value
        self._notify(f"{what} on {_show(name)}, since the project has changed too")

    def _write_refs(self) -> None:
        directory = self._directory
        values = {**self._taken, **self._saved}
        content = directory.their_file(b"packed-refs") or b""
        packed = parse_packed(content)
        # Where a directory of refs was or is in the way, git too would find the ref once packed.
        edits = {
            name: value
            for name, value in values.items()
            if (name in packed if value is None else directory.they_have_directory(name))
            and (value is None or is_object_id(value))
        }
        # Packed first, or a reader could see an old packed value when the loose file is gone.
        if edits:
            self._write(b"packed-refs", edit_packed(content, edits))
            self._rulings.locks.update(directory.prefix + name + b".lock" for name in edits)
        for name in sorted(values, key=lambda name: values[name] is not None):
            value = values[name]
            self._write(name, value and value + b"\n")

    def _write_logs(self) -> None:
        directory = self._directory
        for name in sorted(self._taken, key=lambda name: self._taken[name] is not None):
            log = b"logs/" + name
            ours = directory.our_file(log) if log in directory.touched else None
            if self._taken[name] is None:
                self._write(log, None, lock=name)
            elif ours is not None and self._has_room(log):
                if name != STASH and directory.is_contested(log):
                    ours = extend_log(directory.base(log), ours, directory.their_file(log))
                self._write(log, ours, lock=name)

    def _has_room(self, name: bytes) -> bool:
        """Whether no file that stays is in the place of one of this name's directories."""
        directory = self._directory
        return all(
            directory.they_have_directory(parent)
            or not directory.they_have(parent)
            or directory.prefix + parent in self._rulings.written
            for parent in parents(name)
        )

    def _write(self, name: bytes, content: bytes | None, lock: bytes | None = None) -> None:
        directory = self._directory
        if not directory.they_have_directory(name) and content != directory.their_file(name):
            self._rulings.written[directory.prefix + name] = content
            self._rulings.locks.add(directory.prefix + (lock or name) + b".lock")

    def _notify(self, text: str) -> None:
        self._rulings.notices.append(notice(self._directory, text))


def notice(directory: GitDirectory, text: str) -> str:
    where = "git" if directory.path == b".git" else directory.path.decode(errors="replace")
    return f"{where}: {text}"


def _show(name: bytes) -> str:
    for area, kind in ((_BRANCHES, b"branch "), (_TAGS, b"tag ")):
        if name.startswith(area + b"/"):
            name = kind + name[len(area) + 1 :]
    return name.decode(errors="replace")
