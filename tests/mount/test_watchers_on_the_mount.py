"""A file watcher on the mount hears of what an abort put back, and the telling changes nothing."""

import ctypes
import os
import struct
from contextlib import contextmanager, suppress

import pytest

from cowfs.results import Change
from cowfs.service.announcing import announce, concerned
from tests.support.snapshot import assert_same, snapshot

MODIFY, CLOSE_WRITE = 0x2, 0x8
EVENT = struct.Struct("iIII")


@contextmanager
def watching(root, *directories):
    """Yields a function that returns the events so far, as a mask by path."""
    libc = ctypes.CDLL(None)
    queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    watches = {
        libc.inotify_add_watch(queue, bytes(root / each), MODIFY | CLOSE_WRITE): each
        for each in directories
    }
    assert min(watches) > 0

    def heard():
        masks, data = {}, b""
        with suppress(BlockingIOError):
            data = os.read(queue, 1 << 20)
        while data:
            watch, mask, _, size = EVENT.unpack_from(data)
            name, data = data[EVENT.size :][:size].rstrip(b"\0"), data[EVENT.size + size :]
            path = os.path.normpath(os.path.join(watches[watch], os.fsdecode(name)))
            masks[path] = masks.get(path, 0) | mask & (MODIFY | CLOSE_WRITE)
        return masks

    try:
        yield heard
    finally:
        os.close(queue)


@pytest.fixture
def project(workspace):
    workspace.sh(
        workspace.project,
        """
        mkdir src gone quiet; echo outside >../outside
        for name in src/edited src/deleted src/moved src/same gone/inner; do echo old >$name; done
        mkfifo src/fifo; ln -s ../../outside src/link
        """,
    )
    return workspace.project


def test_abort_is_heard_and_the_telling_leaves_no_trace(workspace, view, baseline):
    outside = (workspace.root / "outside").stat()
    workspace.sh(
        view.path,
        "echo new >>src/edited; rm -r src/deleted src/fifo src/link gone; mv src/moved there;"
        "echo new >quiet/added",
    )
    with view.handle() as handle, watching(view.path, ".", "src", "quiet") as heard:
        aborted = handle.abort()
        assert heard() == {
            **dict.fromkeys(["src/edited", "src/deleted", "src/moved"], MODIFY | CLOSE_WRITE),
            **dict.fromkeys(["src/fifo", "src/link", "gone", "src", "quiet", "."], MODIFY),
        }
        view.assert_shows(baseline)
        edited = (view.path / "src/edited").stat()
        announce(str(view.path), aborted.changes)
        assert (view.path / "src/edited").stat().st_ctime_ns == edited.st_ctime_ns
        assert (handle.log()[-1].op, handle.commit(dry_run=True).mutations) == ("abort", 0)

        # A directory that has since become a symlink is not followed out of the view.
        (view.path / "up").symlink_to(workspace.root)
        announce(str(view.path), [Change("up/outside", "modified", "file")])
    assert (workspace.root / "outside").stat().st_ctime_ns == outside.st_ctime_ns


@pytest.mark.modes("through")
def test_the_undo_of_an_abort_is_heard(view):
    (view.path / "src/edited").write_text("new")
    with view.handle() as handle:
        handle.abort()
        with watching(view.path, "src") as heard:
            handle.undo()
            assert heard()["src/edited"] == MODIFY | CLOSE_WRITE


def test_a_directory_that_is_not_a_mount_is_left_alone(project):
    before = snapshot(project)
    announce(str(project), [Change("src/edited", "modified", "file")])
    assert_same(before, snapshot(project))


def test_of_too_many_paths_those_that_git_does_not_ignore_are_told():
    ignored = [Change(f"build/{n}/out", "deleted", "file", ignored=True) for n in range(9)]
    changes = [
        *ignored,
        Change(".git/HEAD", "modified", "file"),
        Change("a/b/c/d", "added", "file"),
    ]
    assert concerned(changes, 1) == ["a/b/c/d", "a/b/c"]
