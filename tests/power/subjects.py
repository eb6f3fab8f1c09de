"""A view on a loop image, mounted or not, behind the few calls that the power cuts need."""

import contextlib
import os
import signal
import stat
from dataclasses import replace

import cowfs
from cowfs.engine.terms import Terms
from cowfs.review.private import PrivateWorkspace
from cowfs.review.through import ThroughWorkspace
from tests.engine.acts import PID, OnDirectory, OnEngine
from tests.support import leftovers
from tests.support.snapshot import snapshot
from tests.support.waiting import comes_true


def picture(root):
    """Link counts may include the store's, and preallocated blocks are holes until read."""
    return {path: replace(entry, links=None, holes=()) for path, entry in snapshot(root).items()}


class Unmounted:
    """The engine alone, so that a cut can come at any one of its calls."""

    def __init__(self, top, mode, durability):
        self.top, self.mode, self.project = top, mode, top / "project"
        self._terms = Terms(durability=durability)
        self.use("store", "one")

    def use(self, store, uid):
        self._store, self._uid = self.top / store, uid

    def open(self):
        project, store = str(self.project), self._store
        options = {"create": not store.exists(), "terms": self._terms}
        if self.mode == "through":
            self.view = ThroughWorkspace(project, str(store), **options)
        else:
            (commons := self.top / "commons").mkdir(exist_ok=True)
            self.view = PrivateWorkspace(
                project, str(store), commons=str(commons), uid=self._uid, name="one", **options
            )
        self.do = OnEngine(self.view)

    def verb(self, name, *arguments, **options):
        return getattr(self.view, name)(*arguments, **options, pid=PID)

    def status(self):
        return self.view.summary()

    def changes(self, start):
        return self.view.diff(start=start)

    def fsync(self, path):
        with self.view.engine:
            fd = self.view.engine.files.descriptor_to_sync(self.do.node(path))
        os.fsync(fd)
        os.close(fd)

    def state(self):
        return picture(self.project) if self.mode == "through" else self.do("tree")

    def modes(self):
        return {path: int(entry[0], 8) for path, entry in self.do("tree").items()}

    def close(self):
        self.view.close()

    def kill(self):
        """The process that had it open is gone already."""


class Mounted:
    """The product as people run it."""

    def __init__(self, top, mode, durability, workspace, **options):
        self.top, self.mode, self.project = top, mode, top / "project"
        self._workspace = workspace
        self._mountpoint = workspace.root / "mount"
        self._options = {"mode": mode, "durability": durability, **options}
        self.do = OnDirectory(self._mountpoint)

    def open(self):
        state = self.top / "state"
        self.view = cowfs.mount(self.project, self._mountpoint, state_dir=state, **self._options)

    def verb(self, name, *arguments, **options):
        if name == "settle_text":
            path, text, expected = arguments
            if options["commits"]:
                return self.view.commit_text(path, text, expected=expected, allow_sensitive=True)
            return self.view.abort_text(path, text, expected=expected)
        return getattr(self.view, name)(*arguments, **options)

    def changes(self, start):
        return self.view.diff(start=start).changes

    def status(self):
        return self.view.status()

    def fsync(self, path):
        fd = os.open(self._mountpoint / path, os.O_RDONLY)
        os.fsync(fd)
        os.close(fd)

    def state(self):
        return picture(self._mountpoint)

    def modes(self):
        found = [self._mountpoint, *self._mountpoint.rglob("*")]
        return {
            str(path.relative_to(self._mountpoint)).removeprefix("."): path.lstat().st_mode
            for path in found
        }

    def close(self):
        self.view.unmount()
        self.view.close()
        log = next(self.top.glob("state/views/*/daemon.log")).read_text()
        assert "Traceback" not in log, log

    def kill(self):
        root = self._workspace.root
        for pid in leftovers.processes_of(root).keys() - {os.getpid()}:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        leftovers.clear(root)
        assert comes_true(lambda: not leftovers.processes_of(root).keys() - {os.getpid()})


def by_kind(modes):
    """The directories, the regular files and the rest."""
    kinds = [], [], []
    for path, mode in sorted(modes.items()):
        kinds[0 if stat.S_ISDIR(mode) else 1 if stat.S_ISREG(mode) else 2].append(path)
    return kinds
