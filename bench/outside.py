"""How long an edit in the project takes to show in a mount that has cached the old state."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measurement import Measurement, Setup, timed, verify
from bench.sites import mounted

_TARGET = 0.1
_PATIENCE = 10
_POLL = 0.0002


def _overwrite(path: Path) -> None:
    with path.open("r+") as file:
        file.write("two")


def _save(path: Path) -> None:
    path.with_suffix(".tmp").write_text("six")
    path.with_suffix(".tmp").replace(path)


# A file's life, in order.
_EDITS: dict[str, Callable[[Path], object]] = {
    "create": lambda path: path.write_text("one"),
    "overwrite": _overwrite,
    "atomic save": _save,
    "delete": Path.unlink,
}


def measure(setup: Setup) -> Iterator[Measurement]:
    if "through" not in setup.contenders:
        return
    project = setup.scratch / "project"
    project.mkdir()
    samples: dict[str, list[float]] = {name: [] for name in _EDITS}
    with mounted(project, "through") as view:
        for _ in range(3 * setup.runs):
            for name, edit in _EDITS.items():
                time.sleep(0.05)  # Each edit finds the daemon idle, as a person's would.
                cached = _read(view.path / "file")
                edit(project / "file")
                expected = _read(project / "file")
                samples[name].append(timed(_await, view.path / "file", expected))
                verify(cached != expected, f"the {name} changes what the mount shows")
    for name, seconds in samples.items():
        yield Measurement(f"outside {name} shows", "through", "seconds", seconds, limit=_TARGET)


def _await(path: Path, expected: str | None) -> None:
    deadline = time.monotonic() + _PATIENCE
    while _read(path) != expected:
        verify(time.monotonic() < deadline, "the mount follows an outside edit")
        time.sleep(_POLL)


def _read(path: Path) -> str | None:
    try:
        return path.read_text()
    except FileNotFoundError:
        return None
