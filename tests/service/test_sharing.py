"""Several views of one project: their commons, and what a mount in place rules out."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from cowfs import BusyError
from cowfs.service import claim
from tests.support.cli import Cli
from tests.support.snapshot import assert_same, snapshot


def records(state):
    found = (json.loads(path.read_text()) for path in Path(state).glob("views/*/view.json"))
    return {record["name"]: record for record in found}


def at_once(cowfs, commands):
    racers = [cowfs.start(*command) for command in commands]
    assert [racer.wait(120) for racer in racers] == [0] * len(racers)


def test_resumed_view_stays_private(project, cowfs):
    assert cowfs.json("mount", "--mode", "cbcow-private")["mode"] == "private"
    cowfs("unmount")
    resumed = cowfs.json("mount")
    assert (resumed["mode"], resumed["visibility"]) == ("private", "on-commit")


@pytest.mark.parametrize("modes", [("through", "private"), ("private", "through")])
def test_private_views_stand_beside_one_through_view(project, cowfs, modes):
    for number, mode in enumerate((*modes, "private")):
        cowfs("mount", "--mode", mode, "--name", f"view{number}")
    assert [view["state"] for view in cowfs.json("list")["views"]] == ["mounted"] * 3
    assert "already has a through view" in cowfs("mount", code=1).stderr


def test_commons_is_shared_and_goes_with_the_last_private_view(project, cowfs, state_dir):
    cowfs("mount", "--name", "through")
    for name in "ab":
        cowfs("mount", "--mode", "private", "--name", name)
    a, b = (records(state_dir)[name] for name in "ab")
    (commons,) = (state_dir / "projects").iterdir()
    assert a["commons"] == b["commons"] == str(commons)
    assert a["uid"] != b["uid"]
    assert commons.stat().st_mode & 0o777 == 0o700
    cowfs("--view", "a", "drop")
    assert commons.exists()
    cowfs("--view", "b", "drop")
    assert os.listdir(state_dir / "projects") == []


def test_commons_stays_for_a_view_whose_record_cannot_be_read(project, cowfs, state_dir):
    path = Path(cowfs.json("mount", "--mode", "private", "--name", "a")["mountpoint"])
    (path / "work").write_text("work")
    cowfs("unmount")
    cowfs("mount", "--mode", "private", "--name", "b")
    (record,) = state_dir.glob("views/*-a/view.json")
    text = record.read_text()
    record.write_text("{")
    cowfs("--view", "b", "drop")
    record.write_text(text)
    cowfs("mount", "--name", "a")
    assert (path / "work").read_text() == "work"


def test_commons_lies_hidden_in_a_project_on_another_mount(workspace, project):
    before = snapshot(project)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        env = {**workspace.env, "XDG_STATE_HOME": directory}
        del env["COWFS_STATE_DIR"]
        cowfs = Cli(project, env)
        cowfs("mount", ".", "../a", "--mode", "private", "--name", "a")
        cowfs(
            "mount", ".", "../b", "--from", "a", "--name", "b", "--state-dir", f"{directory}/cowfs"
        )
        for record in records(f"{directory}/cowfs").values():
            assert Path(record["commons"]).parent == project / ".cowfs"
            assert Path(record["store"]).parent == project / ".cowfs"
            assert ".cowfs" not in os.listdir(record["mountpoint"])
        for name in "ab":
            cowfs("--view", name, "drop")
    assert_same(before, snapshot(project))


def test_eight_views_mount_commit_and_drop_at_once(project, cowfs, state_dir):
    names = [f"view{number}" for number in range(8)]
    at_once(cowfs, [("mount", "--mode", "private", "--name", name) for name in names])
    for name, record in records(state_dir).items():
        Path(record["mountpoint"], name).write_text(name)
    at_once(cowfs, [("--view", name, "commit") for name in names])
    assert [(project / name).read_text() for name in names] == names
    at_once(cowfs, [("--view", name, "drop") for name in names])
    assert os.listdir(state_dir / "projects") == []


def test_drop_of_the_last_view_spares_the_commons_of_a_racing_mount(project, cowfs, state_dir):
    cowfs("mount", "--mode", "private", "--name", "0")
    for number in range(1, 5):
        arriving = ("mount", "--mode", "private", "--name", str(number))
        at_once(cowfs, [arriving, ("--view", str(number - 1), "drop", "--force")])
        (record,) = records(state_dir).values()
        Path(record["mountpoint"], "work").write_text("work")
        assert os.path.isdir(record["commons"])
        cowfs("check")


def test_failed_mount_leaves_no_commons(project, cowfs, state_dir):
    with claim.cover(str(project)):
        cowfs("mount", "--mode", "private", code=1)
    assert [os.listdir(directory) for directory in state_dir.iterdir()] == [[], [], []]


@pytest.mark.parametrize("directory", [".", "src"])
def test_mount_in_place_is_refused_while_another_view_is_mounted(project, cowfs, directory):
    cowfs("mount", "--mode", "private", "--name", "a")
    in_place = ("mount", directory, "--mode", "private", "--name", "b", "--in-place")
    assert "cannot mount in place" in cowfs(*in_place, code=1).stderr
    assert len(cowfs.json("list")["views"]) == 1
    cowfs("unmount")
    cowfs(*in_place)


def test_no_other_view_takes_a_mount_in_place_for_the_project(project, cowfs):
    cowfs("mount", "--mode", "private", "--name", "a")
    cowfs("unmount")
    cowfs("mount", "--mode", "private", "--name", "b", "--in-place")
    for arguments in (["--name", "a"], ["--name", "c"], ["--name", "c", "--from", "b"]):
        assert "mounted in place" in cowfs("mount", *arguments, code=2).stderr
    for arguments in (["commit"], ["status"], ["drop", "--force"]):
        assert "mounted in place" in cowfs("--view", "a", *arguments, code=1).stderr
    cowfs("--view", "b", "unmount")
    cowfs("--view", "a", "check")


def test_covering_excludes_sharing_of_nested_projects_but_not_of_siblings(tmp_path):
    for name in ("a/inner", "b"):
        (tmp_path / name).mkdir(parents=True)
    a = str(tmp_path / "a")
    for first, second in ((claim.cover, claim.share), (claim.share, claim.cover)):
        with first(a), second(str(tmp_path / "b")):
            for rival in (str(tmp_path), a, f"{a}/inner"):
                with pytest.raises(BusyError):
                    second(rival)
    with claim.share(a), claim.share(a), claim.claim(a):
        pass
