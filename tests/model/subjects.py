"""The view under test, unmounted or mounted, behind one set of methods.

`verb` calls a method that the workspace and the Python API share.
"""

import contextlib
import inspect
import os

import cowfs
from cowfs.engine.terms import Terms
from tests.engine.acts import PID, OnDirectory, OnEngine
from tests.engine.conftest import Bench, PrivateBench
from tests.model.trees import read_directory, read_engine


class Unmounted:
    def __init__(self, root, mode, durability, holds_nodes):
        class Chosen(PrivateBench if mode == "private" else Bench):
            terms = Terms(durability=durability, history_count=3)

        Chosen.holds_nodes = holds_nodes
        self._bench = Chosen(root / "project", root / "store")

    def do(self, *operation):
        self._bench.do(*operation)

    @contextlib.contextmanager
    def opened(self, path):
        """Yields a way to append to the file, if there is one, without looking it up again."""
        engine = self._bench.view.engine
        node = OnEngine(self._bench.view, holds_nodes=True)("node", path or "")

        def append(text):
            with engine:
                engine.files.write(node, engine.status(node).st_size, text, PID, append=True)

        yield append

    def tree(self):
        return read_engine(self._bench.do)

    def verb(self, name, **options):
        method = getattr(self._bench.view, name)
        if "pid" in inspect.signature(method).parameters:
            options["pid"] = PID
        return method(**options)

    def commit(self, side):
        return self.verb("commit", side=side, allow_sensitive=True)

    def begin_review(self):
        return self.verb("begin_review")

    def skip_review(self):
        return self.verb("skip_review")

    def status(self):
        return self.verb("summary")

    def changes(self, start):
        return self.verb("diff", start=start)

    def idle(self):
        self._bench.reclaim()

    def start(self):
        self._bench.open()

    def stop(self):
        self._bench.close()


class Mounted:
    """Whether nodes are held is the kernel's choice."""

    def __init__(self, root, mode, durability, holds_nodes):
        self._root, self._view = root, None
        self._options = {"mode": mode, "durability": durability}
        self.do = OnDirectory(root / "mount")
        (root / "mount").mkdir()
        self.start()

    @contextlib.contextmanager
    def opened(self, path):
        if path is None:
            yield None
            return
        with self.do.opened(self._view.path / path, os.O_APPEND) as fd:
            yield lambda text: os.write(fd, text)

    def tree(self):
        return read_directory(self._view.path)

    def verb(self, name, **options):
        return getattr(self._view, name)(**options)

    def commit(self, side):
        return self._view.commit(ours=side == "ours", theirs=side == "theirs", allow_sensitive=True)

    def begin_review(self):
        return self._view.review.begin()

    def skip_review(self):
        return self._view.review.skip()

    def status(self):
        return self._view.status()

    def changes(self, start):
        return self._view.diff(start=start).changes

    def idle(self):
        """The daemon reclaims by itself."""

    def start(self):
        self._view = cowfs.mount(self._root / "project", self._root / "mount", **self._options)

    def stop(self):
        view, self._view = self._view, None
        if view is not None:
            view.unmount()
            view.close()
