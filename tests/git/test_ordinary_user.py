"""A git view for a user whom permissions bind."""

import os
import subprocess
import sys

import pytest

from tests.support.unprivileged import CHECKOUT

pytestmark = pytest.mark.root


@pytest.fixture
def home(workspace):
    (workspace.root / "nobody").mkdir()
    return workspace.root / "nobody"


def as_nobody(home, env, *command):
    become = ["unshare", "--mount", sys.executable, "-m", "tests.support.unprivileged", home]
    done = subprocess.run([*become, *command], cwd=CHECKOUT, env=env, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


@pytest.mark.thorough
def test_the_contract_for_closed_files_and_directories_holds(workspace, home):
    env = {k: v for k, v in workspace.env.items() if not k.startswith("PYTEST_")}
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={home}/tmp"]
    tests = ["tests/mount/test_unprivileged.py", "tests/posix/test_permissions.py"]
    command = [sys.executable, "-m", "pytest", *options, *tests]
    code, output = as_nobody(home, env | {"COWFS_TEST_WAY": "git"}, *command)
    assert code == 0, output


@pytest.mark.thorough
def test_what_belongs_to_root_is_kept_if_closed_and_else_fails_the_whole_abort(workspace, home):
    env, project = workspace.env | {"COWFS_STATE_DIR": f"{home}/state"}, home / "project"

    def cowfs(*arguments):
        return as_nobody(home, env, sys.executable, "-m", "cowfs", "-C", project, *arguments)

    as_nobody(home, env, "sh", "-c", 'mkdir "$0"; echo old >"$0/z"', project)
    assert cowfs("mount", "--mode", "git")[0] == 0
    (project / "z").write_text("new")
    for name in ("data", "build"):
        (project / name).mkdir(0o700 if name == "data" else 0o755)
        (project / name / "file").write_text("root's")
    as_nobody(home, env, "touch", project / "made")
    code, output = cowfs("abort")
    assert (code, "taken back: build/file: Permission denied" in output) == (1, True), output
    assert sorted(os.listdir(project)) == ["build", "data", "made", "z"]
    (project / "build/file").unlink()
    code, output = cowfs("abort")
    assert (code, "kept 1 path" in output) == (0, True), output
    assert (sorted(os.listdir(project)), (project / "z").read_text()) == (["data", "z"], "old\n")
