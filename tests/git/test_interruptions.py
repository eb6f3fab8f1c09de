"""Kills, failures and other writers in the middle of an abort."""

import errno
import itertools
import os
import signal
import threading
from contextlib import ExitStack, suppress

import pytest

import cowfs
from cowfs.disk import attributes, data, entries
from cowfs.engine.git.restore import Restorer
from tests.support import writers
from tests.support.decoy import make_decoy, state_of
from tests.support.snapshot import assert_same, differences, snapshot
from tests.support.syscalls import RENAME_EXCHANGE, renameat2
from tests.support.syscalls import opened as descriptor
from tests.support.upheaval import upheave

CHANGING = {
    entries: ["create", "make", "link", "rename", "unlink", "remove_directory"],
    data: ["write", "truncate", "clear"],
    attributes: ["set_mode", "set_times", "set_xattr", "remove_xattr"],
}


def before_call(patch, number, action):
    """Of those that change the project or the store."""
    calls = itertools.count()

    def wrapped(call):
        def counted(*arguments):
            if next(calls) == number:
                action()
            return call(*arguments)

        return counted

    for module, names in CHANGING.items():
        for name in names:
            patch.setattr(module, name, wrapped(getattr(module, name)))


def is_killed(verb, arrange):
    """`arrange` gets a MonkeyPatch and the kill, in a process that then runs the verb."""
    if not (pid := os.fork()):
        try:
            arrange(pytest.MonkeyPatch(), lambda: os.kill(os.getpid(), signal.SIGKILL))
            verb()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def at_call(number):
    return lambda patch, kill: before_call(patch, number, kill)


def before_restoring(patch, action):
    run = Restorer.run
    patch.setattr(Restorer, "run", lambda *arguments: (action(), run(*arguments))[1])


@pytest.fixture
def calls(pytestconfig):
    return itertools.count(0, 1 if pytestconfig.option.long else 13)


def test_a_killed_abort_ends_wholly_done_or_wholly_not(opened, project, baseline, calls):
    upheave(project)
    changed, outcomes = snapshot(project), set()
    for number in calls:
        with ExitStack() as stack:
            stack.enter_context(descriptor(project / "sparse"))  # So it is rewritten in place.
            was_killed = is_killed(opened.abort, at_call(number))
            is_killed(opened.summary, at_call(number % 7))  # Recovery can be killed too.
        pending = opened.summary().pending_changes
        assert_same(changed if pending else baseline, snapshot(project))
        outcomes.add((was_killed, bool(pending)))
        if not pending:
            opened.undo()
            assert_same(changed, snapshot(project))
        if not was_killed:
            break
    assert outcomes == {(True, True), (True, False), (False, False)}
    assert opened.check() == []


@pytest.mark.thorough
def test_a_killed_undo_ends_wholly_done_or_wholly_not(opened, project, baseline, calls):
    upheave(project)
    changed = snapshot(project)
    for number in calls:
        opened.abort()
        was_killed = is_killed(opened.undo, at_call(number))
        if not opened.summary().pending_changes:
            assert_same(baseline, snapshot(project))
            opened.undo()
        assert_same(changed, snapshot(project))
        if not was_killed:
            break
    assert number > 30


def test_a_failed_abort_is_taken_back(opened, project, baseline, calls):
    upheave(project)
    changed, messages = snapshot(project), []

    def fail():
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    for number in calls:
        try:
            with pytest.MonkeyPatch.context() as patch, descriptor(project / "sparse"):
                before_call(patch, number, fail)
                opened.abort()
        except (cowfs.Error, OSError) as error:
            messages.append(str(error))
            assert_same(changed, snapshot(project))
            assert opened.undo().op is None
        else:
            assert_same(baseline, snapshot(project))  # Some calls only tidy up.
            if number > 130:
                break
            opened.undo()
    assert any("failed and was taken back: " in message for message in messages)


def test_a_file_that_a_kill_tore_in_place_is_finished(opened, project, baseline):
    with descriptor(project / "small") as file:
        os.pwrite(file, bytes(50_000), 0)

        def halfway(patch, kill):
            def tear(fd, offset, content):
                os.pwrite(fd, content[:5000], offset)
                kill()

            before_restoring(patch, lambda: patch.setattr(data, "write", tear))

        assert is_killed(opened.abort, halfway)
    assert differences(baseline, snapshot(project))
    assert opened.changes() == {}
    assert_same(baseline, snapshot(project))


def test_work_done_after_a_killed_abort_survives_its_recovery(opened, project):
    (project / "fresh").mkdir()
    for name in ("a", "b", "fresh/old"):
        (project / name).write_text("the tool's")
    assert is_killed(opened.abort, before_restoring)
    for name in ("a", "fresh/mine", "other/e"):
        (project / name).write_text("mine")
    (project / "small").unlink()
    assert opened.changes() == {
        "a": "modified",
        "fresh": "added",
        "fresh/mine": "added",
        "other/e": "modified",
        "small": "deleted",
    }
    assert {(project / name).read_text() for name in ("a", "fresh/mine", "other/e")} == {"mine"}


@pytest.mark.parametrize("moment", ["after the scan", "as it is moved aside"])
def test_what_is_written_during_an_abort_is_kept(opened, project, monkeypatch, moment):
    (project / "fresh").mkdir()
    (project / "b").unlink()
    for name in ("a", "new", "tagged"):
        (project / name).write_text("tool")
    late = ["a", "b", "fresh/late", "new"]

    def write(name):
        before = (project / name).stat() if (project / name).exists() else None
        (project / name).write_text("late")
        if before:
            os.utime(project / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    if moment == "after the scan":
        before_restoring(monkeypatch, lambda: list(map(write, late)))
    else:
        late, rename = ["a", "new"], entries.rename

        def racing(source, name, *rest):
            if name in (b"a", b"new"):
                write(name.decode())
            rename(source, name, *rest)

        monkeypatch.setattr(entries, "rename", racing)
    aborted = opened.abort()
    assert aborted.kept == [name.removesuffix("/late") for name in late]
    assert {change.path for change in aborted.changes}.isdisjoint(aborted.kept)
    assert {(project / name).read_text() for name in late} == {"late"}
    assert opened.changes().keys() - {"fresh"} == set(late)


@pytest.mark.thorough
def test_verbs_race_writers_and_the_last_abort_is_exact(workspace, project, open_view):
    writers.furnish(project / "shared")
    baseline, view = snapshot(project), open_view()
    with writers.Writers(["rival"] * 3 + ["dirtier"], project, 0, workspace.env) as load:
        for _ in range(int(os.environ.get("COWFS_TEST_RACES", "4"))):
            view.checkpoint()
            view.diff()
            view.abort()
        load.finish()
    assert view.abort().kept == []
    assert_same(baseline, snapshot(project))
    assert view.check() == []


def test_no_restore_follows_a_directory_that_races_with_a_symlink(project, open_view):
    make_decoy(project / "dir", decoy := project.parent / "decoy")
    (project / "spare").symlink_to("../decoy")
    before, view, stop = state_of(decoy), open_view(), threading.Event()

    def flip():
        while not stop.wait(0.0002):
            with suppress(FileNotFoundError):
                renameat2(project / "dir", project / "spare", RENAME_EXCHANGE)

    flipper = threading.Thread(target=flip)
    flipper.start()
    try:
        for _ in range(int(os.environ.get("COWFS_TEST_SWAP_ROUNDS", "6"))):
            view.abort()
    finally:
        stop.set()
        flipper.join()
    view.abort()
    assert state_of(decoy) == before
    assert (project / "dir/sub/d").read_text() == "dir/sub/d"
