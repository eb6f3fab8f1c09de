"""A view with no daemon: choosing it, sharing it, forking, exporting and dropping it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import cowfs as api
from tests.copies.conftest import LINES
from tests.support.snapshot import assert_same, snapshot

# A device that no driver answers to, in a mount namespace of the command's own.
NO_FUSE = """
mount -t tmpfs none "$0"; mknod "$0/fuse" c 0 0; mount --bind "$0/fuse" /dev/fuse; exec "$@"
"""


@pytest.fixture
def without_fuse(workspace, project, cowfs):
    (workspace.root / "dev").mkdir()
    return replace(cowfs, wrapper=("unshare", "-m", "sh", "-ec", NO_FUSE, workspace.root / "dev"))


@pytest.mark.root
def test_auto_falls_back_and_says_so_but_an_explicit_mode_does_not(without_fuse):
    without_fuse("mount", "--mode", "private", code=4)
    status = without_fuse.json("mount")
    assert (status["requested_mode"], status["mode"], status["pid"]) == ("auto", "copy", None)
    assert "/dev/fuse" in status["fallback_reason"]
    assert "uses the copy mode" in status["warnings"][0]
    assert "between two commands" in status["rollback_guarantee"]


@pytest.mark.root
@pytest.mark.thorough
def test_the_demo_runs_without_fuse(workspace, without_fuse):
    assert "is a private copy" in without_fuse("demo", env={"TMPDIR": str(workspace.root)}).stdout


@pytest.mark.root
@pytest.mark.parametrize("isolation", ["none", "bubblewrap"])
def test_run_works_at_the_projects_path_without_fuse(workspace, project, without_fuse, isolation):
    script = f"echo made >{project}/new; rm text"
    without_fuse("run", "--commit", "--isolation", isolation, "--", "sh", "-c", script)
    assert ((project / "new").read_text(), (project / "text").exists()) == ("made\n", False)
    assert list((workspace.state_dir / "mounts").iterdir()) == []


def test_a_command_lists_its_changes_and_leaves_the_project_alone(project, copy):
    (copy.path / "earlier").touch()
    done = copy.exec(["sh", "-c", "pwd; echo more >>text"])
    assert (done.stdout.decode().strip(), [c.path for c in done.changes]) == (
        str(project),
        ["text"],
    )
    assert (project / "text").read_text() == LINES
    copy.abort(to=done.checkpoint)
    assert [change.path for change in copy.diff().changes] == ["earlier"]
    assert (copy.path / "text").read_text() == LINES


@pytest.mark.thorough
def test_without_namespaces_a_command_runs_in_the_copy(workspace, copy, cowfs):
    denied = ("setpriv", "--bounding-set", "-all", "--inh-caps", "-all")
    lone = ("unshare", "-Ur", "sh", "-ec", 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"')
    done = replace(cowfs, wrapper=(*lone, "-", *denied))("exec", "--", "sh", "-c", "pwd; rm text")
    assert (done.stdout.strip(), "bypasses the view" in done.stderr) == (str(copy.path), True)
    assert [change.path for change in copy.diff().changes] == ["text"]


def test_the_file_tools_and_the_directory_see_each_others_changes(copy):
    (copy.path / "text").write_text("by a shell\n")
    assert copy.read("text") == b"by a shell\n"
    copy.write("deep/er/new", b"by the API\n")
    copy.rename("src", "lib")
    copy.remove("other")
    assert (copy.path / "deep/er/new").read_text() == "by the API\n"
    assert (copy.path / "lib/inner").read_text() == LINES
    shown = snapshot(copy.path)
    assert not {"src", "other"} & shown.keys()
    copy.commit()
    assert_same(shown, snapshot(copy.project))


def test_a_handle_and_the_command_line_work_on_one_view_at_once(copy, cowfs):
    def by_command(number):
        (copy.path / f"shell{number}").write_text("shell")
        cowfs("checkpoint")

    with ThreadPoolExecutor(3) as pool:
        commands = [pool.submit(by_command, number) for number in range(4)]
        for number in range(4):
            copy.write(f"api{number}", b"api")
        for command in commands:
            command.result()
    names = sorted(f"{who}{number}" for who in ("api", "shell") for number in range(4))
    assert [change.path for change in copy.diff().changes] == names
    assert all((copy.path / name).read_text() == name[:-1] for name in names)


def test_a_fork_gets_a_working_copy_of_its_own(copy, cowfs):
    (copy.path / "text").write_text("inherited\n")
    with copy.fork("twin") as fork:
        assert fork.status().mode == "copy"
        assert_same(snapshot(copy.path), snapshot(fork.path))
        (fork.path / "other").write_text("the fork's\n")
        assert (copy.path / "other").read_text() == LINES
        copy.commit()
        assert [change.path for change in fork.diff().changes] == ["other"]
        fork.commit()
    texts = [(copy.project / name).read_text() for name in ("text", "other")]
    assert texts == ["inherited\n", "the fork's\n"]
    refused = cowfs("mount", "--from", "copy", "--name", "third", "--mode", "private", code=2)
    assert "its fork cannot be private" in refused.stderr


def test_export_gives_a_patch_and_a_branch(workspace, project, make_copy):
    workspace.sh(project, "git init -q; git add -A; git commit -qm first")
    copy = make_copy()
    workspace.sh(copy.path, "echo a >text; git commit -qam own; echo b >other")
    copy.export_patch(workspace.root / "patch")
    copy.export_branch("work", "rest")
    script = "git log --format=%s work; git apply ../patch; git diff work; cat text other"
    assert workspace.sh(project, script).split() == ["rest", "own", "first", "a", "b"]


def test_drop_refuses_changes_that_no_command_has_seen_and_then_removes_the_copy(copy):
    (copy.path / "new").touch()
    with pytest.raises(api.PendingChangesError):
        copy.drop()
    assert (copy.path / "new").exists()
    copy.drop(force=True)
    assert not copy.path.exists()


def test_a_deleted_working_copy_is_made_again_and_deletes_nothing(copy):
    (copy.path / "new").write_text("recorded")
    copy.status()
    shown = snapshot(copy.path)
    shutil.rmtree(copy.path)
    assert [change.path for change in copy.diff().changes] == ["new"]
    assert_same(shown, snapshot(copy.path))


def test_another_directory_at_the_copys_path_is_neither_scanned_nor_removed(copy):
    copy.path.rename(copy.path.with_name("aside"))
    (copy.path / "foreign").mkdir(parents=True)
    with pytest.raises(api.Error, match="no longer the working copy"):
        copy.commit()
    copy.drop(force=True)
    assert (copy.path / "foreign").exists()


def test_no_view_is_put_inside_a_working_copy(copy, cowfs):
    refused = cowfs("mount", ".", copy.path / "inner", "--mode", "copy", code=2)
    assert "is the working copy of view copy" in refused.stderr


def test_rules_inside_the_project_are_not_dropped_in_silence(project, cowfs):
    (project / "cowfs.toml").write_text('[filesystem]\ndeny_write = ["text"]\n')
    assert "no mount to enforce" in cowfs("mount", "--mode", "copy", code=4).stderr
    done = cowfs("--json", "mount", "--mode", "copy", env={"COWFS_UNENFORCED": "warn"})
    assert "no mount to enforce" in json.loads(done.stdout)["warnings"][0]


def test_a_projects_file_cannot_turn_a_private_mode_into_git(workspace, project, cowfs):
    (own := workspace.root / "home/.config/cowfs").mkdir(parents=True)
    (own / "cowfs.toml").write_text('mode = "copy"\n')
    (project / "cowfs.toml").write_text('mode = "git"\n')
    assert cowfs.json("mount")["mode"] == "copy"
