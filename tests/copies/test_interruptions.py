"""A kill, or somebody's write, at each call that a verb makes to change the disk."""

import itertools
import shutil

import pytest

import cowfs as api
from cowfs.disk import entries
from cowfs.engine.copying.bases import Bases
from cowfs.engine.copying.filling import Filler
from cowfs.engine.copying.writeback import WriteBack
from cowfs.engine.nodes import failure
from tests.copies.conftest import LINES
from tests.engine import faults
from tests.support.snapshot import assert_same, snapshot

WORK = """
echo more >>text; rm other; mv src lib; echo new >lib/new; ln lib/new twin
rm link; mkdir link; chmod 500 link
"""
pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def counts(pytestconfig):
    """With --long every call, and otherwise some from all stages."""
    return itertools.count(1, 1 if pytestconfig.option.long else 23)


@pytest.fixture(params=["exchange", pytest.param("two renames", marks=pytest.mark.long)])
def replacing(request, monkeypatch):
    rename = entries.rename

    def without_exchange(source, name, target, new_name, flags=0):
        if flags & entries.EXCHANGE:
            raise failure(22)
        rename(source, name, target, new_name, flags)

    if request.param != "exchange":
        monkeypatch.setattr(entries, "rename", without_exchange)


def listed(view):
    return sorted((change.path, change.change) for change in view.diff().changes)


@pytest.mark.usefixtures("replacing")
def test_a_killed_abort_ends_wholly_done_or_wholly_not(workspace, copy, counts):
    baseline, outcomes = snapshot(copy.path), set()
    for count in counts:
        workspace.sh(copy.path, WORK)
        changes, worked = listed(copy), snapshot(copy.path)
        if not faults.killed_at(count, copy.abort):
            break
        faults.killed_at(count % 7 + 1, copy.status)  # Recovery can be killed too.
        pending = listed(copy)
        outcomes.add(bool(pending))
        assert pending in (changes, [])
        assert_same(worked if pending else baseline, snapshot(copy.path))
        copy.abort()
    assert outcomes == {True, False}
    assert copy.check() == []


def test_a_killed_scan_is_taken_up_again(workspace, copy, counts):
    workspace.sh(copy.path, WORK)
    changes = listed(copy)
    for count in counts:
        copy.abort()
        workspace.sh(copy.path, WORK)
        worked = snapshot(copy.path)
        was_killed = faults.killed_at(count, copy.status)
        assert listed(copy) == changes, count
        assert_same(worked, snapshot(copy.path))
        copy.commit()
        assert_same(worked, snapshot(copy.project))
        copy.undo()
        if not was_killed:
            break


def test_a_killed_commit_loses_no_edit_of_either_side(workspace, project, copy, counts):
    for count in counts:
        name = f"round{count}"
        (project / name).write_text(LINES)
        copy.update()
        (copy.path / name).write_text("ours\n" + LINES)
        (project / name).write_text(LINES + "theirs\n")
        was_killed = faults.killed_at(count, copy.commit)
        # Perhaps to the text from before the merge, which the project already has.
        workspace.sh(copy.path, f"sed -i 's/line 5/later/' {name}")
        copy.commit()
        expected = f"ours\n{LINES}theirs\n".replace("line 5", "later")
        assert (project / name).read_text() == expected, count
        assert_same(snapshot(project), snapshot(copy.path))
        if not was_killed:
            break


def test_a_killed_first_copy_is_finished_by_the_next_mount(workspace, project, counts):
    def mount():
        return api.mount(project, workspace.root / "copy", mode="copy")

    for count in counts:
        was_killed = faults.killed_at(count, mount)
        with mount() as view:
            assert_same(snapshot(project), snapshot(view.path))
            view.drop()
        if not was_killed:
            break


def append(path):
    with open(path, "a") as file:
        file.write("precious\n")


def save(path):
    path.with_name("draft").write_text("precious\n")
    path.with_name("draft").replace(path)


@pytest.mark.usefixtures("replacing")
@pytest.mark.parametrize(
    ("write", "name"), [(append, "text"), (save, "text"), (append, "other"), (append, "lib/new")]
)
def test_what_is_written_after_the_scan_is_never_overwritten(
    workspace, copy, counts, monkeypatch, write, name
):
    def meddle():
        (copy.path / name).parent.mkdir(exist_ok=True)
        write(copy.path / name)

    def run_disturbed(write_back):
        with faults.striking(count, meddle) as calls:
            run(write_back)
        struck.extend(calls)

    run = WriteBack.run
    for count in counts:
        workspace.sh(copy.path, WORK)
        struck = []
        with monkeypatch.context() as patch:
            patch.setattr(WriteBack, "run", run_disturbed)
            copy.abort()
        if not struck:
            break
        kept = [path for path in copy.path.rglob("*") if path.is_file()]
        kept = [path for path in kept if b"precious" in path.read_bytes()]
        assert kept, count
        pending = {change.path for change in copy.diff().changes}
        assert str(kept[0].relative_to(copy.path)) in pending
        copy.abort()
        assert_same(snapshot(copy.project), snapshot(copy.path))
    assert count > 1


def test_a_write_back_that_fails_is_finished_by_the_next_command(workspace, copy, monkeypatch):
    shutil.rmtree(copy.path / "src")
    copy.status()
    with monkeypatch.context() as patch, pytest.raises(api.Error, match=r"src/inner.*No space"):
        patch.setattr(entries, "clone", lambda *_: (_ for _ in ()).throw(failure(28)))
        copy.abort()
    assert copy.status().pending_changes == 0
    assert_same(snapshot(copy.project), snapshot(copy.path))


def test_a_file_that_vanishes_while_it_is_taken_in_is_not_committed_empty(copy, monkeypatch):
    def make_and_lose(bases, path, rights):
        (copy.path / "fleeting").unlink()
        return make(bases, path, rights)

    make = Bases.make
    (copy.path / "fleeting").write_text("for a moment")
    monkeypatch.setattr(Bases, "make", make_and_lose)
    copy.commit()
    assert not (copy.project / "fleeting").exists() and not (copy.path / "fleeting").exists()


def test_a_file_that_is_missing_for_a_moment_is_committed_whole(copy):
    def lose_once(filler, node, known):
        monkeypatch.undo()
        (copy.path / "fleeting").unlink()
        try:
            return write(filler, node, known)
        finally:
            (copy.path / "fleeting").write_text("second")

    write = Filler._write
    (copy.path / "fleeting").write_text("first")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Filler, "_write", lose_once)
        copy.commit()
    assert (copy.project / "fleeting").read_text() == "second"


def test_a_file_that_grows_while_it_is_committed_does_not_conflict_with_itself(copy):
    def grow(*arguments):
        with open(copy.path / "text", "a") as file:
            file.write("more\n")
        return write(*arguments)

    write = Filler._write
    (copy.path / "text").write_text("start\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Filler, "_write", grow)
        copy.commit()
    with open(copy.path / "text", "a") as file:
        file.write("last\n")
    copy.commit()
    assert (copy.project / "text").read_text() == "start\nmore\nlast\n"
