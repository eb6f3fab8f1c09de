"""Taking back a new directory, against `rm -r` of it."""

import os
from collections.abc import Iterator

from bench.checkpointers import ShadowGit, ViewApi, checkpointers
from bench.contenders import FILESYSTEMS, PLAIN, all_opened
from bench.measurement import Measurement, Setup, verify
from bench.shell import run
from bench.sources import make_empty_files
from bench.turns import Samples, long_order

_TARGET = 1 / 5


def measure(setup: Setup) -> Iterator[Measurement]:
    count = setup.size(quick=200, usual=50_000)
    kinds = {n: kind for n, kind in FILESYSTEMS.items() if n in (PLAIN, *setup.contenders)}
    with all_opened({**kinds, **checkpointers(setup)}, setup.scratch) as sites:
        samples = Samples(f"abort of {count:,} new files, or rm -r", sites.values(), setup)
        for number in range(-1, max(1, setup.runs // 2)):
            names = long_order(setup, sites, max(0, number), PLAIN)
            for name in names:
                # Empty files are the quickest to make, and the best case for `rm -r`.
                make_empty_files(sites[name].path / "new", count if number >= 0 else 1)
            for name in names:
                site = sites[name]
                with samples.taking(name, site, counted=number >= 0):
                    if isinstance(site, ShadowGit | ViewApi):
                        site.abort()
                    else:
                        run("rm", "-r", site.path / "new")
                left = os.listdir(site.path) + os.listdir(site.project)
                verify(not left, f"the directory is gone from {name}")
        yield from samples.compared(sites, PLAIN, _TARGET)
