"""The cost of each operation with ten times the files, pending changes or checkpoints."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from bench.contenders import TARGETED, new_project, opened, views
from bench.measurement import Measurement, Setup, timed, verify
from bench.shell import run
from bench.sites import ViewSite
from bench.sources import make_empty_files
from bench.turns import order, settle

_TARGET = 1.5
_EDITED = 10


@dataclass(frozen=True)
class _Dimension:
    """`grow` brings a mounted view to a size. If `in_project`, the size is the project's."""

    noun: str
    grow: Callable[[ViewSite, int], None]
    quick: int
    usual: int
    large: int
    in_project: bool = False


def _see_files(site: ViewSite, count: int) -> None:
    """A daemon knows nothing of files that nobody has looked at."""
    sizes = run("find", site.path, "-type", "f", "-printf", r"%s\n")
    verify(sizes.count(b"\n") == count, "the mount shows every file")


def _make_changes(site: ViewSite, count: int) -> None:
    make_empty_files(site.path / "pending", count)
    verify(site.view.status().pending_changes >= count, "every new file is a pending change")


def _make_checkpoints(site: ViewSite, count: int) -> None:
    for number in range(count):
        (site.path / "counter").write_text(str(number))
        site.view.checkpoint()
    verify(len(site.view.checkpoints()) >= count, "every checkpoint is kept")


DIMENSIONS = {
    "scale-files": _Dimension("files", _see_files, 1000, 10_000, 1_000_000, in_project=True),
    "scale-changes": _Dimension("pending changes", _make_changes, 100, 2000, 200_000),
    "scale-checkpoints": _Dimension("checkpoints", _make_checkpoints, 20, 300, 10_000),
}


def measure(setup: Setup) -> Iterator[Measurement]:
    for name, dimension in DIMENSIONS.items():
        if name in setup.names and views(setup):
            yield from _measure(dimension, setup)


def _measure(dimension: _Dimension, setup: Setup) -> Iterator[Measurement]:
    many = setup.size(quick=dimension.quick, usual=dimension.usual, large=dimension.large)
    few = many // 10
    projects = {size: new_project(setup.scratch, str(size)) for size in (few, many)}
    paths = {
        size: make_empty_files(project, size if dimension.in_project else 100)
        for size, project in projects.items()
    }
    for name, flavour in views(setup).items():
        seconds = defaultdict[str, dict[int, list[float]]](lambda: {few: [], many: []})
        with ExitStack() as stack:
            sites = {size: stack.enter_context(opened(flavour, p)) for size, p in projects.items()}
            for size, site in sites.items():
                dimension.grow(site, size)
            # The first round turns the growth into the past, which is sealed in the background.
            for number in range(-1, 2 * setup.runs + 1):
                for size in order(sites, number):
                    settle(sites.values(), setup)
                    edited = paths[size][number % _EDITED :: len(paths[size]) // _EDITED]
                    for operation, time in _step(sites[size], edited).items():
                        if number >= 0:
                            seconds[operation][size].append(time)
                if number < 0:
                    settle(sites.values(), setup, after_verb=True)
            for site in sites.values():
                site.drop()  # The next contender gets the same projects.
        for operation, by_size in seconds.items():
            yield Measurement(
                f"with {many:,} {dimension.noun}: {operation}",
                name,
                "seconds",
                by_size[many],
                by_size[few],
                _TARGET if name in TARGETED else None,
                against=f"{few:,} {dimension.noun}",
            )


def _step(site: ViewSite, paths: list[str]) -> dict[str, float]:
    """Times a review's operations, and leaves the view with the changes that it had."""
    view, changed = site.view, list[str]()
    seconds = {
        "begin": timed(view.review.begin, "task"),
        f"edit {_EDITED} files": timed(lambda: [(site.path / p).write_text("x") for p in paths]),
        "diff": timed(lambda: changed.extend(c.path for c in view.diff(review=True).changes)),
        "abort": timed(view.abort),
    }
    verify(sorted(changed) == sorted(paths), "the review's diff lists the edited files")
    verify(not any((site.path / path).read_text() for path in paths), "abort takes the edits back")
    return seconds
