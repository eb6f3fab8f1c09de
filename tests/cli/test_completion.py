"""Completion: in this process, and by pressing Tab in a real bash."""

import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cowfs import mount, views
from cowfs.cli.completion import answering
from cowfs.cli.verbs import SUMMARIES

# Typed, and what Tab has to make of it.
NAMES = {
    "a": "a $(touch ran) `touch ran` *",
    "b": "b=c:d@e'\"!;\\ é",
    "'c ": "c $(touch ran)",
    '"d ': "d $HOME `touch ran`",
    "e=": "e=f g",
    "./-": "./--force",
}


@pytest.fixture
def complete(project, capfd, monkeypatch):
    monkeypatch.setenv("COWFS_COMPLETION_SECONDS", "100")

    def run(*words):
        answering.answer(["zsh", "-C", str(project), *words])
        sys.stdout.flush()
        return capfd.readouterr().out.splitlines()[1:]

    return run


def test_verbs_flags_and_values_come_from_the_parsers(complete):
    assert complete("") == sorted(SUMMARIES)
    assert complete("--view", "log", "abort", "--k") == ["--keep-outside"]
    assert complete("review", "begin", "--kind", "t") == ["task", "tool"]
    assert complete("mount", "--mode=p") == ["--mode=private"]
    assert complete("mcp", "--mode", "p") == ["private"]
    assert complete("config", "history.a") == ["history.age"]
    assert complete("nonsense", "") == []


def test_names_are_completed_without_restarting_or_waiting(project, complete, monkeypatch):
    with mount(project, name="work", mode="private") as view:
        view.checkpoint("before")
        for path in ("src/new.py", "src/escape\x1b[2J", "top"):
            view.write(path, b"")
        assert complete("--view", "") == ["work"]
        assert complete("abort", "--to", "b") == ["baseline", "before"]
        assert complete("mount", "--from", "work@") == ["work@before"]
        assert complete("diff", "") == ["src/", "top"]
        assert complete("-C", "src", "diff", "") == ["new.py"]
        pid = view.status().pid
        os.kill(pid, signal.SIGSTOP)
        try:
            with monkeypatch.context() as patch:
                patch.setenv("COWFS_COMPLETION_SECONDS", "0.2")
                assert complete("diff", "") == []
        finally:
            os.kill(pid, signal.SIGKILL)
        assert complete("diff", "") == []
        assert views()[0].state == "crashed"
    assert complete("diff", "src/") == ["src/new.py"]


def test_tab_in_bash_inserts_names_as_text(workspace, project):
    with mount(project) as view:
        for name in NAMES.values():
            view.write(name, b"")
        # The function stands in for the command on Enter; completion calls the real one.
        keys = "source <(cowfs completion bash); cowfs() { printf '%s\\0' \"$@\" >../typed; }\n"
        keys += "cowfs dif\t" + "".join(f"{typed}\t" for typed in NAMES) + "\nexit\n"
        environment = {
            **workspace.env,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "COWFS_COMPLETION_SECONDS": "100",
            "LC_ALL": "C.UTF-8",
            "INPUTRC": os.devnull,
        }
        ours, theirs = pty.openpty()
        with (
            open(ours, "r+b", buffering=0) as terminal,
            open(theirs, "rb", buffering=0),
            subprocess.Popen(
                ["bash", "--norc", "-i"],
                cwd=project,
                env=environment,
                stdin=theirs,
                stdout=theirs,
                stderr=theirs,
                start_new_session=True,
            ) as shell,
        ):
            try:
                terminal.write(keys.encode())
                while shell.poll() is None:
                    if select.select([terminal], [], [], 0.05)[0]:
                        terminal.read(4096)
            finally:
                shell.kill()
    assert (workspace.root / "typed").read_text().split("\0") == ["diff", *NAMES.values(), ""]
    assert not (project / "ran").exists()
