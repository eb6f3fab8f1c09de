"""Starting, ending and recovering a view's daemon."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest

from cowfs import UnknownViewError, mount, views
from cowfs import open as open_view
from tests.support.leftovers import mounts_under, processes_of
from tests.support.snapshot import assert_same, snapshot
from tests.support.waiting import comes_true


@contextmanager
def occupied(directory):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=directory) as process:
        yield process


def test_mount_prints_a_path_of_its_own_and_repeats_it(project, cowfs):
    path = Path(cowfs("mount").stdout.removesuffix("\n"))
    assert (path / "README.md").read_text() == "readme\n"
    pid = cowfs.json("status")["pid"]
    again = cowfs.json("mount")
    assert (again["mountpoint"], again["pid"]) == (str(path), pid)
    cowfs("drop")
    assert not path.exists()


def test_daemon_is_detached_and_has_room_for_descriptors(workspace, project):
    workspace.sh(project, "ulimit -Sn 256; " + " ".join(workspace.cowfs.argv("mount")))
    pid = workspace.cowfs.json("status")["pid"]
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert os.getsid(pid) != os.getsid(0)
    limits = Path(f"/proc/{pid}/limits").read_text()
    soft, hard = limits.partition("Max open files")[2].split()[:2]
    assert soft == hard


def test_modules_in_the_project_do_not_shadow_the_daemons(workspace, project, cowfs):
    (project / "trio.py").write_text("raise SystemExit('the project was imported')")
    cowfs("mount", env={"PYTHONPATH": f".:{project}"})
    assert cowfs.json("status")["mounted"]


def test_resuming_keeps_pending_changes_and_may_move_the_mount(workspace, view):
    (view.path / "work").touch()
    elsewhere = workspace.root / "made/for/it"
    assert "already mounted" in view.cowfs("mount", ".", elsewhere, code=2).stderr
    view.cowfs("unmount")
    view.cowfs("mount", ".", elsewhere)
    assert (elsewhere / "work").exists()
    assert view.changes() == {"work": "added"}
    view.drop("--force")
    assert not (workspace.root / "made").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_unmounts_even_a_busy_view_and_keeps_its_changes(workspace, view, number):
    (view.path / "work").touch()
    pid = view.status()["pid"]
    with occupied(view.path):
        os.kill(pid, number)
        assert comes_true(lambda: pid not in processes_of(workspace.root))
    assert mounts_under(workspace.root) == []
    assert not view.status()["mounted"]
    assert view.changes() == {"work": "added"}


def test_signal_that_follows_the_mount_at_once_still_unmounts(workspace, project):
    mount(project).close()
    (overview,) = views()
    os.kill(overview.pid, signal.SIGTERM)
    assert comes_true(lambda: overview.pid not in processes_of(workspace.root))
    assert mounts_under(workspace.root) == []
    assert views()[0].state == "unmounted"


def test_mount_serves_before_trio_is_loaded():
    program = "import sys; from cowfs.service import startup as s; s.providers.load('native')"
    program += "; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "cowfs_linux.mount" in loaded
    assert not {"trio", "logging", "cowfs.service.verbs"} & set(loaded)


def test_daemon_exits_when_unmounted_from_outside(workspace, view):
    subprocess.run(["fusermount3", "-u", view.path], check=True)
    assert comes_true(lambda: not processes_of(workspace.root))
    assert not view.status()["mounted"]


def test_foreground_mount_is_the_daemon(workspace, project, cowfs):
    command = cowfs.argv("mount", "--foreground", "--json")
    with subprocess.Popen(command, cwd=project, env=cowfs.env, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["pid"] == process.pid
            assert cowfs.json("mount", "--foreground", code=1)["error"]["code"] == "busy"
            cowfs("unmount")
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("in_place", [False, True])
def test_unmount_works_from_inside_the_mount(workspace, project, cowfs, in_place):
    view = workspace.mount(in_place=in_place)
    cowfs("unmount", cwd=view.path / "src")
    assert mounts_under(workspace.root) == []


def test_busy_mount_names_its_occupant_and_yields_to_force(workspace, view):
    with occupied(view.path / "src") as process:
        error = view.cowfs.json("unmount", code=1)["error"]
        assert error["code"] == "busy"
        assert f"cat (pid {process.pid})" in error["message"]
        assert "--force" in error["hint"]
        assert view.status()["mounted"]
        view.cowfs("unmount", "--force")
        assert mounts_under(workspace.root) == []


@pytest.mark.parametrize("in_place", [False, True])
def test_shell_left_in_a_dead_mount_can_go_on_giving_commands(workspace, project, in_place):
    before = snapshot(project)
    view = workspace.mount(in_place=in_place)
    # -P, as the installed command has it: Python cannot look for modules in a dead directory.
    cowfs = " ".join(workspace.cowfs.argv()).replace(" -m ", " -P -m ")
    pid = view.status()["pid"]
    script = f"cd src; rm app.py; kill -9 {pid}; {cowfs} status; {cowfs} abort"
    workspace.sh(view.path, script)
    view.assert_shows(before)


def test_unmount_after_a_crash_does_not_mount_again(workspace, view):
    view.kill_daemon()
    assert view.cowfs.json("list")["views"][0]["state"] == "crashed"
    view.cowfs("unmount")
    assert not view.status()["mounted"]
    assert mounts_under(workspace.root) == []


def test_abort_works_when_a_crashed_view_cannot_be_mounted_again(workspace, view):
    (view.path / "README.md").unlink()
    view.kill_daemon()
    subprocess.run(["fusermount3", "-uz", view.path], check=True)
    (view.path / "squatter").touch()
    assert "not empty" in view.cowfs("abort").stderr
    assert (view.project / "README.md").exists()
    assert view.changes() == {}


@pytest.mark.parametrize("state", ["unmounted", "crashed"])
def test_concurrent_commands_wait_for_each_other(view, state):
    view.cowfs("unmount") if state == "unmounted" else view.kill_daemon()
    racers = [view.cowfs.start("checkpoint", f"c{n}") for n in range(4)]
    assert [racer.wait(60) for racer in racers] == [0] * 4
    assert len(view.status()["checkpoints"]) == 4


def test_drop_refuses_pending_changes_until_forced(workspace, project):
    before = snapshot(project)
    view = workspace.mount()
    (view.path / "README.md").unlink()
    assert view.cowfs.json("drop", code=3)["error"]["code"] == "pending-changes"
    assert view.status()["mounted"]
    view.cowfs("unmount")
    view.cowfs("drop", code=3)
    view.drop("--force")
    assert_same(before, snapshot(project))
    assert list((workspace.state_dir / "views").iterdir()) == []


@pytest.mark.modes("through")
def test_forced_drop_keeps_the_store_when_its_abort_is_refused(view):
    (view.path / "README.md").write_text("inside")
    (view.project / "README.md").write_text("outside edit")
    assert view.cowfs.json("drop", "--force", code=3)["error"]["code"] == "outside-edit"
    assert view.status()["mounted"]
    view.cowfs("unmount")
    view.cowfs("drop", "--force", code=3)
    view.cowfs("abort", "--force")
    assert (view.project / "README.md").read_text() == "readme\n"


@pytest.mark.modes("through")
def test_drop_keeps_the_only_copy_of_an_outside_edit_that_the_view_deleted(view):
    (view.path / "new").write_text("view")
    (view.project / "new").write_text("outside edit")
    (view.path / "new").unlink()
    view.cowfs("drop", code=3)
    view.cowfs("unmount")
    view.cowfs("drop", code=3)
    view.cowfs("abort", "--keep-outside")
    assert (view.project / "new").read_text() == "outside edit"


@pytest.mark.parametrize("mounted", [False, True])
@pytest.mark.parametrize("replaced", [False, True])
def test_view_of_a_moved_project_can_be_listed_and_dropped(workspace, view, mounted, replaced):
    (view.path / "work").touch()
    if not mounted:
        view.cowfs("unmount")
    moved = view.project.rename(workspace.root / "moved")
    if replaced:
        view.project.mkdir()
    assert "moved" in view.cowfs("abort", code=1).stderr
    assert view.cowfs.json("list")["views"][0]["state"] == "project-missing"
    view.cowfs("drop", code=3)
    view.drop("--force")
    assert view.cowfs.json("list") == {"views": []}
    assert (moved / "work").exists() == (workspace.mode == "through")


def test_stale_pwd_in_a_detached_mount_picks_no_other_view(workspace, view, monkeypatch):
    other = workspace.root / "other"
    other.mkdir()
    view.cowfs("mount", other)
    (other / "file").touch()
    monkeypatch.chdir(view.path)
    monkeypatch.setenv("PWD", str(other))
    view.cowfs("unmount", "--force")
    with pytest.raises(UnknownViewError):
        open_view()
    monkeypatch.setenv("PWD", str(view.path))
    assert open_view().project == view.project


@pytest.mark.parametrize("arguments", [["unmount"], ["drop"], ["drop", "--force"]])
def test_command_can_unmount_the_mount_that_it_runs_from(workspace, project, cowfs, arguments):
    shutil.copytree(Path(msgspec.__file__).parent, project / "site/msgspec")
    view = workspace.mount(in_place=True)
    view.dropped = "drop" in arguments
    env = {"PYTHONPATH": str(project / "site"), "PYTHONDONTWRITEBYTECODE": "1"}
    cowfs(*arguments, cwd=project, env=env)
    assert mounts_under(workspace.root) == []
    assert len(cowfs.json("list")["views"]) == (not view.dropped)
