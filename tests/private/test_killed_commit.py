"""kill -9 in the middle of a commit: the project ends with all of it or none."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.layouts import MIB
from tests.support.snapshot import Snapshot, differences, snapshot
from tests.support.syscalls import patch
from tests.support.view import View
from tests.support.waiting import DEADLINE
from tests.support.workspace import Workspace

FILES = 150
KILLS, MOST_KILLS = 4, 25
# The client is a process, to be killed too: left alive, it would recover the view at once.
CLIENT = """
import sys, cowfs
view = cowfs.open(sys.argv[1])
view.status()
print(flush=True)
view.commit()
"""


def change_much(root: Path, number: int) -> None:
    for index in range(FILES):
        (root / f"other/edited{index}").write_text(f"round {number}")
        (root / f"empty/{number}-{index}").write_text("new")
        (root / f"empty/{number - 1}-{index}").unlink(missing_ok=True)
    patch(root / "large", MIB, b"%04d" % number * 5000)
    (root / "twin").write_text(f"round {number}")
    os.rename(root / (f"dir{number - 1}" if number else "dir"), root / f"dir{number}")


def kill_while_committing(workspace: Workspace, view: View, delay: float | None) -> None:
    """Kill `delay` seconds after the project first changes; with None, soon after the request."""
    pid = view.status()["pid"]

    def stamps() -> list[int]:
        return [(view.project / n).stat().st_ctime_ns for n in (".", "other", "empty")]

    before, end = stamps(), time.monotonic() + DEADLINE
    command = [sys.executable, "-c", CLIENT, view.path]
    with subprocess.Popen(command, env=workspace.env, stdout=subprocess.PIPE) as client:
        try:
            assert client.stdout and client.stdout.readline()
            while delay is not None and stamps() == before:
                assert time.monotonic() < end, "the commit never reached the project"
            time.sleep(random.uniform(0, 0.02) if delay is None else delay)
        finally:
            client.kill()
        view.kill_daemon(pid)


@pytest.mark.parametrize("rival", [False, True], ids=["alone", "another-commits-first"])
def test_killed_commit_ends_wholly_done_or_wholly_not(
    workspace: Workspace, view: View, mount: Callable[..., View], rival: bool
) -> None:
    (view.project / "rival").mkdir()
    other = mount(name="rival") if rival else None

    def state(root: Path) -> Snapshot:
        return snapshot(root, exclude=["rival"])

    caught_halfway = 0
    for number in range(MOST_KILLS):
        delay = None if number == 1 else random.uniform(0, 0.003 if number % 2 == 0 else 0.05)
        change_much(view.path, number)
        old, new = state(view.project), state(view.path)

        def torn(old: Snapshot = old, new: Snapshot = new) -> list[str]:
            found = state(view.project)
            return min(differences(old, found), differences(new, found), key=len)

        kill_while_committing(workspace, view, delay)
        caught_halfway += bool(torn())
        if other:
            (other.path / "rival/file").write_text(str(number))
            other.cowfs("commit")
            assert torn() == [], f"the other commit went on top of half of one ({delay=})"
        view.cowfs("status")
        assert torn() == [], f"{delay=}"
        assert differences(new, state(view.path)) == [], f"{delay=}"
        view.cowfs("commit")
        assert differences(new, state(view.project)) == [], f"{delay=}"
        assert not other or (view.project / "rival/file").read_text() == str(number)
        if number + 1 >= KILLS and caught_halfway >= 2:
            return
    pytest.fail("too few kills came while the project was half changed")
