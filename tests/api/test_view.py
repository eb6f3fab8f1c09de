"""The Python API, on mounted and unmounted views."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import cowfs
from tests.support.waiting import comes_true


@pytest.fixture(params=["mounted", "unmounted"])
def handle(request, project):
    with cowfs.mount(project) as view:
        if request.param == "unmounted":
            view.unmount()
        yield view


@pytest.fixture
def mounted(project):
    with cowfs.mount(project) as view:
        yield view


def paths(diff):
    return {change.path: change.change for change in diff.changes}


def test_written_file_is_pending_until_commit(handle, project):
    handle.write("notes.txt", b"hello\n")
    assert handle.read("notes.txt") == (project / "notes.txt").read_bytes() == b"hello\n"
    assert paths(handle.diff()) == {"notes.txt": "added"}
    assert "+hello\n" in handle.diff().patch()
    assert handle.commit("notes").message == "notes"
    assert not handle.diff()
    assert handle.log(limit=1)[0].op == "commit"
    assert handle.check() == []


def test_abort_to_a_checkpoint_keeps_earlier_work(handle):
    handle.write("README.md", b"first\n")
    point = handle.checkpoint("good")
    handle.write("README.md", b"second\n")
    assert handle.checkpoints() == [point]
    assert "+first" in handle.diff(end=point).patch()
    assert handle.abort(to=point).to == point
    assert handle.read("README.md") == b"first\n"


def test_skipped_review_keeps_its_first_anchor(handle, project):
    assert handle.review.skip() is None
    handle.write("before", b"")
    first = handle.review.begin("task", "one")
    handle.write("during", b"")
    assert handle.review.skip().skipped == 1
    assert handle.review.begin("tool").checkpoint == first.checkpoint
    assert paths(handle.diff(review=True)) == {"during": "added"}
    handle.abort()
    assert paths(handle.diff()) == {"before": "added"}


def test_names_and_contents_that_are_not_utf8_survive(handle):
    name = os.fsdecode(b"new\nline \xff")
    data = bytes(range(256)) * 20_000
    handle.write(name, data)
    assert handle.read(name) == data
    assert paths(handle.diff(paths=[name])) == {name: "added"}


def test_absolute_paths_in_the_mount_or_the_project_mean_the_view(handle, project):
    handle.write(handle.path / "src/new/file", b"x")
    assert handle.read(project / "src/new/file") == b"x"


@pytest.mark.parametrize("path", ["../outside", "src/../../outside", "", "a\0b", "\ud800"])
def test_path_that_is_not_in_the_view_is_refused(mounted, workspace, path):
    with pytest.raises(cowfs.PathError):
        mounted.write(path, b"x")
    with pytest.raises(cowfs.PathError):
        mounted.write(workspace.root / "outside", b"x")
    assert not (workspace.root / "outside").exists()


def test_write_follows_the_callers_umask(handle, project):
    before = os.umask(0o077)
    try:
        handle.write("secret", b"")
    finally:
        os.umask(before)
    assert (project / "secret").stat().st_mode & 0o777 == 0o600


def test_errors_keep_their_class_and_the_view_goes_on(handle):
    with pytest.raises(cowfs.UnknownCheckpointError):
        handle.abort(to="nowhere")
    with pytest.raises(cowfs.Error):
        handle.read("missing")
    with pytest.raises(cowfs.UsageError):
        handle.review.begin("whim")
    with pytest.raises(cowfs.UsageError):
        handle.abort(force=True, keep_outside=True)
    assert handle.status().pending_changes == 0


def test_leaving_unmounts_and_keeps_pending_changes(project):
    with cowfs.mount(project) as view:
        (view.path / "work").write_text("work")
    status = cowfs.open(project).status()
    assert (status.mounted, status.pid, status.pending_changes) == (False, None, 1)
    assert list(view.path.iterdir()) == []


def test_exception_aborts_and_then_unmounts(project):
    with pytest.raises(KeyError), cowfs.mount(project) as view:
        (view.path / "README.md").unlink()
        raise KeyError
    assert (project / "README.md").read_text() == "readme\n"
    assert not view.status().mounted


@pytest.mark.parametrize(("status", "pending"), [(None, 1), (0, 1), (1, 0), ("failed", 0)])
def test_only_a_failing_exit_aborts(project, status, pending):
    with pytest.raises(SystemExit), cowfs.mount(project) as view:
        view.write("new", b"new")
        raise SystemExit(status)
    assert view.status().pending_changes == pending


@pytest.mark.parametrize("verb", ["commit", "abort"])
def test_an_empty_list_of_paths_does_not_mean_everything(mounted, verb):
    mounted.write("new", b"new")
    with pytest.raises(cowfs.UsageError, match="no path"):
        getattr(mounted, verb)(paths=iter([]))
    assert paths(mounted.diff()) == {"new": "added"}


def test_refused_abort_does_not_hide_the_callers_exception(project):
    with pytest.raises(KeyError) as raised, cowfs.mount(project) as view:
        view.write("README.md", b"inside")
        (project / "README.md").write_text("outside edit")
        raise KeyError
    assert "could not abort" in raised.value.__notes__[0]
    assert (project / "README.md").read_text() == "outside edit"
    assert not view.status().mounted


def test_leaving_an_attached_view_leaves_it_mounted(mounted, project):
    mounted.write("work", b"")
    with pytest.raises(KeyError), cowfs.open(project / "src"):
        raise KeyError
    assert (mounted.path / "work").exists()


def test_view_can_be_dropped_inside_its_block(project):
    with cowfs.mount(project) as view:
        view.drop()
    assert cowfs.views() == []
    with pytest.raises(cowfs.UnknownViewError):
        view.status()


def test_unmounting_from_inside_moves_the_caller_to_the_project(project, monkeypatch):
    with cowfs.mount(project) as view:
        monkeypatch.chdir(view.path / "src")
    assert os.getcwd() == str(project / "src")


def test_in_place_mount_takes_in_a_caller_who_was_inside(project, monkeypatch):
    monkeypatch.chdir(project)
    with cowfs.mount(in_place=True) as view:
        os.unlink("README.md")
        assert paths(view.diff()) == {"README.md": "deleted"}


def test_handle_outlives_a_killed_daemon(mounted, project, monkeypatch):
    monkeypatch.chdir(mounted.path / "src")
    mounted.write("README.md", b"changed")
    os.kill(mounted.status().pid, signal.SIGKILL)
    mounted.abort()
    assert "restarted" in mounted.warnings[-1]
    assert (mounted.path / "README.md").read_text() == "readme\n"
    assert sorted(os.listdir()) == ["app.py", "lib.py"]


def test_handle_follows_a_view_that_another_one_remounts(mounted, project):
    first = mounted.status().pid
    cowfs.open(project).unmount()
    assert not mounted.status().mounted
    cowfs.mount(project).close()
    assert mounted.status().pid not in (None, first)


def test_threads_can_share_a_handle(handle):
    def round_trip(number):
        handle.write(f"file{number}", b"%d" % number)
        return handle.read(f"file{number}")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(round_trip, range(20))) == [b"%d" % n for n in range(20)]


def test_calls_share_one_connection_and_leak_no_descriptor(handle):
    handle.status()
    before = sorted(os.listdir("/proc/self/fd"))
    for _ in range(5):
        handle.checkpoint()
    assert sorted(os.listdir("/proc/self/fd")) == before


def test_requests_counts_what_the_kernel_asked(mounted):
    (mounted.path / "made").mkdir()
    assert comes_true(lambda: mounted.requests().get("MKDIR") == 1), mounted.requests()
