"""A directory of a test's own, with a project, a home and a state directory inside."""

import os
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from cowfs import open as open_view
from tests.support import leftovers, ways
from tests.support.cli import Argument, Cli
from tests.support.view import View
from tests.support.waiting import comes_true

SETTING_PREFIXES = ("COWFS_", "GIT_", "XDG_", "PIP_")
_GIT_CONFIG = """\
[user]
name = Test
email = test@example.org
[init]
defaultBranch = main
[gc]
auto = 0
[maintenance]
auto = false
"""


class Workspace:
    """Starts commands that see none of the user's settings, and checks what they leave behind.

    A test that damages a store on purpose sets `check_stores` to False.
    """

    def __init__(self, root: Path, mode: str = "through") -> None:
        self.root = root
        self.mode = mode
        self.project = root / "project"
        self.state_dir = root / "state"
        self.check_stores = True
        self.log_places = [self.state_dir]
        self._views: list[View] = []
        home = root / "home"
        for directory in (self.project, home):
            directory.mkdir(parents=True)
        (home / ".gitconfig").write_text(_GIT_CONFIG)
        self.settings = {
            leftovers.MARK: str(root),
            "COWFS_STATE_DIR": str(self.state_dir),
            "HOME": str(home),
            "GIT_CONFIG_NOSYSTEM": "1",
            **ways.SETTINGS,
        }
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(SETTING_PREFIXES)}
        self.env = inherited | self.settings
        self.cowfs = Cli(cwd=self.project, env=self.env)

    def mount(
        self,
        *options: Argument,
        name: str | None = None,
        source: str | None = None,
        cowfs: Cli | None = None,
        in_place: bool = False,
    ) -> View:
        """Mount the project, passing `options` to `cowfs mount`. A `source` makes it a fork."""
        mountpoint = self.root / f"mount{len(self._views) or ''}"
        if in_place or ways.mode_option(self.mode) == "git":
            mountpoint = self.project
        mountpoint.mkdir(exist_ok=True)
        # Commands run from outside, so that they keep no mount busy and survive any rewind.
        runner = cowfs or self.cowfs
        runner = Cli(self.root, runner.env, (*runner.options, "-C", self.project), runner.wrapper)
        usual = not (options or cowfs or in_place)
        if name:
            runner, options = runner.with_options("--view", name), ("--name", name, *options)
        view = View(self.project, mountpoint, runner, self.mode, options)
        if usual:
            view.handle = partial(
                open_view, self.project, name=name or "default", state_dir=self.state_dir
            )
        view.mount(*(["--from", source] if source else []))
        self._views.append(view)
        if ways.MOUNTS and self.mode != "git":
            assert mountpoint in leftovers.mounts_under(self.root), "`cowfs mount` mounted nothing"
        return view

    def sh(self, cwd: Path, script: str, env: Mapping[str, str] | None = None) -> str:
        """Run a shell script that must succeed, and return its output."""
        __tracebackhide__ = True
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=cwd,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=150,
        )
        assert done.returncode == 0, f"{script}\nin {cwd} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def close(self) -> None:
        """Check each store and unmount; fail on a leak or a traceback; clean up regardless."""
        try:
            self._check_and_unmount()
            assert not (mounts := leftovers.mounts_under(self.root)), f"still mounted: {mounts}"
            ended = comes_true(lambda: not leftovers.processes_of(self.root), deadline=10)
            assert ended, f"still running: {leftovers.processes_of(self.root)}"
        except BaseException:
            leftovers.clear(self.root)
            raise
        finally:
            self._check_logs()

    def _check_and_unmount(self) -> None:
        views = {view.path: view for view in self._views if not view.dropped}
        for mountpoint in leftovers.mounts_under(self.root):
            runner = Cli(self.root, self.env, ("-C", mountpoint))
            views.setdefault(mountpoint, View(self.project, mountpoint, runner, self.mode))
        for view in views.values():
            if self.check_stores:
                view.check()
        for mountpoint in leftovers.mounts_under(self.root):
            views[mountpoint].unmount()

    def _check_logs(self) -> None:
        for place in self.log_places:
            for log in place.glob("views/*/daemon.log"):
                text = log.read_text(errors="replace")
                assert "Traceback" not in text, f"{log} holds a traceback:\n{text[-6000:]}"
