"""What an agent's harness asks of a checkpointer, done by a view and by a shadow git repository."""

import io
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.contenders import SHADOW_GIT, views
from bench.measurement import Setup
from bench.shell import run
from bench.sites import Site, ViewSite


class ShadowGit(Site):
    """A git directory of its own over the plain directory, which has one commit for each step.

    It runs no hooks and no housekeeping, syncs no objects, and caches the untracked directories.
    """

    def open(self) -> None:
        self._git("init", "-q", "--template=")
        self._git("config", "core.untrackedCache", "true")
        # git re-reads a file that is as young as its index, and a real project's files are old.
        time.sleep(1.1)
        self.keep()
        self._git("repack", "-adq")

    def keep(self) -> None:
        self._git("add", "-A")
        self._git("commit", "-q", "--allow-empty", "--no-verify", "-m", "step")

    def begin(self) -> None:
        """Whatever changed since the last step must not be lost by this one's abort."""
        self.keep()

    def write(self, path: str, data: bytes) -> None:
        (self.path / path).write_bytes(data)

    def read(self, path: str) -> bytes:
        return (self.path / path).read_bytes()

    def execute(self, command: Sequence[str]) -> int:
        return subprocess.run(command, cwd=self.path, capture_output=True).returncode

    def changed_paths(self) -> list[str]:
        self._git("add", "-A")
        return self._git("diff", "--cached", "--name-only").decode().splitlines()

    def patch(self) -> bytes:
        self._git("add", "-A")
        return self._git("diff", "--cached")

    def abort(self) -> None:
        self._git("reset", "-q", "--hard")
        self._git("clean", "-qfd")

    def _git(self, *arguments: str) -> bytes:
        directory = str(self.project.with_suffix(".git"))
        return run("git", *arguments, cwd=self.path, GIT_DIR=directory, GIT_WORK_TREE=".")


class ViewApi(ViewSite):
    """The same through the Python API."""

    def begin(self) -> None:
        self.view.review.begin("task")

    def write(self, path: str, data: bytes) -> None:
        self.view.write(path, data)

    def read(self, path: str) -> bytes:
        return self.view.read(path)

    def execute(self, command: Sequence[str]) -> int:
        return self.view.exec(command).exit_code

    def changed_paths(self) -> list[str]:
        return [change.path for change in self.view.diff().changes]

    def patch(self) -> bytes:
        out = io.BytesIO()
        self.view.report(out)
        return out.getvalue()

    def abort(self) -> None:
        self.view.abort()


Checkpointer = ShadowGit | ViewApi


def checkpointers(setup: Setup) -> dict[str, Callable[[Path], Checkpointer]]:
    kinds: dict[str, Callable[[Path], Checkpointer]] = {}
    if SHADOW_GIT in setup.contenders:
        kinds[SHADOW_GIT] = ShadowGit
    return kinds | {name: partial(ViewApi, flavour=f) for name, f in views(setup).items()}
