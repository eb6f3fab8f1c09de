"""A view as the tests drive it: through its mount and the command line."""

import os
import select
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.cli import Argument, Cli
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.waiting import DEADLINE


@dataclass
class View:
    """`path` is the mountpoint, and `cowfs` runs commands on this view."""

    project: Path
    path: Path
    cowfs: Cli
    mount_options: tuple[Argument, ...] = ()
    dropped: bool = False

    def mount(self) -> None:
        where = ["--in-place"] if self.path == self.project else [self.path]
        self.cowfs("mount", self.project, *where, *self.mount_options)

    def remount(self) -> None:
        self.cowfs("unmount")
        self.mount()

    def drop(self, *options: str) -> None:
        self.cowfs("drop", *options)
        self.dropped = True

    def status(self) -> dict[str, Any]:
        return dict(self.cowfs.json("status"))

    def changes(self, *options: str) -> dict[str, str]:
        """What `diff` lists, as the kind of change by path."""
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

    def assert_shows(self, expected: Snapshot, *, store_links: bool = False) -> None:
        """Both the mount and the project are `expected`, in every detail.

        `store_links` says that the removal of a hard link is still pending, so that in the project,
        though not in the mount, the other names count the store's link.
        """
        __tracebackhide__ = True
        # The mount comes first: it has to be right at once, not after a while.
        mounted = snapshot(self.path)
        for what, found in (("the project", snapshot(self.project)), ("the mount", mounted)):
            try:
                assert_same(expected, found, links=found is mounted or not store_links)
            except AssertionError as error:
                raise AssertionError(f"expected first, {what} second; {error}") from None

    def assert_abort_restores(self, expected: Snapshot, *options: str) -> None:
        __tracebackhide__ = True
        self.cowfs("abort", *options)
        self.assert_shows(expected)
