"""Paths that were changed both through the view and outside."""

import os
import shutil

import pytest

from cowfs.engine.outside import Report
from cowfs.errors import OutsideEditError
from tests.support.snapshot import assert_same, snapshot


def save(act, path, content):
    """As an editor does: write beside the file, then rename over it."""
    act("create", path + ".tmp")
    act("write", path + ".tmp", 0, content)
    act("rename", path + ".tmp", path)


def tainted(bench):
    return bench.view.summary().tainted_paths


def test_an_outside_edit_before_the_views_first_change_is_what_abort_restores(bench):
    save(bench.outside, "b", b"user")
    bench.do("write", "b", 0, b"view")
    bench.abort()
    assert (bench.project / "b").read_bytes() == b"user"


def test_an_outside_edit_taints_only_the_checkpoints_before_it(bench):
    bench.do("write", "b", 0, b"view")
    bench.outside("write", "b", 4, b"user")
    point = bench.checkpoint()
    bench.do("write", "b", 8, b"more")
    bench.abort(to=point)
    assert (bench.project / "b").read_bytes().startswith(b"viewusertop")
    with pytest.raises(OutsideEditError):
        bench.abort()


def test_an_outside_edit_still_counts_after_the_view_replaces_the_file(bench):
    save(bench.do, "b", b"first")
    bench.outside("write", "b", 5, b" user")
    save(bench.do, "b", b"second user")
    assert tainted(bench) == ["b"]


def test_a_name_that_the_view_made_and_removed_is_free_for_the_user(bench):
    bench.do("create", "scratch")
    bench.do("unlink", "scratch")
    (bench.project / "scratch").write_text("user")
    assert bench.changes() == {}
    bench.abort()
    assert (bench.project / "scratch").read_text() == "user"


def test_force_restores_a_file_whose_directory_was_deleted_outside(any_bench):
    any_bench.do("write", "a/b/c", 0, b"view")
    shutil.rmtree(any_bench.project / "a")
    assert "a/b/c" in tainted(any_bench)
    any_bench.abort(force=True)
    assert (any_bench.project / "a/b/c").read_text() == "deep\n"


def test_force_restores_a_renamed_file_that_an_editor_saved_over(bench):
    original = (bench.project / "b").read_bytes()
    bench.do("rename", "b", "moved")
    save(bench.outside, "moved", b"user")
    bench.abort(force=True)
    assert (bench.project / "b").read_bytes() == original
    assert not (bench.project / "moved").exists()


def test_a_forced_abort_to_a_checkpoint_leaves_earlier_ones_clean(bench):
    baseline = snapshot(bench.project)
    bench.do("write", "b", 0, b"one")
    point = bench.checkpoint()
    bench.do("write", "b", 0, b"two")
    bench.outside("write", "b", 0, b"user")
    bench.abort(to=point, force=True)
    bench.abort()
    assert_same(baseline, snapshot(bench.project))


def test_keep_outside_leaves_both_ends_of_a_rename(bench):
    bench.do("rename", "a", "moved")
    (bench.project / "a").write_text("user")
    assert bench.abort(keep_outside=True).kept == ["a", "moved"]
    assert (bench.project / "moved/b/c").read_text() == "deep\n"
    assert (bench.project / "a").read_text() == "user"


@pytest.mark.parametrize("maker", ["do", "outside"])
def test_keep_outside_refills_a_directory_that_was_made_again(bench, maker):
    for operation in [("unlink", "a/b/c"), ("rmdir", "a/b"), ("unlink", "a/c"), ("rmdir", "a")]:
        bench.do(*operation)
    getattr(bench, maker)("mkdir", "a")
    getattr(bench, maker)("mkdir", "a/b")
    (bench.project / "a/b/mine").write_text("user")
    bench.abort(keep_outside=True)
    assert (bench.project / "a/b/mine").read_text() == "user"
    assert (bench.project / "a/b/c").read_text() == "deep\n"
    assert (bench.project / "a/c").samefile(bench.project / "c/a")


def test_writes_to_a_deleted_file_through_an_outside_descriptor_are_kept(bench):
    with open(bench.project / "b", "ab", buffering=0) as log:
        bench.do("unlink", "b")
        log.write(b"late")
    assert tainted(bench) == ["b"]
    bench.abort(keep_outside=True)
    assert (bench.project / "b").read_bytes().endswith(b"top\nlate")


def test_ranges_are_never_restored_over_an_outside_rewrite(bench):
    bench.do("write", "d", 0, b"view")
    before = os.stat(bench.project / "d")
    bench.outside("write", "d", 1 << 20, b"user")
    os.utime(bench.project / "d", ns=(before.st_atime_ns, before.st_mtime_ns))
    changed = snapshot(bench.project)
    with pytest.raises(OutsideEditError) as refusal:
        bench.abort(force=True)
    assert refusal.value.paths == ["d"]
    assert_same(changed, snapshot(bench.project))


def test_a_large_file_saved_in_full_survives_an_outside_rewrite(bench):
    original = (bench.project / "d").read_bytes()
    bench.do("truncate", "d", 0)
    bench.outside("write", "d", 0, b"user")
    bench.abort(force=True)
    assert (bench.project / "d").read_bytes() == original


def test_a_write_in_the_same_clock_tick_is_caught_by_the_watchers_word(bench):
    bench.do("create", "new")
    engine = bench.view.engine
    with engine:
        engine.outside.notice(Report(engine.root, b"new", entry=False, written=True, certain=True))
    assert tainted(bench) == ["new"]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_replacing_the_users_file_in_a_new_directory_taints_it(any_bench, checkpoint):
    any_bench.do("mkdir", "n")
    (any_bench.project / "n/mine").write_text("user")
    if checkpoint:
        any_bench.checkpoint()
    save(any_bench.do, "n/mine", b"user, then view")
    assert tainted(any_bench) == ["n/mine"]
    any_bench.abort(keep_outside=True)
    assert (any_bench.project / "n/mine").read_text() == "user, then view"


@pytest.mark.parametrize("removed", [2, 3], ids=["directory-stays", "directory-goes"])
def test_the_users_work_that_the_view_deleted_from_a_new_directory_returns(any_bench, removed):
    bench = any_bench
    bench.do("mkdir", "n")
    bench.outside("rename", "a/b", "n/b")
    for operation in [("unlink", "n/b/c"), ("rmdir", "n/b"), ("rmdir", "n")][:removed]:
        bench.do(*operation)
    assert tainted(bench) == ["n/b"]
    bench.abort(keep_outside=True)
    assert (bench.project / "n/b/c").read_text() == "deep\n"


@pytest.mark.parametrize("consent", ["keep_outside", "force"])
def test_deleting_a_new_file_that_the_user_edited_taints_it(any_bench, consent):
    any_bench.do("create", "new")
    any_bench.outside("write", "new", 0, b"user")
    any_bench.do("unlink", "new")
    assert tainted(any_bench) == ["new"]
    any_bench.abort(**{consent: True})
    assert [path.read_text() for path in any_bench.project.glob("new")] == (
        ["user"] if consent == "keep_outside" else []
    )


@pytest.mark.parametrize("target", ["other", "b", "n/other"])
def test_a_new_file_that_the_user_edited_stays_tainted_when_the_view_renames_it(bench, target):
    bench.do("mkdir", "n")
    bench.do("create", "new")
    bench.outside("write", "new", 0, b"user")
    bench.checkpoint()
    bench.do("rename", "new", target)
    assert tainted(bench) == [target]
    bench.abort(keep_outside=True)
    assert (bench.project / target).read_text() == "user"


def test_deleting_both_links_of_a_new_file_that_the_user_edited_taints_it(any_bench):
    any_bench.do("create", "new")
    any_bench.outside("write", "new", 0, b"user")
    any_bench.do("link", "new", "twin")
    any_bench.do("unlink", "new")
    any_bench.do("unlink", "twin")
    assert tainted(any_bench) == ["twin"]
    any_bench.abort(keep_outside=True)
    assert (any_bench.project / "twin").read_text() == "user"


def test_an_outside_hard_link_is_no_edit(bench, tmp_path):
    original = (bench.project / "d").read_bytes()
    bench.do("write", "d", 0, b"view")
    (tmp_path / "backup").hardlink_to(bench.project / "d")
    bench.abort()
    assert (bench.project / "d").read_bytes() == original


def test_an_outside_chmod_taints_a_large_file_but_force_can_rewind_it(bench):
    baseline = snapshot(bench.project)
    bench.do("write", "d", 0, b"view")
    bench.outside("chmod", "d", 0o600)
    assert tainted(bench) == ["d"]
    bench.abort(force=True)
    assert_same(baseline, snapshot(bench.project))


def test_abort_reports_what_it_rewound_and_not_what_it_kept(bench):
    bench.do("mkdir", "n")
    (bench.project / "n/mine").write_text("user")
    bench.do("write", "b", 0, b"view")
    bench.outside("write", "b", 0, b"user")
    bench.do("unlink", "b")
    aborted = bench.abort(keep_outside=True)
    assert [(change.path, change.change) for change in aborted.changes] == [("b", "deleted")]
    assert aborted.kept == ["n/mine"]
