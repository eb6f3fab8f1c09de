"""What the kernel holds when an abort comes: dirty pages, names and working directories."""

import mmap
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.layouts import LARGE, SMALL
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened
from tests.support.view import View
from tests.support.workspace import Workspace


@contextmanager
def mapped(paths: list[Path]) -> Iterator[list[mmap.mmap]]:
    """Shared mappings. Closing a descriptor writes dirty pages back, and so does a child's exec.

    That would hide what these tests look for, so the mappings here keep no descriptor.
    """
    with ExitStack() as stack:
        mappings = []
        for path in paths:
            with opened(path) as file:
                spare = os.dup(file)
                os.close(spare)
                # mmap duplicates the descriptor, into the lowest free number.
                mappings.append(stack.enter_context(mmap.mmap(file, 0)))
                assert os.path.sameopenfile(file, spare)
                with opened(os.devnull) as null:
                    os.dup2(null, spare, inheritable=False)
        yield mappings


def scribble(mappings: list[mmap.mmap], word: bytes) -> None:
    for mapping in mappings:
        mapping[: len(word)] = mapping[-len(word) :] = word


@pytest.mark.parametrize("count", [1, 400])
class TestOpenMappings:
    @pytest.fixture
    def originals(self, workspace: Workspace, count: int) -> dict[str, bytes]:
        files = {"large": LARGE} | {f"file{number}": SMALL[number:9000] for number in range(count)}
        for name, content in files.items():
            (workspace.project / name).write_bytes(content)
        return files

    def test_dirty_pages_do_not_survive_an_abort(
        self, workspace: Workspace, originals: dict[str, bytes], mount: Callable[..., View]
    ) -> None:
        baseline = snapshot(workspace.project)
        view = mount()
        with mapped([view.path / name for name in originals]) as mappings:
            for _ in range(2):
                scribble(mappings, b"dirty")
                view.cowfs("abort")
                assert [m[:5] for m in mappings] == [data[:5] for data in originals.values()]
        view.assert_shows(baseline)
        assert view.changes() == {}

    @pytest.mark.parametrize("verb", ["checkpoint", "commit"])
    def test_dirty_pages_are_in_the_next(
        self, originals: dict[str, bytes], mount: Callable[..., View], verb: str
    ) -> None:
        view = mount()
        with mapped([view.path / name for name in originals]) as mappings:
            scribble(mappings, b"first")
            view.cowfs(*(["commit"] if verb == "commit" else ["checkpoint", "first"]))
            scribble(mappings, b"later")
            view.cowfs("abort", *([] if verb == "commit" else ["--to", "first"]))
            assert {mapping[:5] for mapping in mappings} == {b"first"}
        view.cowfs("commit")
        view.cowfs("unmount")
        wrong = [
            name
            for name, data in originals.items()
            if (view.project / name).read_bytes() != b"first" + data[5:-5] + b"first"
        ]
        assert wrong == []


def test_mapping_of_an_aborted_new_file_cannot_reach_the_project(
    view: View, baseline: Snapshot
) -> None:
    (view.path / "draft").write_bytes(SMALL)
    os.rename(view.path / "draft", view.path / "small")
    with mapped([view.path / "small"]) as mappings:
        scribble(mappings, b"dirty")
        view.cowfs("abort")
    view.assert_shows(baseline)


def test_writer_of_an_aborted_new_file_cannot_reach_the_project(
    view: View, baseline: Snapshot
) -> None:
    (view.path / "a").unlink()
    with opened(view.path / "a", os.O_RDWR | os.O_CREAT) as file:
        view.cowfs("abort")
        assert os.write(file, b"late") == 4
    view.assert_shows(baseline)


def test_file_deleted_while_open_is_tracked_again_after_an_abort(
    view: View, baseline: Snapshot
) -> None:
    with opened(view.path / "small") as file:
        (view.path / "small").unlink()
        os.write(file, b"while deleted")
        view.assert_abort_restores(baseline)
        os.write(file, b"once restored")
    view.assert_abort_restores(baseline)


@pytest.mark.parametrize("change", ["edit", "rename"])
def test_working_directory_survives_an_abort(view: View, change: str) -> None:
    script = "read go; /bin/pwd -P; ls; cat d ../c"
    with subprocess.Popen(
        ["sh", "-ec", script],
        cwd=view.path / "dir/sub",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as shell:
        (view.path / "dir/sub/d").unlink()
        (view.path / "dir/sub/new").touch()
        (view.path / "dir/c").write_text("edited")
        (view.path / "dir").chmod(0o700)
        if change == "rename":
            os.rename(view.path / "dir", view.path / "moved")
        view.cowfs("abort")
        assert shell.communicate("go\n")[0] == f"{view.path}/dir/sub\nd\ndir/sub/ddir/c"


def test_abort_can_be_run_from_a_directory_that_it_removes(
    workspace: Workspace, view: View, baseline: Snapshot
) -> None:
    (view.path / "fresh").mkdir()
    workspace.cowfs("abort", cwd=view.path / "fresh")
    view.assert_shows(baseline)


def test_cached_absence_and_presence_end_with_the_abort(view: View, baseline: Snapshot) -> None:
    shutil.rmtree(view.path / "dir")
    (view.path / "other/e").unlink()
    (view.path / "empty/new").touch()
    # By name only, since a listing would repair what the kernel remembers.
    names = ["dir/sub/d", "other/e", "empty/new"]
    assert [(view.path / name).exists() for name in names] == [False, False, True]
    view.cowfs("abort")
    assert [(view.path / name).exists() for name in names] == [True, True, False]
    assert_same(baseline, snapshot(view.path))
