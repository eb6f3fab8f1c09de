"""Fixtures for every test that runs cowfs. docs/testing.md describes them."""

import compileall
import errno
import gc
import os
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pytest

pytest.register_assert_rewrite("tests.support", "tests.model")

from cowfs.service import launch  # noqa: E402
from tests.support import forking, ways  # noqa: E402
from tests.support.cli import Cli  # noqa: E402
from tests.support.containers import image, podman, workspace_podman  # noqa: E402, F401
from tests.support.layouts import crowded  # noqa: E402
from tests.support.modes import MODES  # noqa: E402
from tests.support.unprivileged import CHECKOUT  # noqa: E402
from tests.support.view import View  # noqa: E402
from tests.support.workspace import SETTING_PREFIXES, Workspace  # noqa: E402

_WATCHDOG_GRACE = 15
# Combinations that add little to those that always run.
_LONG_ONLY = [
    {"mode": "through", "terms": "strict"},
    {"mode": "private", "terms": "fast"},
    {"mode": "private", "terms": "grouped"},
    {"place": "plain", "age": "new"},
    {"place": "private", "age": "new"},
    {"place": "published", "age": "new", "file": "large"},
    {"place": "through", "age": "new", "layout": crowded},
    {"place": "published", "age": "new", "layout": crowded},
    {"barrier": "deletions from layers"},  # Only rare cuts miss this one.
    {"any_bench": "other-filesystem", "code": errno.EIO},
    {"any_bench": "same-filesystem", "code": errno.ENOSPC, "lasting": True},
]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--long", action="store_true", help="run every combination of parameters")
    parser.addoption("--sample", action="store_true", help="run a quarter of the costly cases")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "root: only root can set this up")
    config.addinivalue_line("markers", "unprivileged: has a meaning only for an ordinary user")
    config.addinivalue_line("markers", "long: runs only with --long")
    config.addinivalue_line("markers", "thorough: --sample leaves it out")
    config.addinivalue_line("markers", "sampled: --sample runs a quarter, though it is unmounted")
    config.addinivalue_line("markers", "unsampled: --sample runs every case")
    config.addinivalue_line("markers", "afresh: commands and daemons start their own interpreters")
    config.addinivalue_line("markers", "modes(*names): run in these modes instead of all")
    # A shell's `&` and `nohup` leave these ignored, and so would every command that a test signals.
    # A handler, unlike that, is not inherited.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    # Under PYTHONDONTWRITEBYTECODE, each of some thousands of commands would compile cowfs anew.
    if not hasattr(config, "workerinput"):
        for sources in ("cowfs", "platform"):
            compileall.compile_dir(CHECKOUT / sources, quiet=2)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "mode" in metafunc.fixturenames and not any(
        "mode" in marker.args[0] for marker in metafunc.definition.iter_markers("parametrize")
    ):
        marker = metafunc.definition.get_closest_marker("modes")
        metafunc.parametrize("mode", marker.args if marker else MODES)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Root reaches the `unprivileged` tests through tests/mount/test_ordinary_user.py."""
    other_user = "unprivileged" if os.geteuid() == 0 else "root"

    def is_left_out(item: pytest.Item) -> bool:
        parameters = item.callspec.params.items() if hasattr(item, "callspec") else ()
        repeats = any(all(pair in parameters for pair in each.items()) for each in _LONG_ONLY)
        is_long = repeats or item.get_closest_marker("long") is not None
        return bool(item.get_closest_marker(other_user)) or (is_long and not config.option.long)

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]
    kept = ways.chosen(items)
    config.hook.pytest_deselected(items=list(set(items).difference(kept)))
    items[:] = kept
    if config.option.sample:
        spared = set(_beyond_the_sample(items))
        config.hook.pytest_deselected(items=[item for item in items if item in spared])
        items[:] = [item for item in items if item not in spared]
    # These share a costly tree, and are long: at the end they would leave the other workers idle.
    items.sort(key=lambda item: "library_template" not in item.fixturenames)


def pytest_collection_finish() -> None:
    gc.freeze()  # Or each full collection walks all the tests and their modules.


def _beyond_the_sample(items: list[pytest.Item]) -> Iterator[pytest.Item]:
    """A costly test keeps one case in four, and starts one later than its neighbour."""
    tests = defaultdict(list)
    for item in items:
        is_costly = {"workspace", "tree"} & {*item.fixturenames} or item.get_closest_marker(
            "sampled"
        )
        if item.get_closest_marker("thorough"):
            yield item
        elif is_costly and not item.get_closest_marker("unsampled"):
            if hasattr(item, "callspec") and item.callspec.params.get("place") == "plain":
                yield item  # It tests only the test.
            else:
                tests[item.nodeid.partition("[")[0]].append(item)
    for turn, cases in enumerate(tests.values()):
        # Plainly every fourth would keep a single value of a parameter that has two or four.
        for index, case in enumerate(cases):
            if (index + index // 4) % 4 != turn % min(4, len(cases)):
                yield case


@pytest.fixture(scope="session")
def watchdog_input(tmp_path_factory: pytest.TempPathFactory) -> Iterator[IO[bytes]]:
    with subprocess.Popen(
        [sys.executable, "-m", "tests.support.watchdog", tmp_path_factory.getbasetemp()],
        cwd=Path(__file__).parent.parent,
        stdin=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,  # It has to outlive a Ctrl-C.
    ) as process:
        assert process.stdin
        yield process.stdin


@pytest.fixture(autouse=True)
def watchdog(request: pytest.FixtureRequest, watchdog_input: IO[bytes]) -> None:
    """Free this test from a hung mount shortly after its timeout."""
    marker = request.node.get_closest_marker("timeout")
    timeout = float(marker.args[0] if marker else request.config.getini("timeout"))
    watchdog_input.write(f"{timeout and timeout + _WATCHDOG_GRACE}\n".encode())


@pytest.fixture(autouse=True)
def forks(request: pytest.FixtureRequest) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        if request.config.option.long or request.node.get_closest_marker("afresh"):
            patch.setattr(Cli, "forks", False)
        else:
            patch.setattr(launch, "_spawn", forking.instead_of(launch._spawn))
        yield


@pytest.fixture
def workspace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Workspace]:
    """An empty project. This process gets the workspace's settings too, for the Python API."""
    workspace = Workspace(tmp_path)

    def adopt_settings() -> None:
        for name in [name for name in os.environ if name.startswith(SETTING_PREFIXES)]:
            monkeypatch.delenv(name)
        for name, value in workspace.settings.items():
            monkeypatch.setenv(name, value)

    adopt_settings()
    yield workspace
    monkeypatch.undo()  # Leaves any mount that the test made its working directory.
    adopt_settings()
    workspace.close()


@pytest.fixture
def state_dir(workspace: Workspace) -> Path:
    """Where COWFS_STATE_DIR points. It does not exist until cowfs makes it."""
    return workspace.state_dir


@pytest.fixture
def project(workspace: Workspace) -> Path:
    """A small project: README.md, src/app.py and src/lib.py."""
    (workspace.project / "src").mkdir()
    (workspace.project / "README.md").write_text("readme\n")
    (workspace.project / "src/app.py").write_text("app\n")
    (workspace.project / "src/lib.py").write_text("lib\n")
    return workspace.project


@pytest.fixture
def cowfs(workspace: Workspace) -> Cli:
    """Runs the command in the project's directory."""
    return workspace.cowfs


@pytest.fixture
def view(workspace: Workspace, project: Path, mode: str) -> View:
    """The project, mounted, once in each mode."""
    workspace.mode = mode
    return workspace.mount()
