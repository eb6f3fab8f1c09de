import signal
import subprocess
import sys

import pytest

from tests.support.snapshot import snapshot
from tests.support.unprivileged import CHECKOUT
from tests.support.waiting import comes_true

TEST = "touch report.txt; test -e installed && grep -q fixed src/app.py"


@pytest.fixture
def best_of(workspace, project):
    def best_of(*attempts):
        example = [sys.executable, CHECKOUT / "examples/best_of_n.py", project]
        argv = [*example, "--setup", "touch installed", "--test", TEST, *attempts]
        return subprocess.run(argv, env=workspace.env, capture_output=True, text=True)

    return best_of


def test_smallest_passing_attempt_alone_is_committed(best_of, project, cowfs):
    done = best_of("rm -r src", "echo fixed | tee src/*.py", "echo fixed well > src/app.py")
    assert done.stdout.splitlines()[-1] == "committed attempt 3", done.stderr
    files = {p.name: p.read_text() for p in project.rglob("*") if p.is_file()}
    wanted = {"README.md": "readme\n", "app.py": "fixed well\n", "lib.py": "lib\n", "installed": ""}
    assert files == wanted
    assert cowfs.json("list")["views"] == []


def test_project_is_untouched_when_no_attempt_passes(best_of, project, cowfs):
    before = snapshot(project)
    done = best_of("rm -r src")
    assert (done.returncode, done.stderr) == (1, "no attempt passed\n")
    assert snapshot(project) == before
    assert cowfs.json("list")["views"] == []


def test_winner_is_kept_when_its_commit_is_refused(best_of, project, cowfs):
    done = best_of("echo fixed > src/app.py; mkdir -p .git/hooks; echo x > .git/hooks/pre-commit")
    assert done.returncode == 1
    [kept] = cowfs.json("list")["views"]
    assert kept["name"] in done.stderr
    assert "+fixed" in cowfs("diff").stdout
    assert (project / "src/app.py").read_text() == "app\n"


def test_ctrl_c_ends_the_attempts_and_leaves_no_view(workspace, project, cowfs):
    started = workspace.root / "started"
    argv = [sys.executable, CHECKOUT / "examples/best_of_n.py", project, "--test", "true"]
    with subprocess.Popen([*argv, f"touch {started}; sleep 999"], env=workspace.env) as process:
        assert comes_true(started.exists)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert cowfs.json("list")["views"] == []
