"""Places to work in: a plain directory, an overlay over it, or a view of it."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cowfs
from bench.measurement import BenchError
from bench.scratch import detach
from bench.shell import run

_PATIENCE = 10


class Site:
    """The plain directory, and what every other site can do."""

    pid: int | None = None
    """Of the process that serves it, which may work in the background."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.path = project

    def open(self) -> None:
        """Start serving `path`."""

    def close(self) -> None:
        """Leave no mount and no process, even after an `open` that failed."""

    def cool(self) -> None:
        """Empty the site's own caches, and leave the underlying filesystem's warm."""
        self.close()
        self.open()

    def keep(self) -> None:
        """Accept the changes so far, so that the next ones are made to old files."""

    def requests(self) -> dict[str, int] | None:
        """The FUSE requests so far, by kind, if the site counts them."""
        return None


class KernelOverlay(Site):
    def __init__(self, project: Path) -> None:
        super().__init__(project)
        self.path = project.with_suffix(".mount")
        upper, work = project.with_suffix(".upper"), project.with_suffix(".work")
        for directory in (self.path, upper, work):
            directory.mkdir()
        # Relative, since a comma or a colon further up would split the options.
        self._options = f"lowerdir={project.name},upperdir={upper.name},workdir={work.name}"

    def open(self) -> None:
        run("mount", "-toverlay", "-o", self._options, "overlay", self.path, cwd=self.path.parent)

    def close(self) -> None:
        detach(self.path)


class FuseOverlay(KernelOverlay):
    _server: subprocess.Popen[bytes] | None = None

    def open(self) -> None:
        log = self.project.with_suffix(".log")
        with log.open("wb") as file:
            self._server = subprocess.Popen(
                ["fuse-overlayfs", "-f", "-o", self._options, self.path],
                cwd=self.path.parent,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self.pid = self._server.pid
        deadline = time.monotonic() + _PATIENCE
        while not os.path.ismount(self.path):
            if self._server.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"fuse-overlayfs did not mount: {log.read_text().strip()}")
            time.sleep(0.005)

    def close(self) -> None:
        super().close()
        if self._server:
            try:
                self._server.wait(_PATIENCE)
            except subprocess.TimeoutExpired:
                self._server.kill()
                self._server.wait()


@dataclass(frozen=True)
class Flavour:
    """A kind of view. Called with a project, it gives the site."""

    mode: str
    durability: str = "fast"
    provider: str | None = None
    group_commit_ms: int | None = None

    def __call__(self, project: Path) -> "ViewSite":
        return ViewSite(project, self)

    def mount(self, project: Path) -> cowfs.View:
        """With the mountpoint and the store beside the project."""
        return cowfs.mount(
            project,
            project.with_suffix(".mount"),
            mode=self.mode,
            durability=self.durability,
            provider=self.provider,
            group_commit_ms=self.group_commit_ms,
            state_dir=project.with_suffix(".state"),
        )


class ViewSite(Site):
    def __init__(self, project: Path, flavour: Flavour) -> None:
        super().__init__(project)
        self.flavour = flavour
        self.path = project.with_suffix(".mount")
        self._view: cowfs.View | None = None

    @property
    def view(self) -> cowfs.View:
        assert self._view is not None
        return self._view

    def open(self) -> None:
        self._view = self.flavour.mount(self.project)
        self.pid = self._view.status().pid

    def close(self) -> None:
        """The store goes with the scratch directory, which is quicker than an abort."""
        if self._view:
            view, self._view = self._view, None
            try:
                view.unmount(force=True)
            finally:
                view.close()

    def drop(self) -> None:
        """Close, and leave the project as the last commit had it and free for another view."""
        with dropping(self.view):
            self._view = None

    def keep(self) -> None:
        self.view.commit(allow_sensitive=True)

    def requests(self) -> dict[str, int]:
        return self.view.requests()


@contextmanager
def dropping(view: cowfs.View) -> Iterator[cowfs.View]:
    try:
        yield view
    finally:
        view.unmount(force=True)
        view.drop(force=True)
        view.close()


def mounted(project: Path, mode: str) -> AbstractContextManager[cowfs.View]:
    return dropping(Flavour(mode).mount(project))
