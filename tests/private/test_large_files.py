"""Of a large file a view holds only the ranges that it wrote, over one version of the rest."""

import os
from collections.abc import Callable
from pathlib import Path

import pytest

from bench.meters import disk_usage, io_counters
from tests.support.layouts import KIB, LARGE, MIB
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import KEEP_SIZE, PUNCH_HOLE, fallocate, opened, patch
from tests.support.view import View

EDITED = LARGE[:MIB] + b"view" + LARGE[MIB + 4 :]


def test_small_edit_and_its_commit_write_little(
    project: Path, state_dir: Path, mount: Callable[..., View]
) -> None:
    """64 MiB show a copy as well as the benchmark's 1 GiB does."""
    (project / "huge").write_bytes(LARGE[:MIB] * 64)
    view = mount()
    pid = view.status()["pid"]
    written, stored = io_counters(pid)["wchar"], disk_usage(state_dir)
    patch(view.path / "huge", 30 * MIB + 1, bytes(4 * KIB))
    os.rename(view.path / "huge", view.path / "dir/huge")
    view.cowfs("commit")
    assert 4 * KIB <= io_counters(pid)["wchar"] - written < 2 * MIB
    assert disk_usage(state_dir) - stored < 2 * MIB
    edited = LARGE[:1] + bytes(4 * KIB) + LARGE[4 * KIB + 1 : MIB]
    assert (project / "dir/huge").read_bytes() == LARGE[:MIB] * 30 + edited + LARGE[:MIB] * 33


def test_ranges_from_several_checkpoints_are_published_together(view: View) -> None:
    def steps(path: Path) -> list[Callable[[], object]]:
        def punch() -> None:
            with opened(path) as file:
                fallocate(file, PUNCH_HOLE | KEEP_SIZE, 64 * KIB, 128 * KIB)

        return [
            lambda: patch(path, MIB - 3, b"across a boundary" * 500),
            punch,
            lambda: os.truncate(path, MIB + 100),
            lambda: patch(path, 4 * MIB, b"beyond the old end"),
        ]

    plain = view.project.parent / "plain"
    plain.write_bytes(LARGE)
    for in_view, in_plain in zip(steps(view.path / "large"), steps(plain), strict=True):
        in_view()
        in_plain()
        view.cowfs("checkpoint")
    view.remount()
    view.assert_commit_publishes()
    assert (view.project / "large").read_bytes() == plain.read_bytes()


@pytest.mark.parametrize("mounted", [True, False], ids=["mounted", "unmounted"])
def test_outside_rewrite_never_yields_a_mixture(view: View, mounted: bool) -> None:
    patch(view.path / "large", MIB, b"view")
    (view.path / "a").write_text("view")
    if not mounted:
        view.cowfs("unmount")
    old = (view.project / "large").stat()
    patch(view.project / "large", 0, LARGE[::-1])
    os.utime(view.project / "large", ns=(old.st_atime_ns, old.st_mtime_ns))
    view.mount()
    before = snapshot(view.project)
    assert view.cowfs.json("commit", code=3)["error"]["paths"] == ["large"]
    try:
        shown = (view.path / "large").read_bytes()
    except OSError:
        forced = view.cowfs("commit", "--ours", code=None)
        assert forced.returncode in (1, 3) and "large" in forced.stderr
    else:
        assert shown == EDITED, "only a reflink of the whole file can still be read"
    assert_same(before, snapshot(view.project))
    view.cowfs("commit", "--theirs")
    view.assert_shows(snapshot(view.project))
    assert (view.project / "large").read_bytes() == LARGE[::-1]
    assert (view.project / "a").read_text() == "view"


def test_file_that_the_view_rewrote_wholly_needs_no_base(view: View) -> None:
    (view.path / "large").write_bytes(EDITED)
    patch(view.project / "large", 0, LARGE[::-1])
    view.cowfs("commit", code=3)
    view.cowfs("commit", "--ours")
    assert (view.project / "large").read_bytes() == EDITED
