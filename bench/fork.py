"""`view.fork()` of a view that holds installed dependencies, against `cp -a` of the same tree."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measurement import Measurement, Setup, timed, verify
from bench.sites import dropping, mounted
from bench.sources import make_node_modules

_TARGET = 1 / 20


def measure(setup: Setup) -> Iterator[Measurement]:
    if "private" not in setup.contenders:
        return
    files = setup.size(quick=300, usual=50_000)
    project, tree = setup.scratch / "project", setup.scratch / "node_modules"
    project.mkdir()
    make_node_modules(tree, files)
    forks, copies = [], []
    with mounted(project, "private") as view:
        _copy(tree, view.path)
        # Half the runs, since each is long. The copies stay until the end: ext4 is slow to hand
        # out inodes next to freshly deleted ones, which would flatter the fork.
        for run in range(setup.long_runs):
            copies.append(timed(_copy, tree, setup.scratch / f"copy{run}"))
            start = time.perf_counter()
            with dropping(view.fork()) as fork:
                forks.append(time.perf_counter() - start)
                if run == 0:
                    compare: list[str | Path] = [
                        "diff",
                        "-rq",
                        "--no-dereference",
                        tree,
                        fork.path / tree.name,
                    ]
                    verify(subprocess.call(compare) == 0, "the fork holds its source's files")
    name = f"fork of {files:,} new files, against cp -a"
    yield Measurement(name, "private", "seconds", forks, copies, _TARGET, against="cp -a")


def _copy(source: Path, target: Path) -> None:
    subprocess.run(["cp", "-a", source, target], check=True)
