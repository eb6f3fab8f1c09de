"""A shortcut leaves the records that the general way does."""

import os
from random import Random

import pytest
from msgspec import Struct
from msgspec.structs import asdict

from cowfs.engine.private.records import INODES as LINKED
from cowfs.engine.private.records import SEEN
from cowfs.engine.through.records import INODES
from cowfs.store.table import TABLES

# What two runs cannot have in common: times, and the numbers that the disk gives.
_UNLIKE = {"time", "atime", "mtime", "ctime", "outside_ctime", "inode", "generation", "began"}
_OTHERS = ["rename", "outside", "checkpoint", "commit"]
NAMES = [f"{directory}/{number}" for directory in ("old", "new") for number in range(5)]


def alike(record):
    if isinstance(record, Struct):
        return {k: bool(v) if k in _UNLIKE else alike(v) for k, v in asdict(record).items()}
    return [alike(each) for each in record] if isinstance(record, list | tuple) else record


def records(bench, by_inode):
    with bench.view.engine:
        journal = bench.view.engine.store.journal
        found = {p: [(k, alike(r)) for k, r in journal.scan(t)] for p, t in TABLES.items()}
    for table in by_inode:
        found[table.prefix] = sorted(repr(record) for _, record in found[table.prefix])
    return found


def noting(shortcut, taken):
    def noted(*arguments):
        result = shortcut(*arguments)
        taken.extend([shortcut.__name__] * bool(result))
        return result

    return noted


def play(bench, seed):
    """Returns what each act raised."""
    random, outcomes = Random(seed), []
    bench.do("mkdir", "new")
    for _ in range(120):
        act = random.choice(["create"] * 6 + ["unlink"] * 6 + _OTHERS)
        name, other = random.sample(NAMES, 2)
        try:
            if act == "checkpoint":
                bench.checkpoint()
            elif act == "commit":
                bench.commit(side="ours")
            elif act == "outside":
                (bench.project / name).write_bytes(bytes(len(outcomes)))
            else:
                bench.do(act, name, *[other] * (act == "rename"))
            outcomes.append(None)
        except OSError as error:
            outcomes.append(error.errno)
    return outcomes


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("holds_nodes", [False, True])
def test_a_shortcut_leaves_the_same_records(benches, mode, seed, holds_nodes, monkeypatch):
    results, taken = [], []
    for name in ("short", "long"):
        bench = benches(mode, name)
        bench.do.holds_nodes = holds_nodes
        (bench.project / "old").mkdir()
        for path in NAMES[:5]:
            (bench.project / path).write_text(path)
        os.setxattr(bench.project / NAMES[0], "user.note", b"kept")
        naming = bench.view.engine.naming
        if name == "long":
            naming.shortcuts = None
        for act in ("create", "unlink") if naming.shortcuts else ():
            monkeypatch.setattr(
                naming.shortcuts, act, noting(getattr(naming.shortcuts, act), taken)
            )
        results.append(
            (play(bench, seed), bench.do("tree"), records(bench, [INODES, LINKED, SEEN]))
        )
    assert set(taken) == {"create", "unlink"}
    for short, long in zip(*results, strict=True):
        assert short == long
