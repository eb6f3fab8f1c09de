"""The time of a commit through the Python API. It should not depend on the number of changes."""

from collections.abc import Iterator

from bench.measurement import Measurement, Setup, timed, verify
from bench.sites import mounted


def measure(setup: Setup) -> Iterator[Measurement]:
    changes = setup.size(quick=100, usual=5000)
    project = setup.scratch / "project"
    project.mkdir()
    names = [f"file{number}" for number in range(changes)]
    for name in names:
        (project / name).write_text("original")
    samples: dict[int, list[float]] = {1: [], changes: []}
    with mounted(project, "through") as view:
        for run in range(setup.runs):
            for count, seconds in samples.items():
                text = f"run {run} of {count}"
                for name in names[:count]:
                    (view.path / name).write_text(text)
                seconds.append(timed(view.commit))
                view.abort()
                kept = all((project / name).read_text() == text for name in names[:count])
                verify(kept, "committed changes outlast an abort")
    for count, seconds in samples.items():
        name = f"commit of {count} changed file{'s' * (count > 1)}"
        yield Measurement(name, "through", "seconds", seconds)
