"""Unconfined commands, and the command line."""

import json
import subprocess
import sys
import time

import pytest

import cowfs
from cowfs_macos import libproc

# It leaves its session and loses its parent, as a daemon does. Then it prints its pid.
DAEMON = """
import os, sys, time
reading, writing = os.pipe()
if os.fork():
    os.close(writing)
    print(os.read(reading, 20).decode(), flush=True)
    time.sleep(float(sys.argv[1]))
else:
    os.setsid()
    if not os.fork():
        os.write(writing, b"%d" % os.getpid())
        time.sleep(50)
"""


def is_alive(pid):
    try:
        return bool(libproc.process(int(pid)))
    except OSError:
        return False


def test_a_command_runs_at_the_mountpoint_and_says_so(view):
    done = view.exec(["sh", "-c", "pwd; echo new >file; exit 3"], env={"LARGE": "x" * 30_000})
    assert (done.exit_code, done.stdout.decode()) == (3, f"{view.path}\n")
    assert "runs at" in done.warnings[0]
    assert [change.path for change in done.changes] == ["file"]
    assert view.exec(["no-such-program"]).exit_code == 127
    assert (view.project / "file").read_text() == "old\n"
    view.commit()
    assert (view.project / "file").read_text() == "new\n"


def test_a_daemon_ends_with_its_command_and_a_bystander_does_not(view):
    view.exec(["true"])
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        done = view.exec([sys.executable, "-IS", "-c", DAEMON, "0"])
        assert (done.exit_code, is_alive(done.stdout), bystander.poll()) == (0, False, None)


def test_an_orphan_without_variables_ends_with_its_command(view):
    done = view.exec(["sh", "-c", "env -i /bin/sleep 50 & echo $!"])
    assert not is_alive(done.stdout)


def test_a_killed_cowfs_takes_its_command_along(view):
    argv = [sys.executable, "-m", "cowfs", "-C", view.project, "exec", "--"]
    argv += [sys.executable, "-IS", "-c", DAEMON, "50"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        pid = running.stdout.readline()
        assert is_alive(pid)
        running.kill()
    while is_alive(pid):
        time.sleep(0.01)


@pytest.mark.parametrize("isolation", ["bubblewrap", "container"])
def test_an_isolation_of_linux_is_refused(view, isolation):
    with pytest.raises(cowfs.UnavailableError, match="is for linux") as caught:
        view.exec(["touch", "made"], isolation=isolation)
    assert "seatbelt" in caught.value.hint
    assert not (view.path / "made").exists()


def test_doctor_lists_the_isolations_of_macos(home):
    done = subprocess.run([sys.executable, "-m", "cowfs", "doctor", "--json"], capture_output=True)
    found = json.loads(done.stdout)["isolations"]
    assert [each["isolation"] for each in found] == ["none", "seatbelt"]
    assert not any(each["enforces"]["own_path"] for each in found)
