"""The time to mount a new view. It should not depend on the size of the project."""

import time
from collections.abc import Iterator

from bench.contenders import TARGETED, new_project, views
from bench.measurement import Measurement, Setup, verify
from bench.sites import dropping
from bench.sources import make_empty_files

_SMALL = 100
_TARGET = 1.5


def measure(setup: Setup) -> Iterator[Measurement]:
    many = setup.size(quick=1000, usual=200_000, large=1_000_000)
    projects = {count: new_project(setup.scratch, str(count)) for count in (_SMALL, many)}
    last = {count: make_empty_files(project, count)[-1] for count, project in projects.items()}
    for contender, flavour in views(setup).items():
        samples: dict[int, list[float]] = {count: [] for count in projects}
        for run in range(-1, setup.runs):
            for count in reversed(samples) if run % 2 else samples:
                start = time.perf_counter()
                with dropping(flavour.mount(projects[count])) as view:
                    # Work that a mount put off until its first request is timed too.
                    served = (view.path / last[count]).is_file()
                    seconds = time.perf_counter() - start
                verify(served, "the mount shows the project")
                if run >= 0:
                    samples[count].append(seconds)
        yield Measurement(
            f"mount of {many:,} files, against {_SMALL}",
            contender,
            "seconds",
            samples[many],
            samples[_SMALL],
            _TARGET if contender in TARGETED else None,
            against=f"{_SMALL} files",
        )
