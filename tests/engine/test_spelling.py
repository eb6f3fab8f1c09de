"""Views of a project that finds a name by any spelling. The filesystem is a stand-in."""

import contextlib
import errno
import os
import random
import time

import pytest

from cowfs.disk import entries, folding
from cowfs.engine.bypath import Paths
from cowfs.errors import Error
from tests.engine.acts import PID, ByPath, outcome
from tests.engine.conftest import Bench, PrivateBench
from tests.support import folding as stand_in
from tests.support.snapshot import assert_same, snapshot

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
SEEDS = range(int(os.environ.get("COWFS_TEST_SEEDS", "4")))


def on_disk(root):
    return {
        str(path.relative_to(root)): None if path.is_dir() else path.read_bytes()
        for path in root.rglob("*")
    }


@pytest.fixture
def folded(tmp_path, monkeypatch, mode):
    (tmp_path / "project/Dir").mkdir(parents=True)
    for path in ("Foo", "Dir/Foo", COMPOSED):
        (tmp_path / "project" / path).write_text("old ")
    stand_in.install(monkeypatch)
    kind = PrivateBench if mode == "private" else Bench
    with contextlib.closing(kind(tmp_path / "project", tmp_path / "store")) as bench:
        with contextlib.closing(Paths(bench.view.engine)) as paths:
            bench.by_path = ByPath(paths)
            yield bench
        with bench.view.engine:
            assert bench.view.engine.verify() == []


def test_a_plain_project_keeps_spellings_apart(bench):
    bench.do("save", "B", b"upper")
    assert (bench.view.engine.fold, bench.changes()) == (None, {"B": "added"})


@pytest.mark.parametrize(
    ("fold", "same", "different"),
    [
        (folding.normalized, [(COMPOSED, DECOMPOSED)], [("a", "A"), ("é", "É")]),
        (folding.caseless, [(COMPOSED.upper(), DECOMPOSED), ("\u212a", "k")], [("e", "é")]),
        (folding.upcased, [("é", "É")], [("ß", "SS"), ("\u0131", "I"), (COMPOSED, DECOMPOSED)]),
    ],
)
def test_each_filesystem_has_its_own_equal_names(fold, same, different):
    assert all(fold(one.encode()) == fold(other.encode()) for one, other in same)
    assert all(fold(one.encode()) != fold(other.encode()) for one, other in different)
    assert fold(b"\xff") != fold(b"\xfe")


def test_writes_under_other_spellings_change_one_file(folded):
    before = snapshot(folded.project)
    for path in ("FOO", "foo", DECOMPOSED, "DIR/foo", "dir/New", "Dir/NEW"):
        folded.by_path("save", path)
    modified = dict.fromkeys(["Foo", "Dir/Foo", COMPOSED], "modified")
    assert folded.changes() == modified | {"Dir/New": "added"}
    assert folded.by_path("tree")["Foo"] == b"old FOOfoo"
    folded.abort()
    assert_same(before, snapshot(folded.project))


def test_a_deleted_name_is_absent_under_every_spelling(folded):
    folded.by_path("unlink", "FOO")
    assert outcome(folded.by_path, ("unlink", "foo")) == errno.ENOENT
    folded.by_path("save", "fOO")
    folded.commit()
    assert on_disk(folded.project)["fOO"] == b"fOO" and "Foo" not in on_disk(folded.project)


def test_a_rename_may_change_only_the_spelling(folded):
    before = on_disk(folded.project)
    for old, new in (("foo", "FOO"), ("Dir", "dir"), (COMPOSED, DECOMPOSED)):
        folded.by_path("rename", old, new)
    folded.commit()
    assert sorted(on_disk(folded.project)) == ["FOO", DECOMPOSED, "dir", "dir/Foo"]
    folded.view.undo(pid=PID)
    folded.abort()
    assert on_disk(folded.project) == folded.by_path("tree") == before


def test_an_outside_respelling_shows(folded):
    folded.by_path("tree")
    (folded.project / "Dir").rename(folded.project / "DIR")
    folded.by_path("save", "dir/foo")
    assert folded.changes() == {"DIR/Foo": "modified"}


@pytest.mark.modes("through")
def test_the_engine_never_renames_over_another_spelling(folded):
    assert outcome(folded.do, ("rename", "Dir/Foo", "FOO")) == errno.EEXIST
    assert folded.changes() == {}


def test_no_verb_overwrites_an_outside_file_of_another_spelling(folded, mode):
    folded.by_path(*(("rename", "Foo", "new") if mode == "private" else ("unlink", "Foo")))
    theirs = folded.project / ("NEW" if mode == "private" else "FOO")
    theirs.write_text("theirs")
    before = on_disk(folded.project)
    with pytest.raises((Error, FileExistsError)):
        folded.commit() if mode == "private" else folded.abort()
    assert on_disk(folded.project) == before


def test_filling_a_directory_does_not_list_it_each_time(folded, monkeypatch):
    time.sleep(0.05)  # No listing of the project's is kept within a tick of its making.
    listed, names = [], entries.names
    monkeypatch.setattr(entries, "names", lambda fd: listed.append(fd) or names(fd))
    for number in range(150):
        folded.by_path("save", f"Dir/{number}")
        folded.by_path("save", f"DIR/{number}")
    assert len(listed) < 100


class Model:
    """A directory tree that ignores case and keeps it."""

    def __init__(self, tree):
        self.tree = dict(tree)

    def spelled(self, path):
        above, _, name = path.rpartition("/")
        same = (each for each in self.tree if stand_in.key(each) == stand_in.key(path))
        return next(same, f"{self.spelled(above)}/{name}" if above else name)

    def follow(self, op, asked, new=None):
        path = self.spelled(asked)
        if op == "save" and self.tree.get(path, b"") is not None:
            self.tree[path] = self.tree.get(path, b"") + os.fsencode(asked.rpartition("/")[2])
        elif op == "mkdir":
            assert path not in self.tree
            self.tree[path] = None
        elif op in ("unlink", "rmdir"):
            del self.tree[path]
        elif op == "rename":
            target = self.spelled(new)
            if target == path:
                target = "".join(path.rpartition("/")[:2]) + new.rpartition("/")[2]
            moved = {each for each in self.tree if f"{each}/".startswith(f"{path}/")}
            self.tree |= {target + each[len(path) :]: self.tree.pop(each) for each in moved}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories_in_mixed_spellings(folded, seed):
    chance, model = random.Random(seed), Model(on_disk(folded.project))
    points = [("baseline", dict(model.tree))]

    def path():
        names = ["foo", "Foo", "FOO", "dir", "Dir", COMPOSED, DECOMPOSED.upper()]
        return "/".join(chance.choices(names, k=chance.choice([1, 1, 2])))

    for _ in range(20):
        for op in chance.choices(["save", "mkdir", "unlink", "rmdir", "rename", "rename"], k=8):
            operation = (op, path(), path()) if op == "rename" else (op, path())
            if outcome(folded.by_path, operation) is None:
                model.follow(*operation)
        event = chance.choice(["checkpoint", "abort", "commit"])
        if event == "checkpoint":
            points.append((folded.checkpoint(), dict(model.tree)))
        elif event == "abort":
            del points[chance.randrange(len(points)) + 1 :]
            folded.abort(to=points[-1][0])
            model = Model(points[-1][1])
        else:
            folded.commit()
            points = [("baseline", dict(model.tree))]
            assert on_disk(folded.project) == model.tree
        assert folded.by_path("tree") == model.tree
