"""Pi's tools work in the view, and nowhere else."""

import base64
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.integrations.pi.driver import ALL_TOOLS, SCRIPTED, bash, call, edit, script, write
from tests.manual import pages
from tests.support import node
from tests.support.snapshot import assert_same, snapshot
from tests.support.waiting import comes_true

pytestmark = node.PATIENT

PIXEL = "R0lGODlhAQABAIAAAP///wAAACH5BAEAAAAALAAAAAABAAEAAAICRAEAOw=="


def test_the_project_is_untouched_until_commit(start, project):
    (project.parent / "door").symlink_to(project)
    before = snapshot(project)
    pi = start(*ALL_TOOLS)
    results = pi.task(
        write("relative.txt", "needle one\n"),
        write(project / "new/absolute.txt", "needle two\n"),
        write(project.parent / "door/linked.txt"),
        edit(project / "src/app.py", "app", "APP"),
        edit("src/lib.py", "lib", "LIB"),
        bash(f"echo a >shell.txt; echo b >>{project}/shell.txt; rm README.md; pwd"),
        call("read", path=str(project / "src/app.py")),
        call("ls"),
        call("find", pattern="*.txt", path=str(project / "new")),
        call("grep", pattern="needle"),
        answers=["Skip"],
    )
    assert [result for result in results if result.failed] == []
    assert [result.text.split() for result in results[5:]] == [
        [str(project)],
        ["APP"],
        ["linked.txt", "new/", "relative.txt", "shell.txt", "src/"],
        ["absolute.txt"],
        ["new/absolute.txt:1:", "needle", "two", "relative.txt:1:", "needle", "one"],
    ]
    assert "8 changes pending, not yet in the project" in pi.told
    assert pi.request("bash", command="cat shell.txt | tee typed.txt")["output"] == "a\nb\n"
    assert_same(before, snapshot(project))

    assert "committed" in pi.slash("commit")
    files = {str(p.relative_to(project)): p.read_text() for p in project.rglob("*.*")}
    assert files == {
        "relative.txt": "needle one\n",
        "new/absolute.txt": "needle two\n",
        "linked.txt": "new\n",
        "src/app.py": "APP\n",
        "src/lib.py": "LIB\n",
        "shell.txt": "a\nb\n",
        "typed.txt": "a\nb\n",
    }


def test_without_cowfs_every_tool_fails(start, project):
    before = snapshot(project)
    pi = start(*ALL_TOOLS, COWFS_PROGRAM=str(project / "absent"))
    assert "cowfs cannot be reached" in pi.told
    results = pi.task(
        write("a"),
        edit("README.md", "readme", "x"),
        bash("touch b"),
        call("read", path="README.md"),
        call("ls"),
        call("find", pattern="*"),
        call("grep", pattern="readme"),
    )
    assert [each.failed and "cannot be reached" in each.text for each in results] == [True] * 7
    assert "cannot be reached" in pi.request("bash", command="touch c", succeeds=False)
    assert "cannot be reached" in pi.slash("commit")
    assert_same(before, snapshot(project))


@pytest.mark.long
def test_the_readmes_installation_works_in_print_mode(workspace, project, env, clone, cowfs):
    (workspace.root / "home/.pi/agent/settings.json").unlink()
    [installing] = [
        block for block in pages.blocks("sh") if block.page.startswith("integrations/pi")
    ]
    workspace.sh(clone, installing.code, env)
    argv = ["pi", *SCRIPTED, "-p", script(write("a.txt"))]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run(argv, cwd=project, env=env, check=True, **streams)
    assert done.stdout == "finished\n"
    assert not (project / "a.txt").exists()
    [view] = cowfs.json("list")["views"]
    assert "1 change pending" in done.stderr
    assert f"`cowfs --view {view['name']} diff`" in done.stderr
    cowfs("--view", view["name"], "commit")
    assert (project / "a.txt").read_text() == "new\n"
    assert "integrations/pi" not in workspace.sh(
        clone, "pi remove ./integrations/pi >&2; pi list", env
    )


@pytest.mark.long
def test_pis_settings_still_choose_the_tools_and_the_shell(workspace, start):
    file = workspace.root / "home/.pi/agent/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"shellCommandPrefix": "x=set"}))
    echoed, listed = start().task(bash("echo $x $PI_MODEL"), call("ls"))
    assert echoed.text == "set model\n"
    assert "not found" in listed.text


@pytest.mark.long
def test_what_is_outside_can_be_read_and_not_written(start, project):
    outside = project.parent / "outside.txt"
    outside.write_text("outside\n")
    (project / "out").symlink_to(outside)
    read, *written = start().task(
        call("read", path="out"), write("out"), write("../made"), edit(outside, "out", "in")
    )
    assert read.text.strip() == "outside"
    assert [each.failed and "leads outside" in each.text for each in written] == [True] * 3
    assert outside.read_text() == "outside\n"
    assert not (project.parent / "made").exists()


@pytest.mark.long
def test_the_policy_holds_for_files_and_commands(start, project):
    (project / "cowfs.toml").write_text(
        'isolation = "bubblewrap"\n[filesystem]\ndeny_write = ["src/**"]\n'
    )
    (project.parent / "home/notes").write_text("private\n")
    pi = start(SERVICE_PASSWORD="made-up")
    outside, denied, shell, allowed = pi.task(
        call("read", path="~/notes"),
        write("src/app.py"),
        bash('echo "[$SERVICE_PASSWORD]"; echo x >src/lib.py'),
        write("free.txt"),
        answers=["Skip"],
    )
    assert outside.failed and "isolation is bubblewrap" in outside.text
    assert denied.failed and not allowed.failed
    assert "[]" in shell.text and "cowfs denied: write src/lib.py" in shell.text
    assert pi.pending() == {"free.txt"}


@pytest.mark.long
def test_reading_and_searching_give_what_the_model_expects(start, project):
    (project / "dot.gif").write_bytes(base64.b64decode(PIXEL))
    (project / "big.txt").write_text("".join(f"line {n}\n" for n in range(1, 600_001)))
    (project / "src/few.txt").write_text("a\nHit\nhit\nb\nc\n")
    (project / "loop").symlink_to("loop")
    image, late, missing, loop, context, limited, found = start(*ALL_TOOLS).task(
        call("read", path="dot.gif"),
        call("read", path="big.txt", offset=599_999, limit=1),
        call("read", path="absent"),
        call("read", path="loop"),
        call("grep", pattern="HIT", path="src", ignoreCase=True, context=1),
        call("grep", pattern="line", glob="big.*", limit=1),
        call("find", pattern="s*"),
    )
    assert image.content[-1]["mimeType"] == "image/gif"
    assert late.text.startswith("line 599999\n")
    assert missing.failed and "no such file" in missing.text
    assert loop.failed and "too many symlinks" in loop.text
    assert context.text == "few.txt-1- a\nfew.txt:2: Hit\nfew.txt:3: hit\nfew.txt-4- b"
    assert limited.text.startswith("big.txt:1: line 1\n\n[1 matches limit")
    assert found.text == "src/"


@pytest.mark.long
def test_a_command_ends_by_its_status_a_timeout_or_escape(start):
    pi = start()
    failed, slow = pi.task(bash("echo é >&2; exit 3"), bash("echo begun; sleep 600", timeout=1))
    assert failed.failed and failed.text == "é\n\n\nCommand exited with code 3"
    assert slow.failed and slow.text.endswith("timed out after 1 seconds")
    pi.begin(script(bash("echo $$; exec sleep 600")))
    update = pi.until(lambda event: event.get("partialResult", {}).get("content"))
    pi.request("abort")
    assert not Path("/proc", update["partialResult"]["content"][0]["text"].strip()).exists()


@pytest.mark.long
def test_a_killed_server_or_daemon_loses_nothing(start, project):
    pi = start()
    pi.task(write("kept.txt"), answers=["Skip"])
    os.kill(pi.status()["pid"], signal.SIGKILL)
    assert pi.task(bash("cat kept.txt"), answers=["Skip"])[0].text == "new\n"
    [server] = Path(f"/proc/{pi.pid}/task/{pi.pid}/children").read_text().split()
    os.kill(int(server), signal.SIGKILL)
    assert comes_true(lambda: not Path("/proc", server).exists())
    assert pi.task(call("read", path="kept.txt"), answers=["Skip"])[0].text.strip() == "new"
    assert not (project / "kept.txt").exists()
