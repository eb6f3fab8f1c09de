"""What processes hold across a commit stays usable, and still leads to the view."""

import mmap
import os
import subprocess
from contextlib import ExitStack

from tests.support.layouts import SMALL
from tests.support.snapshot import snapshot
from tests.support.syscalls import opened
from tests.support.texts import edit, text
from tests.support.view import View

NAMES = ("new", "small", "large", "twin")


def test_open_descriptors_write_to_the_view_and_not_the_project(view: View) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(opened(view.path / n, os.O_RDWR | os.O_CREAT)) for n in NAMES]
        for file in files:
            os.write(file, b"one")
        published = view.assert_commit_publishes()
        for file in files:
            os.write(file, b"two")
            os.fsync(file)
        assert [(view.path / name).read_bytes()[:6] for name in NAMES] == [b"onetwo"] * 4
        view.assert_shows(snapshot(view.path), over=published)
        view.assert_commit_publishes()
        assert [os.pread(file, 6, 0) for file in files] == [b"onetwo"] * 4


def test_mappings_write_to_the_view_and_not_the_project(view: View) -> None:
    (view.path / "new").write_bytes(SMALL)
    with ExitStack() as stack:
        files = [stack.enter_context(opened(view.path / name)) for name in NAMES]
        mappings = [stack.enter_context(mmap.mmap(file, 0)) for file in files]
        for mapping in mappings:
            mapping[:3] = b"one"
        view.cowfs("commit")
        for mapping in mappings:
            mapping[:3] = b"two"
            mapping.flush()
        assert [(view.project / name).read_bytes()[:3] for name in NAMES] == [b"one"] * 4
        view.cowfs("commit")
        assert [(view.project / name).read_bytes()[:3] for name in NAMES] == [b"two"] * 4


def test_deleted_open_files_outlast_the_commit_of_their_deletion(view: View) -> None:
    with opened(view.path / "small") as small, opened(view.path / "large") as large:
        expected = [b"ghost" + os.pread(file, 5, 5) for file in (small, large)]
        (view.path / "small").unlink()
        (view.path / "large").unlink()
        published = view.assert_commit_publishes()
        for file in (small, large):
            os.write(file, b"ghost")
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert [os.pread(file, 10, 0) for file in (small, large)] == expected
    view.assert_shows(published)
    assert view.changes() == {}


def test_open_descriptor_reads_the_merged_file(view: View) -> None:
    edit(view.path / "text", 2, "view")
    with opened(view.path / "text") as file:
        assert os.pread(file, 999, 0).decode() == text({2: "view"})
        edit(view.project / "text", 18, "a longer line by the user")
        view.cowfs("commit")
        assert os.pread(file, 999, 0).decode() == text({2: "view", 18: "a longer line by the user"})


def test_working_directories_survive(view: View) -> None:
    (view.path / "fresh/inner").mkdir(parents=True)
    os.rename(view.path / "dir", view.path / "fresh/moved")
    places = ("fresh/inner", "fresh/moved/sub", "other")
    command = ["sh", "-ec", "read go; /bin/pwd -P; echo later >later"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with ExitStack() as stack:
        shells = [
            stack.enter_context(subprocess.Popen(command, cwd=view.path / p, text=True, **pipes))
            for p in places
        ]
        published = view.assert_commit_publishes()
        outputs = [shell.communicate("go\n")[0] for shell in shells]
    assert outputs == [f"{view.path}/{place}\n" for place in places]
    assert view.changes() == {f"{place}/later": "added" for place in places}
    view.assert_abort_restores(published)
