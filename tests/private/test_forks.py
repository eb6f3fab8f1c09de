"""A fork starts from another view's state, shares its data, and owes it nothing afterwards."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

import cowfs
from bench.meters import disk_usage
from tests.support.conflicts import refusal
from tests.support.layouts import LARGE, MIB, SMALL
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import opened, patch
from tests.support.texts import edit, text
from tests.support.upheaval import upheave
from tests.support.view import View
from tests.support.workspace import Workspace


@pytest.fixture
def inherited(view: View) -> Snapshot:
    """What `view` shows, after changes of every kind."""
    upheave(view.path)
    (view.path / "fresh/big").write_bytes(LARGE)
    return snapshot(view.path)


@pytest.fixture
def fork(inherited: Snapshot, mount: Callable[..., View]) -> View:
    return mount(name="fork", source="agent")


def scramble(root: Path, word: bytes) -> None:
    """Change, in place, each kind of thing that a fork shares with its source."""
    for name in ("a", "large", "fresh/big", "fresh/inner/file", "text"):
        patch(root / name, 1, word)
    patch(root / "large", MIB + 6, word)
    (root / "b").chmod(0o600)
    os.setxattr(root / "sparse", "user.word", word)
    shutil.rmtree(root / "moved")
    os.rename(root / "fresh/other", root / word.decode())


def test_fork_copies_no_file_data(state_dir: Path, view: View, mount: Callable[..., View]) -> None:
    def growth(name: str) -> int:
        before = disk_usage(state_dir)
        mount(name=name, source="agent")
        return disk_usage(state_dir) - before

    empty = growth("empty")
    for number in range(200):
        (view.path / f"file{number}").write_bytes(SMALL)
    (view.path / "big").write_bytes(LARGE * 3)
    patch(view.path / "large", 0, LARGE[: 2 * MIB][::-1])
    assert growth("full") - empty < MIB


def test_fork_and_source_are_independent(
    view: View, fork: View, inherited: Snapshot, baseline: Snapshot
) -> None:
    assert fork.changes() == view.changes()
    scramble(fork.path, b"fork")
    forks = snapshot(fork.path)
    view.remount()
    view.assert_shows(inherited, over=baseline)
    scramble(view.path, b"source")
    fork.remount()
    fork.assert_shows(forks, over=baseline)


def test_descriptor_open_in_the_source_does_not_write_to_the_fork(
    view: View, mount: Callable[..., View]
) -> None:
    with opened(view.path / "new", os.O_RDWR | os.O_CREAT) as file:
        os.write(file, b"before")
        fork = mount(name="fork", source="agent")
        os.pwrite(file, b"after!", 0)
    assert (fork.path / "new").read_text() == "before"


@pytest.mark.parametrize("fate", ["edit", "abort", "drop"])
def test_fork_outlives_its_source_and_publishes_what_it_inherited(
    view: View, fork: View, inherited: Snapshot, baseline: Snapshot, fate: str
) -> None:
    scramble(view.path, b"source")
    if fate == "abort":
        view.cowfs("abort")
    elif fate == "drop":
        view.drop("--force")
    fork.assert_shows(inherited, over=baseline)
    fork.assert_commit_publishes()


def test_fork_outlives_the_commit_of_its_source(
    view: View, fork: View, inherited: Snapshot
) -> None:
    view.cowfs("commit")
    view.drop()
    fork.cowfs("status")
    fork.assert_shows(inherited)
    (fork.path / "fresh/inner/own").write_text("fork")
    fork.assert_commit_publishes()


def test_edit_to_a_published_file_does_not_reach_the_fork(view: View, fork: View) -> None:
    view.cowfs("commit")
    for name in ("fresh/big", "fresh/inner/file"):
        patch(view.project / name, 0, b"user")
    fork.remount()
    assert (fork.path / "fresh/big").read_bytes() == LARGE
    assert (fork.path / "fresh/inner/file").read_text() == "new"


def test_forks_that_share_an_installation_all_land(view: View, mount: Callable[..., View]) -> None:
    (view.path / "node_modules/package").mkdir(parents=True)
    (view.path / "node_modules/package/addon").write_bytes(LARGE)
    forks = {2: mount(name="left", source="agent"), 18: mount(name="right", source="agent")}
    for line, fork in forks.items():
        edit(fork.path / "text", line, "fork")
    for fork in forks.values():
        fork.cowfs("commit")
    assert (view.project / "text").read_text() == text({2: "fork", 18: "fork"})
    assert (view.project / "node_modules/package/addon").read_bytes() == LARGE


def test_abort_returns_to_the_fork_and_all_goes_past_it(
    view: View, fork: View, inherited: Snapshot, baseline: Snapshot
) -> None:
    assert [checkpoint["name"] for checkpoint in fork.status()["checkpoints"]] == ["fork"]
    for _ in range(2):
        scramble(fork.path, b"fork")
        fork.assert_abort_restores(inherited, over=baseline)
    fork.assert_abort_restores(baseline, "--all")
    assert fork.changes() == {}
    view.remount()
    view.assert_shows(inherited, over=baseline)


def test_fork_of_a_checkpoint_of_an_unmounted_view(
    view: View, inherited: Snapshot, baseline: Snapshot, mount: Callable[..., View]
) -> None:
    view.cowfs("checkpoint", "warm")
    scramble(view.path, b"later")
    view.cowfs("unmount")
    mount(name="fork", source="agent@warm").assert_shows(inherited, over=baseline)


def test_fork_follows_the_project_and_inherits_the_base_for_conflicts(
    view: View, mount: Callable[..., View]
) -> None:
    edit(view.path / "text", 2, "view")
    edit(view.project / "text", 2, "user")
    fork = mount(name="fork", source="agent")
    (view.project / "a").write_text("user")
    assert list(refusal(fork)) == ["text"]
    assert (fork.path / "a").read_text() == "user"


def test_python_api_forks_a_fork(view: View, inherited: Snapshot) -> None:
    with cowfs.open(view.path) as source, source.fork() as child, child.fork() as grandchild:
        assert len({source.name, child.name, grandchild.name}) == 3
        child.drop(force=True)
        assert grandchild.status().mode == "private"
        assert_same(inherited, snapshot(grandchild.path))
        assert grandchild.check() == []


def test_fork_of_what_is_not_there_is_wrong_usage_and_makes_no_view(
    workspace: Workspace, view: View
) -> None:
    workspace.mode = "through"
    workspace.mount(name="direct")
    for source in ("missing", "agent@missing", "direct"):
        workspace.cowfs("mount", "--name", "fork", "--from", source, code=2)
    assert sorted(found.name for found in cowfs.views()) == ["agent", "direct"]
