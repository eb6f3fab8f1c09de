import errno
import os
import random
import time

import pytest

from cowfs.errors import Error, PathError
from tests.engine.acts import PID, outcome, random_operation
from tests.engine.conftest import PrivateBench
from tests.windows.others import SHARE_READ, holding, literal
from tests.windows.trees import FLAGS, WORK, OnDirectory, populate, snapshot, worked_on

through_only = pytest.mark.parametrize("mode", ["through"])
private_only = pytest.mark.parametrize("mode", ["private"])


def work(bench, operations=WORK):
    for operation in operations:
        bench.do(*operation)


def test_abort_is_exact_and_undo_brings_the_work_back(durability, bench, tmp_path):
    before = snapshot(bench.project, times=True)
    work(bench)
    worked = bench.do("tree")
    bench.open()
    bench.abort()
    assert (bench.changes(), snapshot(bench.project, times=True)) == ({}, before)
    bench.view.undo(pid=PID)
    assert bench.do("tree") == worked
    assert bench.view.check() == []


def test_commit_leaves_what_a_plain_directory_would_have(durability, bench, tmp_path, mode):
    before = snapshot(bench.project)
    work(bench)
    assert {"b", "d", "README", "sealed", "n/b/c"} <= set(bench.changes())
    bench.commit()
    assert snapshot(bench.project) == worked_on(tmp_path / "plain")
    bench.view.undo(pid=PID)
    bench.abort()
    assert snapshot(bench.project) == before
    bench.view.gc(everything=True)
    assert bench.view.check() == []


def test_each_checkpoint_can_be_rewound_to(bench):
    points = []
    for operation in WORK:
        points.append((bench.checkpoint(), bench.do("tree")))
        bench.do(*operation)
    for point, tree in reversed(points):
        bench.abort(to=point)
        assert bench.do("tree") == tree


CASES = {
    "file": [("unlink", "Readme"), ("save", "README", b"other")],
    "lower": [("unlink", "Readme"), ("save", "readme", b"other")],
    "directory": [("rename", "a", "A"), ("save", "A/new", b"new")],
    "remade": [("unlink", "c/a"), ("rmdir", "c"), ("mkdir", "C"), ("create", "C/A")],
    "taken by another": [("rename", "Readme", "e"), ("rename", "d", "README")],
    "swapped": [("rename", "b", "e"), ("rename", "d", "B"), ("rename", "e", "D")],
    "renamed and edited": [("rename", "Readme", "readme"), ("write", "readme", 0, b"x")],
    "linked": [("link", "Readme", "e"), ("unlink", "Readme"), ("link", "e", "README")],
}


@pytest.mark.parametrize("case", CASES)
def test_a_name_that_changed_only_its_case_is_committed_and_rewound(bench, tmp_path, case):
    before, plain = snapshot(bench.project), OnDirectory(populate(tmp_path / "plain"))
    for operation in CASES[case]:
        bench.do(*operation)
        plain(*operation)
    bench.commit()
    assert snapshot(bench.project) == snapshot(plain.root)
    bench.view.undo(pid=PID)
    bench.abort()
    assert snapshot(bench.project) == before


@private_only
@pytest.mark.parametrize("name", ["README", "a:b"])
def test_a_name_that_the_project_cannot_have_fails_the_whole_commit(bench, name):
    before = snapshot(bench.project)
    work(bench, [("write", "b", 0, b"edit"), ("save", name, b"second")])
    with pytest.raises(Error, match="Windows"):
        bench.commit()
    assert (snapshot(bench.project), set(bench.changes())) == (before, {"b", name})


def test_a_reserved_name_is_committed_and_rewound(bench):
    bench.do("save", "nul", b"not a device")
    bench.commit()
    bench.do("unlink", "nul")
    bench.abort()
    with open(literal(bench.project / "nul"), "rb") as file:
        assert file.read() == b"not a device"


def test_a_file_in_use_leaves_a_verb_whole_and_repeatable(bench, mode, tmp_path, impatient):
    before = snapshot(bench.project)
    work(bench)
    verb, expected = bench.abort, before
    if mode == "private":
        verb, expected = bench.commit, worked_on(tmp_path / "plain")
    pending, tree = snapshot(bench.project), bench.do("tree")
    with holding(bench.project / "d", SHARE_READ), pytest.raises(Error, match="has d open"):
        verb()
    assert (snapshot(bench.project), bench.do("tree")) == (pending, tree)
    verb()
    assert snapshot(bench.project) == expected


@through_only
def test_a_mutation_of_a_file_in_use_leaves_no_trace(bench, impatient):
    with holding(bench.project / "b", SHARE_READ):
        for operation in [("unlink", "b"), ("rename", "d", "b"), ("write", "b", 0, b"x")]:
            assert outcome(bench.do, operation) == errno.EBUSY
    assert (bench.changes(), bench.view.summary().tainted_paths) == ({}, [])


def test_between_operations_an_editor_can_replace_any_file(bench):
    bench.do.holds_nodes = True
    bench.do("write", "a/b/c", 0, b"view")
    bench.do("tree")
    time.sleep(0.02)
    with holding(bench.project / "a/b/c", 0):
        pass
    (bench.project / "draft").write_text("editor")
    os.replace(bench.project / "draft", bench.project / "a/b/c")


def test_an_outside_edit_is_never_overwritten_unasked(bench, mode):
    bench.do("write", "Readme", 0, b"view")
    time.sleep(0.02)
    (bench.project / "Readme").write_text("editor")
    with pytest.raises(Error) as caught:
        (bench.commit if mode == "private" else bench.abort)()
    assert caught.value.paths == ["Readme"]
    assert (bench.project / "Readme").read_text() == "editor"


def test_a_path_may_be_spelled_with_backslashes(bench):
    bench.view.write(r"a\b\new", b"new\r\n", pid=PID)
    bench.do("write", "b", 0, b"edit")
    bench.commit(paths=[r".\a\b"])
    assert (bench.project / "a/b/new").read_bytes() == b"new\r\n"
    assert list(bench.changes()) == ["b"]
    for path in (r"..\outside", str(bench.project.parent / "outside"), "C:outside"):
        with pytest.raises(PathError):
            bench.view.write(path, b"", pid=PID)


@private_only
def test_a_fork_is_published_apart_from_its_source(bench, tmp_path):
    work(bench)
    bench.view.fork(str(tmp_path / "fork"), uid="fork", pid=PID)
    bench.abort()
    fork = PrivateBench(bench.project, tmp_path / "fork", create=False)
    fork.commit()
    fork.close()
    assert snapshot(bench.project) == worked_on(tmp_path / "plain")


def test_the_journal_grows_with_its_records_and_not_with_each_opening(bench):
    sizes = []
    for _ in range(3):
        bench.open()
        sizes.append((bench.store / "journal").stat().st_size)
    assert len(set(sizes)) == 1
    work(bench, [("create", f"{number:0200}") for number in range(500)])
    bench.open()
    assert (bench.store / "journal").stat().st_size > sizes[0]
    assert len(bench.changes()) == 500


def test_a_project_and_its_store_may_lie_deep(benches, tmp_path):
    deep = type(tmp_path)(literal(tmp_path)).joinpath(*["d" * 100] * 3)
    bench = benches(deep)
    work(bench, [("rename", "a", "e"), ("unlink", "b")])
    bench.commit()
    assert sorted(os.listdir(bench.project)) == ["Readme", "c", "d", "e", "sealed"]


def plausible(chance, root):
    while True:
        op, path, *rest = operation = random_operation(chance, root)
        if op == "setxattr":
            return op, path, FLAGS, b"2"
        if op == "utime":
            return op, path, rest[0] // 100 * 100
        if op == "rename" and len(rest) == 1 and not (root / rest[0]).is_dir():
            if not ((root / path).is_dir() and (root / rest[0]).exists()):
                return operation
        elif op in ("create", "mkdir", "link", "unlink", "rmdir", "write", "truncate"):
            return operation


@pytest.mark.parametrize("seed", range(6))
def test_a_random_history_ends_as_in_a_plain_directory(bench, tmp_path, seed):
    chance, plain = random.Random(seed), OnDirectory(populate(tmp_path / "plain"))
    for act in (bench.do, plain):
        act("chmod", "sealed", 0o644)
    bench.commit()
    bench.do.holds_nodes = seed % 2
    before, points = snapshot(bench.project, times=True), []
    for turn in range(60):
        if turn % 15 == 7:
            points.append((bench.checkpoint(), bench.do("tree")))
        operation = plausible(chance, plain.root)
        if operation[0] == "rename" and f"{operation[2]}/".startswith(f"{operation[1]}/"):
            continue  # A kernel refuses this before the engine hears of it.
        assert bool(outcome(bench.do, operation)) == bool(outcome(plain, operation)), operation
    bench.commit()
    assert snapshot(bench.project) == snapshot(plain.root)
    bench.view.undo(pid=PID)
    for point, tree in reversed(points):
        bench.abort(to=point)
        assert bench.do("tree") == tree
    bench.abort(everything=True)
    bench.open()  # Off NTFS, a file that was deleted while open is in use until it is closed.
    assert snapshot(bench.project, times=True) == before
    assert bench.view.check() == []
