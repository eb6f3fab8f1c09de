"""Commands in a view: their words, their streams, and the job that holds their processes."""

import base64
import json
import os
import sys

import pytest

import cowfs
from cowfs_windows import processes
from cowfs_windows.running import commandline

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
PLAIN = ["two words", "", "a&b|c>d", "^caret", "!PATH!", "(x)", "back\\", "é"]
HARD = ['say "so"', "%PATH%", 'a\\"b', "line\nend"]
PARENT = (
    "import subprocess, sys, time;"
    "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)']);"
    "print(child.pid, flush=True); time.sleep({})"
)


@pytest.fixture
def view(project):
    with cowfs.mount(project, mode="copy") as opened:
        yield opened
        opened.drop(force=True)


def test_a_program_gets_each_word_as_it_is(view):
    done = view.exec([sys.executable, "-c", ECHO, *PLAIN, *HARD])
    assert json.loads(done.stdout) == PLAIN + HARD


def test_a_batch_file_gets_each_word_as_text_or_does_not_start(view):
    view.write("echo.py", ECHO.encode())
    view.write("say.cmd", f'@"{sys.executable}" echo.py %*\r\n'.encode())
    assert json.loads(view.exec([r".\say", *PLAIN]).stdout) == PLAIN
    for word in HARD:
        done = view.exec([r".\say", word])
        assert (done.exit_code, done.stdout) == (126, b"")


def test_a_program_in_the_project_is_not_run_for_a_bare_name(view):
    view.write("planted.cmd", b"@echo ran\r\n")
    assert view.exec(["planted"]).exit_code == 127
    assert view.exec([r".\planted"]).stdout == b"ran\r\n"


def test_powershell_is_given_each_word_as_a_literal():
    """Wine has no PowerShell, so this reads the script and does not run it."""
    line = commandline.for_powershell("pwsh", ["Get-Item", "-Path", "it's $x; \u2019", "-a;b"])
    script = base64.b64decode(line.rpartition(" ")[2]).decode("utf-16-le")
    assert "& 'Get-Item' -Path 'it''s $x; \u2019\u2019' '-a;b'; " in script


def test_much_input_and_output_pass_at_once(view):
    script = "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"
    content = os.urandom(500_000)
    assert view.exec([sys.executable, "-c", script], stdin=content).stdout == content


def test_what_a_command_leaves_running_ends_with_it(view):
    done = view.exec([sys.executable, "-c", PARENT.format(0)])
    assert done.exit_code == 0
    with pytest.raises(OSError):
        processes.signature(int(done.stdout))


def test_an_idle_timeout_ends_the_whole_tree(view):
    done = view.exec([sys.executable, "-c", PARENT.format(600)], idle_timeout=10)
    assert done.timed_out
    with pytest.raises(OSError):
        processes.signature(int(done.stdout))
