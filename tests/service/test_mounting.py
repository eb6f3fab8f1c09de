"""What `mount` refuses, and where it puts things."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from cowfs import BusyError, UnavailableError, mount
from cowfs.service.claim import claim
from cowfs_linux import mounts
from tests.support.cli import Cli
from tests.support.snapshot import assert_same, differences, snapshot

BAD_INPUT = {
    "does not exist": (2, ["../missing"]),
    "is not a directory": (2, ["README.md"]),
    "is not empty": (2, [".", "../home"]),
    "is inside the project": (2, [".", "src/new"]),
    "the project itself": (2, [".", "."]),
    "Not a directory": (2, [".", "../home/.gitconfig"]),
    "give no mountpoint": (2, [".", "../new", "--in-place"]),
    "cannot be a view's name": (2, ["--name", "../up"]),
    "state directory .* is inside": (2, ["--state-dir", "state"]),
    "would cover": (2, [".", "../state"]),
    "unknown mode": (2, ["--mode", "sideways"]),
    "has no view named base": (2, ["--from", "base"]),
    "not a through one": (2, ["--from", "base", "--mode", "through"]),
    "a copy cannot lie on": (2, ["--mode", "copy", "--in-place"]),
    "cannot be strict": (2, ["--mode", "git", "--strict"]),
    "takes no --provider": (2, ["--mode", "copy", "--provider", "native"]),
    "unknown durability": (2, ["--durability", "eternal"]),
    "winfsp is for windows": (4, ["--provider", "winfsp"]),
    "a fast view waits for none": (2, ["--group-commit-ms", "5"]),
    "takes 0 to 1000": (2, ["--strict", "--group-commit-ms", "1001"]),
    "cannot be a quota": (2, ["--quota", "plenty"]),
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_explained_and_changes_nothing(workspace, project, cowfs, message):
    code, arguments = BAD_INPUT[message]
    before = snapshot(workspace.root)
    error = cowfs.json("mount", *arguments, code=code)["error"]
    assert re.search(message, error["message"])
    assert_same(before, snapshot(workspace.root))


def test_provider_from_the_environment_is_not_downgraded(project, cowfs):
    assert "winfsp" in cowfs("mount", env={"COWFS_PROVIDER": "winfsp"}, code=4).stderr


def test_resuming_in_another_mode_is_wrong_usage(view):
    other = "private" if view.status()["mode"] == "through" else "through"
    assert "cannot become" in view.cowfs("mount", "--mode", other, code=2).stderr


def test_missing_fuse_is_explained_and_changes_nothing(workspace, project, monkeypatch):
    monkeypatch.setattr(mounts, "DEVICE", str(workspace.root / "no-device"))
    with pytest.raises(UnavailableError) as raised:
        mount(project, mode="through")
    assert "modprobe" in raised.value.hint
    assert not workspace.state_dir.exists()


def test_directory_in_a_view_can_be_neither_project_nor_mountpoint(workspace, view, cowfs):
    assert "inside the view" in cowfs("mount", view.path / "src", code=2).stderr
    other = workspace.root / "home"
    assert "another view" in cowfs("mount", other, view.path / "new", code=2).stderr


@pytest.mark.modes("through")
def test_second_through_view_is_refused_even_if_nested_or_unmounted(view, cowfs):
    view.cowfs("unmount")
    for arguments in (["--name", "second"], ["src"]):
        assert "already has a through view" in cowfs("mount", *arguments, code=1).stderr
    assert len(cowfs.json("list")["views"]) == 1


def test_view_around_another_views_project_is_refused(project, cowfs):
    cowfs("mount", "src")
    assert "overlaps" in cowfs("mount", code=1).stderr


@pytest.mark.modes("through")
def test_refusal_by_the_daemon_reaches_the_caller_and_leaves_no_view(workspace, view, cowfs):
    state = workspace.root / "other-state"
    error = cowfs.json("--state-dir", state, "mount", "src", "../a/b", code=1)["error"]
    assert (error["code"], "another state directory" in error["message"]) == ("busy", True)
    assert list((state / "views").iterdir()) == []
    assert not (workspace.root / "a").exists()


@pytest.mark.parametrize("differing", ["--name", "--state-dir"])
def test_exactly_one_of_racing_mounts_wins(workspace, project, cowfs, differing):
    def start(number):
        value = f"view{number}" if differing == "--name" else workspace.root / f"state{number}"
        command = cowfs.argv("mount", differing, value)
        return value, subprocess.Popen(command, cwd=project, env=cowfs.env)

    racers = dict(start(number) for number in range(3))
    statuses = {value: racer.wait(60) for value, racer in racers.items()}
    assert sorted(statuses.values()) == [0, 1, 1]
    winner = min(statuses, key=statuses.get)
    cowfs(differing.replace("name", "view"), winner, "drop")


def test_racing_mounts_of_one_view_share_its_daemon(project, cowfs):
    command = cowfs.argv("--json", "mount")
    racers = [
        subprocess.Popen(command, cwd=project, env=cowfs.env, stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    assert len({json.loads(racer.communicate(timeout=60)[0])["pid"] for racer in racers}) == 1


def test_claim_covers_nested_projects_but_not_siblings_or_flock(tmp_path):
    for name in ("a/inner", "b"):
        (tmp_path / name).mkdir(parents=True)
    with claim(str(tmp_path / "a")), claim(str(tmp_path / "b")):
        for rival in (tmp_path, tmp_path / "a", tmp_path / "a/inner"):
            with pytest.raises(BusyError):
                claim(str(rival))
        descriptor = os.open(tmp_path / "a", os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.close(descriptor)
    claim(str(tmp_path)).close()


@pytest.fixture
def far_state(workspace):
    """The command, with its default state directory on another filesystem than the project."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        env = {**workspace.env, "XDG_STATE_HOME": directory}
        del env["COWFS_STATE_DIR"]
        yield Cli(workspace.project, env)


@pytest.mark.parametrize("in_place", [False, True])
def test_store_lies_hidden_in_a_project_on_another_mount(workspace, project, far_state, in_place):
    before = snapshot(project)
    view = workspace.mount(cowfs=far_state, in_place=in_place)
    assert view.status()["store"] == str(project / ".cowfs/default")
    assert ".cowfs" not in os.listdir(view.path)
    (view.path / "README.md").unlink()
    view.cowfs("unmount")
    assert (project / ".cowfs/.gitignore").read_text() == "*\n"
    assert (project / ".cowfs").stat().st_mode & 0o777 == 0o700
    view.mount()
    view.drop("--force")
    assert differences(before, snapshot(project)) == []


def test_symlink_in_the_stores_place_is_not_followed(workspace, project, far_state):
    (project / ".cowfs").symlink_to(workspace.root / "home")
    assert "in the way" in far_state("mount", code=2).stderr
    assert os.listdir(workspace.root / "home") == [".gitconfig"]


def test_store_of_an_unknown_view_is_left_alone(project, far_state):
    (project / ".cowfs/default").mkdir(parents=True)
    (project / ".cowfs/default/precious").touch()
    far_state("mount", code=2)
    assert (project / ".cowfs/default/precious").exists()


def test_default_state_directory_holds_the_store_when_on_the_projects_mount(workspace, project):
    env = {key: value for key, value in workspace.env.items() if key != "COWFS_STATE_DIR"}
    view = workspace.mount(cowfs=Cli(project, env))
    assert Path(view.status()["store"]).is_relative_to(workspace.root / "home/.local/state/cowfs")


@pytest.mark.parametrize(
    ("text", "code"), [('{"format": 99}', "store-format"), ("{", "damaged-store")]
)
def test_unreadable_record_is_reported_and_left_alone(workspace, view, text, code):
    workspace.check_stores = False
    view.cowfs("unmount")
    (record,) = workspace.state_dir.glob("views/*/view.json")
    record.write_text(text)
    for verb in ("mount", "status", "drop"):
        assert view.cowfs.json(verb, code=1)["error"]["code"] == code
    assert "view.json" in view.cowfs("list").stderr
    assert record.read_text() == text


def test_view_whose_store_is_gone_can_only_be_dropped(view):
    view.cowfs("unmount")
    shutil.rmtree(view.status()["store"])
    for verb in ("mount", "abort"):
        assert view.cowfs.json(verb, code=1)["error"]["code"] == "damaged-store"
    view.drop()
