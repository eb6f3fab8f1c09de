"""The rules without a mount: what is lent to an adapter, and what is reported afterwards."""

import os
from contextlib import closing, suppress

import pytest

from cowfs.engine.caches import Unmounted
from cowfs.engine.rules.statement import Rules
from cowfs.engine.terms import Terms
from cowfs.errors import PathError
from cowfs.results import Denial
from cowfs.review.private import PrivateWorkspace
from cowfs.review.through import ThroughWorkspace

RULES = Rules(allow_write=("./src",), deny_write=("*.lock",), deny_read=("key",))


@pytest.fixture
def open_with(tmp_path, mode):
    project, store, commons = (tmp_path / name for name in ("project", "store", "commons"))
    (project / "src").mkdir(parents=True)
    commons.mkdir()
    for name in ("key", "a.lock", "free"):
        (project / "src" / name).write_text("text")

    def opened(rules):
        shared = {"create": True, "terms": Terms(rules=rules)}
        if mode == "through":
            return closing(ThroughWorkspace(str(project), str(store), **shared))
        own = {"commons": str(commons), "uid": "u", "name": "n"}
        return closing(PrivateWorkspace(str(project), str(store), **own, **shared))

    return opened


def test_without_rules_nothing_stands_between_an_adapter_and_the_engine(open_with):
    with open_with(Rules()) as workspace, workspace.engine:
        engine, adapter = workspace.engine, Unmounted()
        engine.attach(adapter)
        assert engine.permitted is engine and engine.caches.adapter is adapter


def test_what_a_verb_reads_or_writes_is_lent_only_as_far_as_the_rules_allow(open_with):
    lent = []

    class Borrower(Unmounted):
        def lend(self, number, fd, safe_from, until, allowance):
            lent.append((engine.nodes.by_number[number].name, safe_from != -1))

    with open_with(RULES) as workspace, workspace.engine:
        engine = workspace.engine
        engine.attach(Borrower())
        for name in (b"key", b"a.lock", b"free"):
            node = engine.lookup(engine.lookup(engine.root, b"src")[0], name)[0]
            engine.files.read(node, 0, 1)
            engine.files.write(node, 0, b"x", os.getpid())
    assert lent == [(b"a.lock", False), (b"free", False), (b"free", True)]


def test_a_loan_ends_when_a_verb_moves_its_file_under_a_rule(open_with):
    class Borrower(Unmounted):
        def has(self, node):
            return node.number in self._allowances

    with open_with(RULES) as workspace, workspace.engine:
        engine, borrower = workspace.engine, Borrower()
        engine.attach(borrower)
        directory = engine.lookup(engine.root, b"src")[0]
        node = engine.lookup(directory, b"free")[0]
        engine.permitted.files.write(node, 0, b"x", 1)
        assert borrower.has(node)
        engine.naming.rename(engine.root, b"src", engine.root, b"lib", 0, 1)
        assert not borrower.has(node)


def test_each_command_is_told_of_its_denials_and_of_the_setting_to_change(open_with):
    with open_with(RULES) as workspace:
        for _ in range(2):
            workspace.checkpoint(pid=1)
            since = workspace.engine.log.now
            assert workspace.denials(since) == []
            with suppress(PathError):
                workspace.read("src/key")
            for path in ("src/a.lock", "new", "new", "src/free"):
                with suppress(PathError):
                    workspace.write(path, b"x", pid=1)
            assert workspace.denials(since) == [
                Denial(
                    "read", "src/key", 'deny_read = "key"', 'add "src/key" to filesystem.allow_read'
                ),
                Denial(
                    "write",
                    "src/a.lock",
                    'deny_write = "*.lock"',
                    'remove "*.lock" from filesystem.deny_write',
                ),
                Denial(
                    "write",
                    "new",
                    "allow_write does not cover it",
                    'add "new" to filesystem.allow_write',
                ),
            ]
