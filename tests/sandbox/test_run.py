"""`cowfs run` and `cowfs exec` off a terminal."""

import os
import shlex
import signal
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import leftovers, packages
from tests.support.snapshot import assert_same, snapshot
from tests.support.terminal import Terminal
from tests.support.waiting import comes_true

# What a machine without user namespaces is like to its users. Only this process tree is affected.
NO_NAMESPACES = ("setpriv", "--bounding-set=-sys_admin,-setfcap", "--inh-caps=-all")


def views(cowfs):
    return cowfs.json("list")["views"]


@pytest.fixture(params=["lent", pytest.param("own", marks=pytest.mark.long)])
def venv(request, workspace):
    """Makes .venv. Its own copy of pip takes seconds to compile, so the tests' can be lent."""
    if request.param == "own":
        return f"{sys.executable} -m venv .venv"
    lent = workspace.root / "lent"
    lent.mkdir()
    (lent / "pip").symlink_to(Path(sysconfig.get_path("purelib"), "pip"))
    return f"""
        {sys.executable} -m venv --without-pip .venv
        echo {lent} >$(echo .venv/lib/*/site-packages)/lent.pth
        printf '#!%s\\nfrom pip._internal.cli.main import main; exit(main())' \\
            $PWD/.venv/bin/python >.venv/bin/pip
        chmod +x .venv/bin/pip"""


def test_abort_takes_back_a_venv_pip_and_pytest(cowfs, project, workspace, mode, venv):
    (project / "test_it.py").write_text("import tiny\ndef test(): assert '.venv' in tiny.__file__")
    before = snapshot(project)
    script = f"""
        {venv}
        .venv/bin/pip install -q --no-index {packages.wheel(workspace.root, "tiny")}
        PYTHONPATH={sysconfig.get_path("purelib")} .venv/bin/python -m pytest -q test_it.py
    """
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = cowfs("run", "--abort", "--mode", mode, "--", "sh", "-ec", script, env=env)
    assert "1 passed" in done.stdout
    assert "only the project is protected" in done.stderr
    assert_same(before, snapshot(project))
    assert views(cowfs) == []


def test_abort_takes_back_npm_install(cowfs, project, workspace, mode):
    (project / "package.json").write_text('{"name": "app"}')
    before, tarball = snapshot(project), packages.tarball(workspace.root, "tiny")
    script = (
        f"npm install --offline --no-audit {tarball}; ls installed; node -e \"require('tiny')\""
    )
    done = cowfs("run", "--abort", "--mode", mode, "--", "sh", "-ec", script)
    assert done.stdout.endswith("installed\ntiny\n")
    assert_same(before, snapshot(project))


def test_a_committed_venv_works_outside_and_then_installs_into_a_view(
    cowfs, project, workspace, venv
):
    first, second = (packages.wheel(workspace.root, name) for name in ("first", "second"))
    script = f"{venv}; .venv/bin/pip install -q --no-index {first}"
    cowfs("run", "--commit", "--", "sh", "-ec", script)
    assert workspace.sh(project, ".venv/bin/first").startswith(f"{project}/.venv/")

    assert "warning" not in cowfs("run", "true").stderr  # Its scripts are covered.

    before, workspace.mode = snapshot(project), "private"
    view = workspace.mount()
    view.cowfs("exec", "--", ".venv/bin/pip", "install", "-q", "--no-index", second)
    assert view.cowfs("exec", ".venv/bin/second").stdout.startswith(f"{project}/.venv/")
    assert_same(before, snapshot(project))


def test_three_private_runs_do_not_disturb_each_other(cowfs, project, workspace):
    meeting = workspace.root / "meeting"
    meeting.mkdir()

    def run(name):
        script = f"""
            echo {name} >{project}/shared; echo {name} >{name}; touch {meeting}/{name}
            until [ $(ls {meeting} | wc -l) = 3 ]; do sleep 0.02; done
            cat shared; ls; rm shared; touch {meeting}.{name}
            until [ $(ls {meeting}.* | wc -l) = 3 ]; do sleep 0.02; done
        """
        fate = "--abort" if name == "b" else "--commit"
        return cowfs("run", fate, "--mode", "private", "--", "sh", "-ec", script).stdout.split()

    with ThreadPoolExecutor() as pool:
        for name, seen in zip("abc", pool.map(run, "abc"), strict=True):
            assert (seen[0], sorted(seen[1:])) == (name, ["README.md", name, "shared", "src"])
    assert sorted(os.listdir(project)) == ["README.md", "a", "c", "src"]
    assert views(cowfs) == []


def test_commit_on_success_keeps_only_what_worked(cowfs, project):
    cowfs("run", "--commit-on-success", "sh", "-c", "touch bad; exit 3", code=3)
    cowfs("run", "--commit-on-success", "sh", "-c", "touch good")
    assert sorted(os.listdir(project)) == ["README.md", "good", "src"]


def test_off_a_terminal_changes_wait_in_a_named_view(cowfs, project):
    result = cowfs.json("run", "--isolation", "bubblewrap", "--", "sh", "-c", "echo hi; touch new")
    assert (result["stdout"], result["outcome"]) == ("hi\n", "pending")
    assert [change["path"] for change in result["changes"]] == ["new"]
    [left] = views(cowfs)
    assert (left["name"], left["mode"], left["mounted"]) == (result["view"], "private", False)
    cowfs("--view", result["view"], "commit")
    assert (project / "new").exists()
    assert cowfs.json("run", "true")["outcome"] == "unchanged"
    assert views(cowfs) == []


def test_a_refused_commit_loses_nothing(cowfs, project):
    hook = "mkdir -p .git/hooks; echo x >.git/hooks/pre-commit"
    result = cowfs.json("run", "--commit", "--mode=private", "sh", "-c", hook, code=125)
    assert (result["error"]["code"], result["exit_code"]) == ("sensitive", 0)
    cowfs("--view", result["view"], "commit", "--allow-sensitive")
    assert (project / ".git/hooks/pre-commit").exists()


def test_a_policy_files_rules_hold_inside_the_project(cowfs, project, workspace):
    policy = workspace.root / "policy.toml"
    policy.write_text('[filesystem]\nallow_write = ["src"]')
    script = "touch src/yes no; mkdir out"
    done = cowfs("run", "--commit", "--policy", policy, "--allow-write", "out", "sh", "-c", script)
    assert 'add "no" to filesystem.allow_write' in done.stderr
    assert sorted(os.listdir(project)) == ["README.md", "out", "src"]
    assert (project / "src/yes").exists()


def test_a_projects_isolation_is_obeyed(cowfs, project):
    (project / "cowfs.toml").write_text('isolation = "bubblewrap"')
    assert cowfs.json("run", "true")["isolation"] == "bubblewrap"
    (project / "cowfs.toml").write_text('[network]\nmode = "deny"')
    assert "cowfs.toml:2" in cowfs("run", "touch", "ran", code=4).stderr
    assert views(cowfs) == []
    assert not (project / "ran").exists()


@pytest.mark.unsampled
@pytest.mark.parametrize(
    ("isolation", "number"),
    [("none", signal.SIGKILL), ("bubblewrap", signal.SIGKILL), ("none", signal.SIGTERM)],
)
def test_killing_run_leaves_only_the_pending_changes(cowfs, project, workspace, isolation, number):
    script = "echo work >made; setsid sleep 300 & (sleep 300 &); echo up; sleep 300"
    options = ["--abort", "--isolation", isolation, "--allow-env=TEST_*"][
        : 3 + (isolation != "none")
    ]
    command = cowfs.argv("run", *options, "--", "sh", "-c", script)
    with subprocess.Popen(
        command, cwd=project, env=workspace.env, stdout=subprocess.PIPE, start_new_session=True
    ) as running:
        assert running.stdout.readline() == b"up\n"
        assert (
            sum("sleep 300" in line for line in leftovers.processes_of(workspace.root).values()) > 3
        )
        os.killpg(running.pid, number)
    assert comes_true(lambda: not leftovers.processes_of(workspace.root))
    assert leftovers.mounts_under(workspace.root) == []
    assert [change["path"] for change in cowfs.json("diff")["changes"]] == ["made"]
    cowfs("commit")
    assert (project / "made").read_text() == "work\n"


@pytest.mark.afresh
def test_closing_the_terminal_leaves_only_the_pending_changes(cowfs, project, workspace):
    script = "echo work >made; echo rea$((1+1))dy; sleep 300"
    with Terminal(cowfs, "run", "--abort", "--", "sh", "-c", script) as terminal:
        terminal.expect("rea2dy")
        assert terminal.hang_up() == 125
    assert comes_true(lambda: not leftovers.processes_of(workspace.root))
    assert leftovers.mounts_under(workspace.root) == []
    assert [change["path"] for change in cowfs.json("diff")["changes"]] == ["made"]


def test_output_that_cowfs_cannot_write_is_not_the_commands_failure(cowfs, project, workspace):
    with open("/dev/full", "w") as full:
        command = cowfs.argv("run", "--abort", "--json", "--", "true")
        ended = subprocess.run(
            command, cwd=project, env=workspace.env, stdout=full, stderr=subprocess.PIPE
        )
    assert b"cannot write the output" in ended.stderr
    assert ended.returncode == 125


def test_exec_streams_and_passes_the_status_on(site):
    cowfs = site.cowfs

    def shell(script):
        command = " ".join(map(str, cowfs.argv("exec")))
        return site.sh(site.project / "src", script.replace("EXEC", command))

    assert shell("echo in | EXEC sh -c 'cat; pwd; echo err >&2; echo out' 2>&1").split() == [
        *("in", str(site.project / "src"), "err", "out")
    ]
    assert shell("EXEC yes | head -1") == "y\n"
    assert shell("EXEC --isolation bubblewrap sh -c 'cat; echo x >/dev/stdin' <app.py") == "app\n"
    assert (site.project / "src/app.py").read_text() == "app\n"
    assert cowfs("exec", "echo", "--json").stdout == "--json\n"
    assert cowfs("exec", "--max-output", "2", "echo", "abc").stdout == "ab"
    cowfs("exec", "sh", "-c", "exit 2", code=2)
    cowfs("exec", "--timeout", "0.1", "sleep", "300", code=124)
    cowfs("exec", "--no-such-flag", "true", code=125)
    cowfs("exec", code=125)
    cowfs("exec", "./README.md", code=126)
    assert "\\x1b[2J: command not found" in cowfs("exec", "\x1b[2J", code=127).stderr


@pytest.mark.root
def test_without_namespaces_it_runs_at_the_mountpoint_and_says_so(workspace, project):
    view = workspace.mount()
    denied = replace(view.cowfs, wrapper=NO_NAMESPACES)
    done = denied("exec", "pwd")
    assert done.stdout == f"{view.path}\n"
    assert f"runs at {view.path}" in done.stderr
    workspace.sh(project, f"{sys.executable} -m venv --without-pip tools/env")
    assert "tools/env would lead" in denied("exec", "touch", "ran", code=125).stderr
    assert not (project / "ran").exists()
    denied("exec", "--allow-bypass", "touch", "ran")
    denied("exec", "--isolation", "bubblewrap", "true", code=4)


def test_doctor_says_what_each_isolation_enforces(cowfs, workspace_podman):
    found = {each["isolation"]: each["enforces"] for each in cowfs.json("doctor")["isolations"]}
    assert (found["none"]["own_path"], found["none"]["network"]) == (True, False)
    assert (found["bubblewrap"]["network"], found["bubblewrap"]["memory"]) == (True, False)


def test_work_that_a_dead_daemon_cut_short_stays_pending(cowfs, project, workspace):
    script = "echo work >made; echo up; read go; touch more"
    command = cowfs.argv("run", "--commit-on-success", "--", "sh", "-c", script)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=project, env=workspace.env, text=True, **pipes) as running:
        assert running.stdout.readline() == "up\n"
        os.kill(cowfs.json("status")["pid"], signal.SIGKILL)
        errors = running.communicate("\n")[1]
    assert (project / "made").read_text() == "work\n"
    assert running.returncode == 125
    assert "daemon ended while the command ran" in errors
    assert "the changes wait" in errors


def test_the_hint_works_from_where_run_was_called(cowfs, project, workspace):
    options = ("-C", project, "--state-dir", workspace.root / "other state")
    # Such is the status of a program that has caught Ctrl-C.
    script = "touch made; exit 130"
    done = cowfs(*options, "run", "--commit-on-success", "sh", "-c", script, code=130)
    _, *words, _ = shlex.split(done.stderr.partition("hint: `")[2].partition("`")[0])
    assert words[:4] == list(map(str, options))
    assert (project / "made").exists()
    cowfs(*words, "drop", "--force")
    assert not (project / "made").exists()


def test_a_run_in_a_subdirectory_says_what_it_leaves_out(cowfs, project):
    (project / "cowfs.toml").write_text('isolation = "bubblewrap"')
    errors = cowfs("-C", "src", "run", "true").stderr
    assert f"{project}/cowfs.toml does not apply" in errors
    assert f"`cowfs -C {project} run`" in errors


def test_verbs_that_need_the_real_project_say_to_leave_the_command(site, handle):
    cowfs = shlex.join(map(str, site.cowfs.argv()))
    script = f"{cowfs} run true; {cowfs} export --branch work; {cowfs} drop --force; ls"
    done = handle.exec(["sh", "-c", script], env=site.env)
    assert done.stderr.count(b"from another terminal") == 3, done.stderr
    assert done.stdout == b"README.md\nsrc\n"
