"""Runs each test on a plain directory, which tests the test, and on the mount in every mode.

A test gets its tree twice: `old` was there before the mount, `new` was made through it. On the
mount, each test ends with an abort that has to be exact, which also readies the mount for the next.
The place `published` is a private view in which the test ends with a commit instead.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import cowfs
from tests.support import layouts, ways
from tests.support.modes import MODES
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.syscalls import umask
from tests.support.workspace import Workspace

Layout = Callable[[Path], None]
PUBLISHED = "published"
EMPTY = "chmod -R u+rwx .; find . -mindepth 1 -delete"


class SharedMount:
    """A mounted project that holds one layout, under `old`."""

    def __init__(self, workspace: Workspace, layout: Layout) -> None:
        self.workspace = workspace
        self.layout = layout
        grow_old(workspace.project, layout)
        self.baseline = snapshot(workspace.project)
        self.view = workspace.mount()
        self.clean = True

    def rewind(self) -> None:
        self._look()
        with self._handle() as handle:
            handle.abort()
        self.view.assert_shows(self.baseline)
        self.clean = True

    def publish(self) -> None:
        shown = self._look()
        with self._handle() as handle:
            handle.commit(allow_sensitive=True)
            self.view.assert_shows(shown)
            assert handle.diff().changes == []
            # The next test's tree arrives as an outside edit, which a private view follows.
            self.workspace.sh(self.view.project, EMPTY)
            grow_old(self.view.project, self.layout)
            handle.status() if ways.MOUNTS else handle.update()
            if not ways.MOUNTS:
                self.view.assert_shows(snapshot(self.view.project))
                # A copy cannot see reads, and would take a write that undoes this edit for an old
                # buffer's. So the files arrive once more, as new ones.
                self.workspace.sh(self.view.project, EMPTY)
                handle.update()
                grow_old(self.view.project, self.layout)
                handle.update()
        self.baseline = snapshot(self.view.project)
        # Unless the view reads the new files, the next test's writes come from stale reads.
        self.view.assert_shows(self.baseline)
        self.clean = True

    def _look(self) -> Snapshot:
        """What the mount shows. This also fills the kernel's caches with all that may go stale."""
        project, mounted = snapshot(self.view.project), snapshot(self.view.path)
        if self.view.mode == "through":
            assert_same(project, mounted, links=False)
        else:
            assert_same(self.baseline, project)
        return mounted

    @contextmanager
    def _handle(self) -> Iterator[cowfs.View]:
        """The Python API spares several hundred tests the start of a process."""
        with cowfs.open(self.view.path, state_dir=self.workspace.state_dir) as handle:
            yield handle
            assert not handle.warnings, "the daemon had to be restarted"


def grow_old(root: Path, layout: Layout) -> None:
    (root / "old").mkdir()
    layout(root / "old")
    layouts.backdate(root)


@pytest.fixture(scope="module")
def shared_mount(
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Callable[[str, Layout], SharedMount]]:
    """One mount for each mode and layout. A test that spoils it does not fail the next."""
    mounts: dict[tuple[str, Layout], SharedMount] = {}

    def get(mode: str, layout: Layout) -> SharedMount:
        if (mode, layout) not in mounts or not mounts[mode, layout].clean:
            workspace = Workspace(tmp_path_factory.mktemp("shared"), mode)
            cleanup.callback(workspace.close)
            mounts[mode, layout] = SharedMount(workspace, layout)
        return mounts[mode, layout]

    with ExitStack() as cleanup:
        yield get


@pytest.fixture(params=["plain", *MODES, PUBLISHED])
def place(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(params=["old", "new"])
def age(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def layout() -> Layout:
    """What `tree` holds. A module or test overrides it."""
    return layouts.assorted


@pytest.fixture
def tree(
    place: str,
    age: str,
    layout: Layout,
    tmp_path: Path,
    shared_mount: Callable[[str, Layout], SharedMount],
) -> Iterator[Path]:
    """A directory that holds the layout."""
    with umask(0o022):
        if place == "plain":
            mount, root = None, tmp_path
            if age == "old":
                grow_old(root, layout)
        else:
            mount = shared_mount("private" if place == PUBLISHED else place, layout)
            mount.clean, root = False, mount.view.path
        if age == "new":
            (root / age).mkdir()
            layout(root / age)
        yield root / age
        if mount:
            mount.publish() if place == PUBLISHED else mount.rewind()


@pytest.fixture(params=["small", "large"])
def file(request: pytest.FixtureRequest, tree: Path) -> Path:
    """A file that cowfs saves whole, and one that it saves by ranges."""
    return tree / str(request.param)


@pytest.fixture
def content(file: Path) -> bytes:
    """What `file` starts with."""
    return layouts.SMALL if file.name == "small" else layouts.LARGE
