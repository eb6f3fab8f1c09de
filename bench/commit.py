"""A through commit, and any checkpoint. Neither should depend on the number of changes."""

from collections.abc import Callable, Iterator

from bench.contenders import TARGETED, all_opened, views
from bench.measurement import Measurement, Setup, timed, verify
from bench.sites import ViewSite
from bench.sources import make_empty_files
from bench.turns import long_order, settle

_TARGET = 2
_SHORT_PER_LONG = 3


def measure(setup: Setup) -> Iterator[Measurement]:
    many = setup.size(quick=100, usual=2000, large=100_000)
    template = setup.scratch / "template"
    paths = make_empty_files(template, many)
    with all_opened(views(setup), setup.scratch, template) as sites:
        through = {name: site for name, site in sites.items() if site.flavour.mode == "through"}
        yield from _measure("commit", _commit, through, paths, setup)
        yield from _measure("checkpoint", _checkpoint, sites, paths, setup)


def _measure(
    verb: str,
    sample: Callable[[ViewSite, list[str], str], float],
    sites: dict[str, ViewSite],
    paths: list[str],
    setup: Setup,
) -> Iterator[Measurement]:
    seconds: dict[str, dict[int, list[float]]] = {name: {1: [], len(paths): []} for name in sites}
    for number in range(setup.long_runs):
        for name in long_order(setup, sites, number):
            for turn, count in enumerate([1] * _SHORT_PER_LONG + [len(paths)]):
                settle(sites.values(), setup)
                text = f"{verb} {number}.{turn}"
                for path in paths[:count]:
                    (sites[name].path / path).write_text(text)
                seconds[name][count].append(sample(sites[name], paths[:count], text))
    for name, by_count in seconds.items():
        yield Measurement(f"{verb} of 1 changed file", name, "seconds", by_count[1])
        yield Measurement(
            f"{verb} of {len(paths):,} changed files",
            name,
            "seconds",
            by_count[len(paths)],
            by_count[1],
            _TARGET if name in TARGETED else None,
            against="1 changed file",
        )


def _commit(site: ViewSite, paths: list[str], text: str) -> float:
    seconds = timed(site.view.commit)
    site.view.abort()
    kept = all((site.project / path).read_text() == text for path in paths)
    verify(kept, "committed changes outlast an abort")
    return seconds


def _checkpoint(site: ViewSite, paths: list[str], text: str) -> float:
    seconds = timed(site.view.checkpoint)
    ends = [site.path / paths[0], site.path / paths[-1]]
    for path in ends:
        path.write_text("later")
    site.view.abort(to=site.view.checkpoints()[-1])
    verify(all(path.read_text() == text for path in ends), "an abort returns to the checkpoint")
    # Whichever leaves nothing pending for less.
    if site.flavour.mode == "through":
        site.view.commit()
    else:
        site.view.abort(everything=True)
    return seconds
