"""Commands in a real pseudo-terminal."""

import os
import shlex
import sys
from dataclasses import replace

import pytest

from cowfs.posix.commands import interpreter
from tests.support.terminal import Terminal

# A full-screen program: it draws its size, and then the name of each key, until `q`.
SCREEN = """
import curses, os
def main(screen):
    key = "none"
    while key != "q":
        screen.clear()
        screen.addstr(1, 1, "size=%dx%d;key=%s;" % (*screen.getmaxyx(), key))
        screen.refresh()
        os.write(1, b"drawn")  # Curses ignores Ctrl-Z while it draws.
        # Curses misses a resize that comes just before it waits, until that wait ends.
        screen.timeout(50)
        while (code := screen.getch()) < 0:
            pass
        key = curses.keyname(code).decode()
curses.wrapper(main)
"""
ISOLATIONS = pytest.mark.parametrize("isolation", ["none", "bubblewrap"])


@ISOLATIONS
def test_a_shell_has_a_full_screen_job_control_and_ctrl_c(site, handle, isolation):
    handle.write("screen.py", SCREEN.encode())
    cowfs = replace(site.cowfs, env={**site.env, "SHELL": "/bin/sh"})
    with Terminal(cowfs, "shell", "--isolation", isolation, size=(30, 90)) as terminal:
        terminal.converse(f"PS1=ready$((1+1)); {interpreter()} screen.py\n", "size=30x90;")
        terminal.converse("\x1bOA", "key=KEY_UP;")
        terminal.resize(40, 100)
        terminal.expect("size=40x100;")
        terminal.expect("drawn")
        terminal.converse("\x1a", "ready2")
        terminal.converse("jobs\n", "Stopped")
        terminal.converse("fg\n", "size=40x100;")
        terminal.converse("q", "ready2")
        terminal.converse("(echo slee$((1+1))ping; exec sleep 300)\n", "slee2ping")
        terminal.converse("\x03", "ready2")
        terminal.type("echo $? >status; exit 7\n")
        terminal.finish(7)
    assert handle.read("status") == b"130\n"


@ISOLATIONS
def test_the_users_shell_can_stop_and_continue_a_command(site, isolation):
    command = shlex.join(map(str, site.cowfs.argv("exec", "--isolation", isolation)))
    reader = "sh -c 'echo rea$((1+1))ding; read line; echo got-$line'"
    with Terminal(site.cowfs, argv=["sh", "-i"]) as terminal:
        terminal.converse(f"PS1=outer$((1+1)); {command} {reader}\n", "rea2ding")
        terminal.converse("\x1a", "outer2")
        terminal.converse("jobs\n", "Stopped")
        terminal.converse("fg\n", "exec")
        terminal.await_raw()
        terminal.converse("text\r", "got-text")
        terminal.expect("outer2")
        # In a pipeline it gets the keys once it asks for them.
        terminal.converse(f"{command} {reader} | cat\n", "rea2ding")
        terminal.await_raw()
        terminal.converse("piped\r", "got-piped")
        terminal.expect("outer2")
        terminal.type("exit\n")
        terminal.finish()


def test_a_confined_command_has_not_the_users_terminal(site):
    ask = "from os import *; print('device', fstat(0).st_rdev, isatty(0), tcgetpgrp(0) == getpid())"
    with Terminal(
        site.cowfs, "exec", "--isolation=bubblewrap", sys.executable, "-c", ask
    ) as terminal:
        device, *rest = terminal.finish().partition("device ")[2].split()[:3]
        assert rest == ["True", "True"]
        assert int(device) != terminal.device


@pytest.mark.parametrize(("answer", "stays"), [("c", True), ("a", False), ("l", True)])
def test_run_asks_what_to_do(cowfs, project, answer, stays):
    with Terminal(cowfs, "run", "sh", "-c", "echo hello >made") as terminal:
        terminal.expect("added    made")
        terminal.expect("]? ")
        terminal.converse("d\n", "+hello")
        terminal.press([f"{answer}\n"])
        text = terminal.finish()
    assert os.path.exists(project / "made") == stays
    assert len(cowfs.json("list")["views"]) == ("the changes wait" in text) == (answer == "l")


def test_ctrl_c_leaves_the_changes_pending_whatever_the_flag(cowfs, project):
    script = "touch made; echo up; exec sleep 300"
    with Terminal(cowfs, "run", "--abort", "sh", "-c", script) as terminal:
        terminal.expect("up\n")
        terminal.type("\x03")
        assert "the changes wait in view run-" in terminal.finish(130)
    assert (project / "made").exists()


def test_without_a_view_a_shell_is_a_run(cowfs, project):
    cowfs = replace(cowfs, env={**cowfs.env, "SHELL": "/bin/sh"})
    with Terminal(cowfs, "shell") as terminal:
        terminal.expect("only the project")
        terminal.converse(f"rm README.md; {sys.executable} -m cowfs diff --stat\n", "README.md |")
        terminal.type("exit\n")
        terminal.press(["a\n"])
        terminal.finish()
    assert (project / "README.md").exists()


def test_ctrl_c_at_the_question_names_the_view(cowfs, project):
    with Terminal(cowfs, "run", "touch", "made") as terminal:
        terminal.expect("]? ")
        terminal.type("\x03")
        assert "the changes wait in view run-" in terminal.finish(130)
    assert (project / "made").exists()
