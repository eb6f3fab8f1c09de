"""Particular power cuts: with outside edits around them, and in fast mode."""

import os
import time

import pytest

from cowfs.engine.private.publishing.apply import Applier
from cowfs.engine.through import lease
from cowfs.errors import ConflictError, DamagedStoreError, OutsideEditError
from tests.engine.acts import populate
from tests.engine.faults import killed_at
from tests.power.subjects import Mounted, Unmounted, picture

pytestmark = [pytest.mark.root, pytest.mark.parametrize("filesystem", ["ext4"])]


def flush(*paths):
    for path in paths:
        fd = os.open(path, os.O_RDONLY)
        os.fsync(fd)
        os.close(fd)


def killed_after(disk, mode, durability, work):
    populate(disk.path / "project")
    disk.flush()
    subject = Unmounted(disk.path, mode, durability)
    killed_at(0, lambda: (subject.open(), work(subject)))
    return subject


@pytest.fixture
def after_cut(disk):
    subjects = []

    def cut(subject):
        disk.cut_power()
        subject.open()
        subjects.append(subject)
        return subject.view

    yield cut
    for subject in subjects:
        subject.close()


def edit(subject):
    subject.do("write", "b", 0, b"view")
    subject.do("mkdir", "n")
    subject.do("create", "n/x")


@pytest.mark.parametrize("when", ["between the kill and the cut", "after the cut"])
def test_outside_edits_are_not_taken_for_the_views_own(disk, after_cut, when):
    subject = killed_after(disk, "through", "strict", edit)
    time.sleep(lease.LENGTH / 1e9 + 1)
    if when == "after the cut":
        disk.flush()
        disk.cut_power()
    (subject.project / "b").write_text("the user's")
    (subject.project / "n/mine").write_text("mine")
    disk.flush()
    after_cut(subject)
    with pytest.raises(OutsideEditError) as caught:
        subject.verb("abort")
    assert caught.value.paths == ["b", "n/mine"]


def test_an_outside_edit_that_the_watcher_heard_survives_within_the_lease(
    disk, workspace, after_cut
):
    populate(disk.path / "project")
    subject = Mounted(disk.path, "through", "strict", workspace, group_commit_ms=1000)
    subject.open()
    subject.do("mkdir", "n")
    (subject.project / "n/mine").write_text("mine")
    subject.view.checkpoints()  # Any verb waits for the watcher. This one journals nothing.
    subject.kill()
    subject.view.close()
    flush(subject.project / "n/mine")
    assert after_cut(subject).status().tainted_paths == ["n/mine"]


@pytest.mark.parametrize("operation", [("unlink", "big"), ("write", "big", 0, b"view")])
def test_a_file_that_its_writer_never_synced_can_be_restored(disk, after_cut, operation):
    content = os.urandom(2 << 20)

    def work(subject):
        (subject.project / "big").write_bytes(content)
        subject.do(*operation)
        flush(subject.project)

    subject = killed_after(disk, "through", "strict", work)
    after_cut(subject)
    subject.verb("abort")
    assert (subject.project / "big").read_bytes() == content


def test_a_view_closed_in_strict_mode_has_all_its_changes(disk, after_cut, mode):
    subject = killed_after(disk, mode, "strict", lambda subject: (edit(subject), subject.close()))
    view = after_cut(subject)
    assert view.read("b").startswith(b"view")
    assert [change.path for change in view.diff()] == ["b", "n", "n/x"]


def test_many_short_sessions_in_fast_mode_leave_a_store_that_opens(disk, after_cut, mode):
    def work(subject):
        for _ in range(4):
            subject.verb("checkpoint")
            subject.close()
            subject.open()

    assert len(after_cut(killed_after(disk, mode, "fast", work)).checkpoints()) == 4


def test_fast_mode_reports_the_cut_and_keeps_deleted_files_that_lost_their_records(disk, after_cut):
    subject = killed_after(disk, "through", "fast", lambda subject: subject.do("unlink", "a/b/c"))
    flush(subject.project / "a/b")
    view = after_cut(subject)
    assert "went down" in view.summary().rollback_guarantee
    assert "went down" in view.warnings(in_place=False)[0]
    assert "went down" in subject.verb("abort", dry_run=True).notices[0]
    (problem,) = view.check()
    (kept,) = os.scandir(problem.file)
    assert picture(problem.file)[kept.name].content.endswith(repr(b"deep\n"))


def test_fast_mode_restores_nothing_from_content_that_never_reached_the_disk(disk, after_cut):
    subject = killed_after(disk, "through", "fast", edit)
    flush(disk.path / "store/journal-tail", subject.project / "b")
    view = after_cut(subject)
    changed = picture(subject.project)
    assert "lists the damage" in view.summary().rollback_guarantee
    with pytest.raises(DamagedStoreError, match="store/saved"):
        subject.verb("abort")
    assert picture(subject.project) == changed


def test_fast_mode_publishes_no_file_that_may_be_incomplete(disk, after_cut):
    subject = killed_after(disk, "private", "fast", edit)
    flush(disk.path / "store/journal-tail")
    view = after_cut(subject)
    with pytest.raises(ConflictError) as caught:
        subject.verb("commit")
    assert "may be incomplete" in caught.value.reasons["b"]
    assert "b" in [problem.path for problem in view.check()]
    subject.verb("commit", side="theirs")
    assert (subject.project / "b").read_bytes() == b"top\n" * 3000


@pytest.mark.parametrize("count", range(4, 45, 8))
def test_fast_mode_sees_an_abort_through(disk, after_cut, count):
    def work(subject):
        for operation in [("unlink", "a/b/c"), ("rmdir", "a/b"), ("rename", "c", "a/b")]:
            subject.do(*operation)
        edit(subject)
        subject.close()

    subject = killed_after(disk, "through", "fast", work)
    disk.flush()
    assert killed_at(count, lambda: (subject.open(), subject.verb("abort")))
    flush(subject.project if count % 2 else disk.path / "store/journal-tail")
    after_cut(subject)
    subject.verb("abort")
    assert sorted(picture(subject.project)) == [
        *(".", "a", "a/b", "a/b/c", "a/c", "b", "c", "c/a", "c/b", "d")
    ]
    assert (subject.project / "b").read_bytes() == b"top\n" * 3000


def test_a_fast_abort_is_on_the_disk_once_the_view_is_closed(disk, after_cut):
    def work(subject):
        subject.do("truncate", "b", 1)
        disk.flush()
        subject.verb("abort")
        subject.close()

    subject = killed_after(disk, "through", "fast", work)
    flush(subject.project)
    after_cut(subject)
    assert (subject.project / "b").read_bytes() == b"top\n" * 3000


def test_a_fast_commit_is_on_the_disk_once_the_view_is_closed(disk, after_cut):
    def work(subject):
        edit(subject)
        subject.verb("commit")
        subject.close()

    after_cut(killed_after(disk, "private", "fast", work))
    assert (disk.path / "project/b").read_bytes().startswith(b"view")


def test_a_fast_commit_that_the_cut_tore_is_reported_and_can_be_undone(disk, after_cut):
    def work(subject):
        subject.do("save", "b.new", b"saved by a rename")
        subject.do("rename", "b.new", "b")
        disk.flush()
        subject.verb("commit")

    subject = killed_after(disk, "private", "fast", work)
    flush(subject.project)
    assert "went down" in after_cut(subject).summary().rollback_guarantee
    subject.verb("undo")
    assert (subject.project / "b").read_bytes() == b"top\n" * 3000
    assert subject.view.read("b") == b"saved by a rename"


def test_a_fast_abort_whose_images_were_lost_is_reported_and_not_undone(disk, after_cut):
    def work(subject):
        subject.do("truncate", "b", 1)
        disk.flush()
        subject.verb("abort")

    subject = killed_after(disk, "through", "fast", work)
    flush(subject.project)
    assert "went down" in after_cut(subject).summary().rollback_guarantee
    assert subject.verb("undo").op is None
    assert (subject.project / "b").read_bytes() == b"top\n" * 3000


def test_a_cut_in_a_fast_commit_strands_no_file_under_a_temporary_name(
    disk, after_cut, monkeypatch
):
    def work(subject):
        subject.do("rename", "b", "renamed")
        subject.do("rename", "a", "c/moved")
        disk.flush()
        monkeypatch.setattr(Applier, "_arrive", lambda *_: os._exit(0))
        subject.verb("commit")

    subject = killed_after(disk, "private", "fast", work)
    flush(subject.project)
    assert len(list(subject.project.glob(".cowfs-*"))) == 2
    after_cut(subject)
    assert sorted(os.listdir(subject.project)) == ["a", "b", "c", "d"]


def test_a_fork_whose_commit_was_undone_keeps_what_it_inherited(disk, after_cut):
    def work(subject):
        edit(subject)
        subject.view.fork(str(disk.path / "fork"), uid="two", pid=1)
        subject.close()
        subject.use("fork", "two")
        subject.open()
        subject.verb("commit")
        subject.verb("undo")

    subject = killed_after(disk, "private", "strict", work)
    subject.use("fork", "two")
    assert [change.path for change in after_cut(subject).diff()] == ["b", "n", "n/x"]
