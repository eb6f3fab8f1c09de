"""The mount follows edits that are made in the project, whatever the kernel has cached."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import MIB, SMALL
from tests.support.snapshot import assert_same, differences, snapshot
from tests.support.syscalls import RENAME_EXCHANGE, opened, patch, renameat2
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.waiting import comes_true


def same_size_and_mtime(root: Path) -> None:
    before = (root / "large").stat()
    patch(root / "large", MIB, b"hidden")
    os.utime(root / "large", ns=(before.st_atime_ns, before.st_mtime_ns))


def atomic_save(root: Path) -> None:
    (root / "dir/c.tmp").write_text("saved")
    os.rename(root / "dir/c.tmp", root / "dir/c")


def recreate_directory(root: Path) -> None:
    shutil.rmtree(root / "other")
    (root / "other/nested").mkdir(parents=True)


EDITS: dict[str, Callable[[Path], object]] = {
    "create": lambda root: (root / "empty/new").write_text("new"),
    "delete": lambda root: (root / "dir/sub/d").unlink(),
    "grow": lambda root: patch(root / "a", 1, b" and more"),
    "shrink": lambda root: os.truncate(root / "small", 3),
    "same size": lambda root: patch(root / "a", 0, b"A"),
    "same size and mtime": same_size_and_mtime,
    "atomic save": atomic_save,
    "edit of a hard link": lambda root: (root / "twin").write_text("both names"),
    "new hard link": lambda root: os.link(root / "b", root / "dir/alias"),
    "removal of a hard link": lambda root: (root / "dir/twin").unlink(),
    "chmod": lambda root: (root / "readonly").chmod(0o600),
    "chmod of the root": lambda root: root.chmod(0o750),
    "xattr": lambda root: os.setxattr(root / "tagged", "user.colour", b"green"),
    "rename of a file": lambda root: os.rename(root / "b", root / "empty/b"),
    "exchange": lambda root: renameat2(root / "link", root / "dangling", RENAME_EXCHANGE),
    "rename of a directory": lambda root: os.rename(root / "dir", root / "empty/moved"),
    "edit in the renamed directory": lambda root: (root / "empty/moved/c").write_text("again"),
    "re-created directory": recreate_directory,
    "create in the re-created directory": lambda root: (root / "other/nested/new").touch(),
}


def follows(view: View) -> bool:
    expected = snapshot(view.project)
    return comes_true(lambda: not differences(expected, snapshot(view.path)))


def test_mount_follows_each_kind_of_edit_unprompted(view: View) -> None:
    assert follows(view)
    for name, edit in EDITS.items():
        edit(view.project)
        assert follows(view), (name, differences(snapshot(view.project), snapshot(view.path)))
    assert view.changes() == {}


def test_mount_is_current_once_any_command_returns(view: View) -> None:
    snapshot(view.path)
    upheave(view.project)
    view.cowfs("status")
    assert_same(snapshot(view.project), snapshot(view.path))


@pytest.mark.parametrize("name", ["later", "dir/sub/later", "fresh/inner/later"])
def test_name_that_was_missing_appears(view: View, name: str) -> None:
    assert not (view.path / name).exists()
    (view.project / name).parent.mkdir(parents=True, exist_ok=True)
    (view.project / name).write_text("here")
    assert comes_true(lambda: (view.path / name).read_text() == "here")


def test_edit_in_a_directory_made_by_the_view_appears(view: View) -> None:
    (view.path / "fresh").mkdir()
    view.cowfs("commit")
    assert os.listdir(view.path / "fresh") == []
    (view.project / "fresh/file").touch()
    assert comes_true(lambda: os.listdir(view.path / "fresh") == ["file"])


def test_open_reader_sees_an_edit_by_a_writer_that_stays_open(view: View) -> None:
    with opened(view.path / "small", os.O_RDONLY) as reader, opened(view.project / "small") as user:
        assert os.pread(reader, 4, 0) == SMALL[:4]
        os.write(user, b"news")
        assert comes_true(lambda: os.pread(reader, 4, 0) == b"news")


def test_rapid_same_size_edits_end_on_the_last(view: View) -> None:
    for number in range(300):
        patch(view.project / "a", 0, b"%03d" % number)
        (view.path / "a").read_bytes()
    assert comes_true(lambda: (view.path / "a").read_text() == "299")


@pytest.mark.modes("through")
def test_append_never_overwrites_what_was_appended_outside(view: View) -> None:
    flags = os.O_WRONLY | os.O_APPEND
    with opened(view.path / "a", flags) as inside, opened(view.project / "a", flags) as outside:
        for _ in range(100):
            os.write(inside, b"view")
            os.write(outside, b"user")
    assert (view.project / "a").read_text() == "a" + "viewuser" * 100
    assert follows(view)
