"""Awkward names, and paths longer than any one system call accepts."""

import errno
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.syscalls import fails_with, opened

NAMES = [
    "new\nline",
    "x" * 255,
    "\N{SNOWMAN}" * 85,
    os.fsdecode(b"not-utf8-\xff\xfe"),
    "\x1b[31m \t\\\"'*",
    "-rf",
    "...",
    "caf\u00e9",
    "cafe\u0301",
    "CASE",
    "case",
    # Other filesystems reserve these, and cowfs uses the last at the top of a project.
    ".wh.case",
    ".fuse_hidden0000000100000001",
    ".cowfs",
]
LEVELS = [f"{level:02}" + "d" * 248 for level in range(20)]


def awkward(root: Path) -> None:
    for number, name in enumerate(NAMES):
        (root / name).write_text(str(number))


def deep(root: Path) -> None:
    with bottom(root, create=True) as directory:
        for name in ("edited", "deleted", "renamed"):
            (directory / name).write_text(name)


@contextmanager
def bottom(root: Path, *, create: bool = False) -> Iterator[Path]:
    """A short path to the directory 5,000 bytes below `root`."""
    with ExitStack() as stack:
        path = root
        for level in LEVELS:
            if create:
                (path / level).mkdir()
            path = Path(f"/proc/self/fd/{stack.enter_context(opened(path / level, os.O_RDONLY))}")
        yield path


@pytest.mark.parametrize("layout", [awkward])
class TestAwkwardNames:
    def test_they_are_listed_and_distinct(self, tree: Path) -> None:
        assert sorted(os.listdir(tree)) == sorted(NAMES)
        assert [int((tree / name).read_text()) for name in NAMES] == list(range(len(NAMES)))

    def test_they_can_be_edited_and_moved(self, tree: Path) -> None:
        (tree / "into").mkdir()
        for name in NAMES:
            (tree / name).write_text("edited")
            os.rename(tree / name, tree / "into" / name)
        assert {(tree / "into" / name).read_text() for name in NAMES} == {"edited"}

    def test_they_can_become_directories(self, tree: Path) -> None:
        for name in NAMES:
            (tree / name).unlink()
            (tree / name).mkdir()
            (tree / name / name).symlink_to(name)
        assert [os.readlink(tree / name / name) for name in NAMES] == NAMES

    def test_one_of_256_bytes_is_refused(self, tree: Path) -> None:
        with fails_with(errno.ENAMETOOLONG):
            (tree / ("x" * 256)).touch()
        with fails_with(errno.ENAMETOOLONG):
            os.rename(tree / "case", tree / ("x" * 256))


@pytest.mark.parametrize("layout", [deep])
class TestBeyondThePathLimit:
    def test_every_kind_of_change_works(self, tree: Path) -> None:
        with bottom(tree) as directory:
            (directory / "edited").write_text("changed")
            (directory / "edited").chmod(0o600)
            os.setxattr(directory / "edited", "user.depth", b"great")
            os.link(directory / "edited", tree / "shallow")
            (directory / "deleted").unlink()
            (directory / "made").mkdir()
            (directory / "link").symlink_to("edited")
            os.rename(directory / "renamed", directory / "made/renamed")
            assert sorted(os.listdir(directory)) == ["edited", "link", "made"]
            assert (directory / "link").read_text() == "changed"
        assert os.getxattr(tree / "shallow", "user.depth") == b"great"

    def test_rm_removes_it_all(self, tree: Path) -> None:
        subprocess.run(["rm", "-r", LEVELS[0]], cwd=tree, check=True)
        assert os.listdir(tree) == []
