"""A daemon that is killed while it invalidates a cache, and so cannot exit."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import cowfs as api
from tests.support.waiting import DEADLINE, comes_true

# Others can abort a connection only where fusectl is mounted.
pytestmark = pytest.mark.root

# A real daemon with one more thread. That keeps the GIL, so that no request is answered, and
# then invalidates the first nodes. It waits for ever on a page that an unanswered read has locked.
DAEMON = """
import ctypes, os, struct, sys, threading, time
from cowfs.cli.main import main

def wedge():
    sys.stdin.readline()
    fuse = os.stat("/dev/fuse")
    links = (f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd"))
    link = next(l for l in links if os.path.exists(l) and os.path.samestat(os.stat(l), fuse))
    device = int(os.path.basename(link))
    libc = ctypes.PyDLL(None)
    sys.setswitchinterval(1000)
    time.sleep(0.2)  # A thread that already waits for the GIL would still demand it.
    libc.write(1, b"deaf\\n", 5)
    libc.read(0, ctypes.create_string_buffer(1), 1)
    for node in range(1, 64):
        libc.write(device, struct.pack("=IiQQqq", 40, 2, 0, node, 0, 0), 40)

threading.Thread(target=wedge, daemon=True).start()
main(["mount", "--foreground", "--json", "--mode", sys.argv[1]])
"""


def states(pid):
    stats = Path(f"/proc/{pid}/task").glob("*/stat")
    return {stat.read_text().rpartition(") ")[2][0] for stat in stats}


class Wedged:
    """A mounted view with a pending change, whose daemon will be stuck once it is killed."""

    def __init__(self, workspace, mode, stack):
        self._daemon = subprocess.Popen(
            [sys.executable, "-c", DAEMON, mode],
            cwd=workspace.project,
            env=workspace.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        stack.enter_context(self._daemon)
        stack.callback(self._release)
        self.path = Path(json.loads(self._daemon.stdout.readline())["mountpoint"])
        self.handle = api.open(workspace.project)
        stack.callback(self.handle.close)
        self.handle.write("work", b"work")
        # The first close asks the daemon, and a child that inherits `unread` must not have to.
        (self.path / "work").read_bytes()
        unread = os.open(self.path / "README.md", os.O_RDONLY)
        stack.callback(os.close, unread)
        self._daemon.stdin.write(b"\n")
        assert self._daemon.stdout.readline() == b"deaf\n"
        os.posix_fadvise(unread, 0, 0, os.POSIX_FADV_WILLNEED)
        self._daemon.stdin.write(b"\n")
        assert comes_true(lambda: "D" in states(self._daemon.pid))

    def _release(self):
        self._daemon.kill()
        if not comes_true(lambda: self._daemon.poll() is not None, deadline=2):
            subprocess.run(["umount", "-c", "-f", self.path])

    def kill(self):
        self._daemon.kill()

    def kill_and_see_it_stuck(self):
        self.kill()
        assert comes_true(lambda: states(self._daemon.pid) == {"D", "Z"})
        assert not comes_true(lambda: self._daemon.poll() is not None, deadline=0.3)


@pytest.fixture
def wedged(workspace, project, mode):
    with ExitStack() as stack:
        yield Wedged(workspace, mode, stack)


def test_command_frees_a_stuck_daemon_and_recovers(wedged, cowfs):
    wedged.kill_and_see_it_stuck()
    assert api.views()[0].state == "crashed"
    assert cowfs.json("-C", wedged.path / "src", "status")["pending_changes"] == 1
    assert (wedged.path / "work").read_text() == "work"


def test_open_handle_frees_a_stuck_daemon_and_recovers(wedged):
    wedged.kill_and_see_it_stuck()
    assert wedged.handle.read("work") == b"work"
    assert "restarted" in wedged.handle.warnings[-1]


def test_client_that_waits_for_the_lock_frees_a_stuck_daemon(wedged, state_dir):
    wedged.handle.close()
    (control,) = state_dir.glob("views/*/control")
    control.unlink()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wedged.handle.status)
        assert not comes_true(waiting.done, deadline=0.3)
        wedged.kill()
        assert waiting.result(DEADLINE).pending_changes == 1


@pytest.mark.parametrize("verb", ["checkpoints", "status"], ids=["for-a-reply", "in-the-mount"])
def test_client_that_is_already_waiting_frees_a_stuck_daemon(wedged, verb):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(getattr(wedged.handle, verb))
        assert not comes_true(waiting.done, deadline=0.3)
        wedged.kill()
        waiting.result(DEADLINE)
    assert (wedged.path / "work").read_text() == "work"
