"""The time to mount a new private view. It should not depend on the size of the project."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from bench.contenders import mounted
from bench.measurement import Measurement, Setup, verify

_SMALL = 100
_FILES_PER_DIRECTORY = 20
_TARGET = 1.5


def measure(setup: Setup) -> Iterator[Measurement]:
    samples: dict[int, list[float]] = {_SMALL: [], setup.project_files: []}
    last = {count: _fill(setup.scratch / f"project-{count}", count) for count in samples}
    for run in range(-1, setup.runs):
        for count in reversed(samples) if run % 2 else samples:
            start = time.perf_counter()
            with mounted(setup.scratch / f"project-{count}", "private") as view:
                # Work that a mount put off until its first request is timed too.
                served = (view.path / last[count]).is_file()
                seconds = time.perf_counter() - start
            verify(served, "the mount shows the project")
            if run >= 0:
                samples[count].append(seconds)
    name = f"mount of {setup.project_files:,} files, against {_SMALL}"
    yield Measurement(
        name, "private", "seconds", samples[setup.project_files], samples[_SMALL], _TARGET
    )


def _fill(project: Path, count: int) -> str:
    """Make empty files, and return the relative path of the last."""
    path = ""
    for number in range(count):
        directory, position = divmod(number, _FILES_PER_DIRECTORY)
        path = f"package{directory // 100}/module{directory % 100}/file{position}"
        if position == 0:
            (project / path).parent.mkdir(parents=True)
        os.mknod(project / path)
    return path
