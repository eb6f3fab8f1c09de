"""Putting a text into a file so that a kill leaves all of it there, for hunks and for edits."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from cowfs.engine.engine import Engine
from cowfs.engine.timeline import Point
from cowfs.engine.trees import Tree, find
from cowfs.errors import RefusedError, UsageError
from cowfs.review import paths
from cowfs.store.table import Table

LARGEST = 1 << 20


class Rewrite(Struct, frozen=True, array_like=True):
    """The file is to end with `text`, whether or not the verb that it serves took place."""

    path: bytes
    text: bytes
    began: Point
    pid: int
    aborts: bool
    """The rewrite is the verb itself."""
    time: int
    committed: bytes | None = None
    """The text that a commit is to publish, until what came of that has been taken in."""
    attempt: bytes | None = None
    """The start of what an edit was writing. With it, the rewrite serves no verb, and takes that
    edit back."""


REWRITE = Table(b"w", Rewrite)


def require(tree: Tree, path: bytes, text: bytes, expected: bytes) -> None:
    item, shown = find(tree, path), os.fsdecode(path)
    if item is None or not stat.S_ISREG(item.mode) or max(item.size, len(text)) > LARGEST:
        raise UsageError("only a regular file of up to 1 MiB can be settled in part", paths=[shown])
    if tree.read(item, 0, item.size) != expected:
        raise changed(path)


def changed(path: bytes) -> RefusedError:
    message = "this file has changed since it was shown:"
    return RefusedError(message, paths=[os.fsdecode(path)], hint="review it again")


def begin(engine: Engine, path: bytes, text: bytes, pid: int, committed: bytes | None) -> None:
    """Without a text to commit, it is an abort."""
    began = engine.begin_verb()
    _record(engine, Rewrite(path, text, began, pid, committed is None, time.time_ns(), committed))


@contextmanager
def revertible(engine: Engine, path: bytes, text: bytes, new: bytes, pid: int) -> Iterator[None]:
    """After a kill while the block writes `new`, recovery puts `text` back."""
    began, now = engine.timeline.baseline, time.time_ns()
    try:
        _record(engine, Rewrite(path, text, began, pid, False, now, attempt=new[:LARGEST]))
        yield
        engine.flush()
    finally:
        engine.store.journal.put(REWRITE, b"", None)
        engine.save()
        # Else a power cut could bring the record back, over what is written next.
        engine.barriers.pay_if_strict()


def _record(engine: Engine, rewrite: Rewrite) -> None:
    engine.store.journal.put(REWRITE, b"", rewrite)
    engine.save()
    engine.barriers.pay_if_strict()


def write(engine: Engine, path: bytes, text: bytes, pid: int) -> None:
    """Whatever the file's mode, as any abort or commit does."""
    try:
        with paths.explained("write", shown := os.fsdecode(path)):
            node = paths.require_file(paths.Walk(engine, engine, shown).to_end(None)[2])
            paths.fill(engine, engine, node, text, pid)
    finally:
        engine.prepare()


def _with_merged_edits(engine: Engine, rewrite: Rewrite) -> Rewrite:
    """The publish may have merged the user's edits in, which the rest must not take back. Where
    they clash, the view has not read them, and so the next commit refuses."""
    from cowfs.review.merge import merge

    if rewrite.committed is None or not engine.timeline.has_settled_since(rewrite.began):
        return rewrite
    tree, text = engine.tree(), rewrite.text
    item = find(tree, rewrite.path)
    if item is not None and stat.S_ISREG(item.mode) and item.size <= 2 * LARGEST:
        merged = merge(rewrite.committed, text, tree.read(item, 0, item.size))
        if merged is not None and merged.clean:
            paths.read(engine, engine, os.fsdecode(rewrite.path))
            text = merged.content
    rewrite = replace(rewrite, text=text, committed=None)
    _record(engine, rewrite)
    return rewrite


def is_edit(engine: Engine) -> bool:
    """Whether what is left to finish is a file tool's."""
    rewrite = engine.store.journal.get(REWRITE, b"")
    return rewrite is not None and rewrite.attempt is not None


def finish(engine: Engine, *, shares_files: bool) -> None:
    """With `shares_files`, an outside edit may have come in between, and then stays."""
    rewrite = engine.store.journal.get(REWRITE, b"")
    if rewrite is None:
        return
    if not shares_files:
        rewrite = _with_merged_edits(engine, rewrite)
    tree = engine.tree()
    item = find(tree, rewrite.path)
    if item is None:
        is_due = False
    elif rewrite.attempt is not None:
        is_file = stat.S_ISREG(item.mode)
        is_due = is_file and _is_torn(
            tree.read(item, 0, LARGEST + 1), rewrite.text, rewrite.attempt
        )
    else:
        is_due = not (shares_files and tree.changed_outside(item) > rewrite.time)
    if is_due:
        write(engine, rewrite.path, rewrite.text, rewrite.pid)
    engine.flush()
    engine.store.journal.put(REWRITE, b"", None)
    if rewrite.aborts:
        engine.log_verb("abort", rewrite.pid, rewrite.path, None)
        engine.timeline.settle("abort", rewrite.began)
    elif rewrite.attempt is None:
        engine.timeline.widen_latest(rewrite.began)
    engine.save()
    if rewrite.attempt is not None:
        engine.barriers.pay_if_strict()


def _is_torn(found: bytes, old: bytes, attempt: bytes) -> bool:
    """Whether the attempt's start lies over the old text. Where only scans find changes, no stamp
    tells that from somebody else's edit."""
    written = len(os.path.commonprefix([found, attempt]))  # noqa: RUF071 (no paths)
    return found not in (old, attempt) and (written == LARGEST or found[written:] == old[written:])
