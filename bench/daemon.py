"""A daemon's memory, when idle and for each file that it has seen, and its CPU time when idle."""

import time
from collections.abc import Iterator

from bench.contenders import TARGETED, all_opened, views
from bench.measurement import Measurement, Setup, Unit, verify
from bench.meters import cpu_seconds, memory
from bench.shell import run
from bench.sources import make_empty_files

_IDLE_BYTES = 60_000_000
_BYTES_PER_FILE = 400


def measure(setup: Setup) -> Iterator[Measurement]:
    count = setup.size(quick=500, usual=20_000, large=200_000)
    template = setup.scratch / "template"
    make_empty_files(template, count)
    with all_opened(views(setup), setup.scratch, template) as sites:
        pids = {name: site.pid for name, site in sites.items() if site.pid}
        # Not `settle`: a daemon that never rests is a finding here, and no reason to wait.
        time.sleep(2)
        idle = {name: memory(pid) for name, pid in pids.items()}
        for name, site in sites.items():
            sizes = run("find", site.path, "-type", "f", "-printf", r"%s\n").split()
            verify(sizes == [b"0"] * count, f"find sees every file in {name}")
        time.sleep(0.1)
        growth = {name: memory(pid) - idle[name] for name, pid in pids.items()}
        busy: dict[str, list[float]] = {name: [] for name in pids}
        for _ in range(setup.long_runs):
            before = {name: cpu_seconds(pid) for name, pid in pids.items()}
            time.sleep(1)
            for name, pid in pids.items():
                busy[name].append(cpu_seconds(pid) - before[name])
    for name in pids:
        rows: list[tuple[str, Unit, list[float], float]] = [
            ("daemon memory, idle", "bytes", [idle[name]], _IDLE_BYTES),
            (
                f"daemon memory per file of {count:,}",
                "bytes",
                [growth[name] / count],
                _BYTES_PER_FILE,
            ),
            ("daemon CPU in an idle second", "seconds", busy[name], 0),
        ]
        for title, unit, samples, limit in rows:
            yield Measurement(title, name, unit, samples, limit=limit if name in TARGETED else None)
