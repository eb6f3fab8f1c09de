"""Putting a text into a file so that a kill leaves all of it there, for settling single hunks."""

import os
import stat
import time

from msgspec import Struct

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Caller
from cowfs.engine.timeline import Point
from cowfs.engine.trees import find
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


REWRITE = Table(b"w", Rewrite)


def require(engine: Engine, path: bytes, text: bytes, expected: bytes) -> None:
    tree, shown = engine.tree(), os.fsdecode(path)
    item = find(tree, path)
    if item is None or not stat.S_ISREG(item.mode) or max(item.size, len(text)) > LARGEST:
        raise UsageError("only a regular file of up to 1 MiB can be settled in part", paths=[shown])
    if tree.read(item, 0, item.size) != expected:
        raise RefusedError(
            "this file has changed since it was shown:", paths=[shown], hint="review it again"
        )


def begin(engine: Engine, path: bytes, text: bytes, pid: int, *, aborts: bool) -> None:
    rewrite = Rewrite(path, text, engine.begin_verb(), pid, aborts, time.time_ns())
    engine.store.journal.put(REWRITE, b"", rewrite)
    engine.save()
    engine.barriers.pay_if_strict()


def write(engine: Engine, path: bytes, text: bytes, pid: int) -> None:
    try:
        caller = Caller(pid, os.geteuid(), os.getegid(), 0o022)
        paths.write(engine, os.fsdecode(path), text, caller)
    finally:
        engine.prepare()


def finish(engine: Engine, *, shares_files: bool) -> None:
    """With `shares_files`, an outside edit may have come in between, and then stays."""
    rewrite = engine.store.journal.get(REWRITE, b"")
    if rewrite is None:
        return
    tree = engine.tree()
    item = find(tree, rewrite.path)
    if item is not None and not (shares_files and tree.changed_outside(item) > rewrite.time):
        write(engine, rewrite.path, rewrite.text, rewrite.pid)
    engine.flush()
    engine.store.journal.put(REWRITE, b"", None)
    if rewrite.aborts:
        engine.log_verb("abort", rewrite.pid, rewrite.path, None)
        engine.timeline.settle("abort", rewrite.began)
    else:
        engine.timeline.widen_latest(rewrite.began)
    engine.save()
