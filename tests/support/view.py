"""A view as the tests drive it: through its mount and the command line."""

import os
import select
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cowfs import View as Handle
from tests.support import ways
from tests.support.cli import Argument, Cli
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.waiting import DEADLINE


@dataclass
class View:
    """`path` is the mountpoint, and `cowfs` runs commands on this view.

    `handle` opens it in the Python API, which saves a process where no command is the subject.
    It is None for a view with options or settings of its own.
    """

    project: Path
    path: Path
    cowfs: Cli
    mode: str
    mount_options: tuple[Argument, ...] = ()
    dropped: bool = False
    handle: Callable[[], Handle] | None = None

    def mount(self, *options: Argument) -> None:
        where = ["--in-place"] if self.path == self.project else [self.path]
        mode = ways.mode_option(self.mode)
        self.cowfs("mount", self.project, *where, "--mode", mode, *self.mount_options, *options)

    def unmount(self) -> None:
        if self.handle is None:
            self.cowfs("unmount")
            return
        with self.handle() as handle:
            handle.unmount()

    def remount(self) -> None:
        self.unmount()
        self.mount()

    def check(self) -> None:
        if self.handle is None:
            self.cowfs("check")
            return
        with self.handle() as handle:
            assert handle.check() == []

    def drop(self, *options: str) -> None:
        self.cowfs("drop", *options)
        self.dropped = True

    def status(self) -> dict[str, Any]:
        return dict(self.cowfs.json("status"))

    def changes(self, *options: str) -> dict[str, str]:
        """What `diff` lists, as the kind of change by path."""
        if self.handle and not options:
            with self.handle() as handle:
                return {change.path: change.change for change in handle.diff().changes}
        listed = self.cowfs.json("diff", *options)["changes"]
        return {change["path"]: change["change"] for change in listed}

    def kill_daemon(self, pid: int | None = None) -> None:
        """kill -9, and wait until it is gone. Knowing the `pid` saves running a command first."""
        process = os.pidfd_open(pid or self.status()["pid"])
        try:
            signal.pidfd_send_signal(process, signal.SIGKILL)
            assert select.select([process], [], [], DEADLINE)[0], "the killed daemon cannot exit"
        finally:
            os.close(process)

    def assert_shows(
        self, expected: Snapshot, *, over: Snapshot | None = None, store_links: bool = False
    ) -> None:
        """Both the mount and the project are `expected`, in every detail.

        `over` is the baseline, if changes are pending: a private view's project is still that.
        `store_links` says that the removal of a hard link is pending, so that in a through view's
        project, though not in its mount, the other names count the store's link.
        """
        __tracebackhide__ = True
        # The mount comes first: it has to be right at once, not after a while.
        mounted = snapshot(self.path)
        if self.mode == "private":
            _compare(over or expected, snapshot(self.project), "the project")
        else:
            _compare(expected, snapshot(self.project), "the project", links=not store_links)
        _compare(expected, mounted, "the mount")

    def assert_abort_restores(
        self, expected: Snapshot, *options: str, over: Snapshot | None = None
    ) -> None:
        __tracebackhide__ = True
        if self.mode == "private" and self.path != self.project:
            _compare(over or expected, snapshot(self.project), "the project before the abort")
        self.cowfs("abort", *options)
        self.assert_shows(expected, over=over)

    def assert_commit_publishes(self, *options: str) -> Snapshot:
        """What the mount shows before a commit, both it and the project show afterwards."""
        __tracebackhide__ = True
        shown = snapshot(self.path)
        self.cowfs("commit", "--allow-sensitive", *options)
        self.assert_shows(shown, store_links=True)
        assert self.changes() == {}
        return shown


def _compare(expected: Snapshot, found: Snapshot, what: str, *, links: bool = True) -> None:
    __tracebackhide__ = True
    try:
        assert_same(expected, found, links=links)
    except AssertionError as error:
        raise AssertionError(f"expected first, {what} second; {error}") from None
