"""Time and memory of the `cowfs diff` command over changes that are huge, or very many."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cowfs
from bench.contenders import TARGETED
from bench.measurement import Measurement, Setup, verify
from bench.meters import memory
from bench.sites import mounted

_SECONDS = 10
_MEMORY = 300_000_000
_PER_DIRECTORY = 100


@dataclass(frozen=True)
class _Case:
    """`says` is what the output has to contain."""

    name: str
    change: Callable[[Path], object]
    says: str


def measure(setup: Setup) -> Iterator[Measurement]:
    for mode in (mode for mode in TARGETED if mode in setup.contenders):
        project = setup.scratch / mode
        project.mkdir()
        (project / ".gitignore").write_text("node_modules/\n")
        for name in ("edited", "replaced"):
            _sparse(project / name, 5 * setup.large_bytes)
        with mounted(project, mode) as view:
            for case in _cases(setup):
                case.change(view.path)
                yield from _measure(view, case, setup.runs)


def _cases(setup: Setup) -> list[_Case]:
    """Each adds to the changes of those before it."""
    size, line = 5 * setup.large_bytes, setup.large_bytes // 10
    files = setup.size(quick=500, usual=100_000)

    def huge(root: Path) -> None:
        # Holes are honest here: they would take as long to compare as data in the page cache.
        _sparse(root / "new", size)
        _sparse(root / "other", size)
        (root / "other").rename(root / "replaced")
        with (root / "edited").open("r+b") as file:
            file.seek(size // 2)
            file.write(b"edit")
        # In pieces, since a child's peak memory starts from its parent's.
        with (root / "line").open("wb") as file:
            file.writelines([b"x" * (line // 100)] * 100)

    def unignore(root: Path) -> None:
        (root / "node_modules").rename(root / "packages")

    def many(root: Path) -> None:
        for number in range(files):
            directory = root / f"node_modules/package{number // _PER_DIRECTORY}"
            if number % _PER_DIRECTORY == 0:
                directory.mkdir(parents=True)
            (directory / f"{number}.js").write_text(f"export const n = {number};\n" * 10)

    return [
        _Case(
            f"three binaries of {size >> 20:,} MiB and a line of {line >> 20} MiB", huge, "large"
        ),
        _Case(f"{files:,} ignored files", many, f"+{files:,} "),
        _Case(f"{files:,} new files", unignore, "packages/package4/"),
    ]


def _sparse(path: Path, size: int) -> None:
    """Two of these differ only in their last bytes."""
    with path.open("wb") as file:
        file.seek(size - 16)
        file.write(random.randbytes(16))


def _measure(view: cowfs.View, case: _Case, runs: int) -> Iterator[Measurement]:
    status, peaks = view.status(), []
    output = view.project.with_suffix(".out")
    command = [sys.executable, "-m", "cowfs", f"--state-dir={view.project.with_suffix('.state')}"]
    for form in ("diff", "diff --stat"):
        seconds = []
        for _ in range(min(runs, 3)):
            with output.open("wb") as file:
                start = time.perf_counter()
                client = subprocess.Popen(
                    [*command, "-C", str(view.project), *form.split()], stdout=file, stderr=file
                )
                _, code, usage = os.wait4(client.pid, 0)
                seconds.append(time.perf_counter() - start)
            client.returncode = code
            peaks.append(usage.ru_maxrss * 1024.0)
            verify(not code and _holds(output, case.says), f"`{form}` says `{case.says}`")
        yield Measurement(f"{form} of {case.name}", status.mode, "seconds", seconds, limit=_SECONDS)
    # The daemon's peak is that of its whole life, the making of the files included.
    assert status.pid is not None
    for process, peak in (("client", max(peaks)), ("daemon", memory(status.pid, "VmHWM"))):
        name = f"diff of {case.name}: {process}'s peak memory"
        yield Measurement(name, status.mode, "bytes", [peak], limit=_MEMORY)


def _holds(path: Path, text: str) -> bool:
    with path.open() as file:
        return any(text in line for line in file)
