"""Runs the workloads of everyday tools, in each filesystem in turn."""

import itertools
import sys
import time
from collections.abc import Iterator

from bench.contenders import FILESYSTEMS, PLAIN, all_opened, fast_twin
from bench.measurement import Measurement, Setup, verify
from bench.scratch import subdirectory
from bench.shell import sh
from bench.sites import Site
from bench.turns import Samples, long_order, order, settle
from bench.workloads import WORKLOADS, Workload

_WARM_UPS = 2


def measure(setup: Setup) -> Iterator[Measurement]:
    chosen = (workload for name, workload in WORKLOADS.items() if name in setup.names)
    # The plain directory always takes part, since it says what the right result is.
    kinds = {n: kind for n, kind in FILESYSTEMS.items() if n in (PLAIN, *setup.contenders)}
    for tree, workloads in itertools.groupby(chosen, lambda workload: workload.tree):
        inputs = subdirectory(setup.scratch, "inputs")
        (template := inputs / "template").mkdir()
        tree(template, inputs, setup)
        with all_opened(kinds, setup.scratch, template) as sites:
            if (template / ".git").exists():
                _refresh_indexes(sites)
            for workload in workloads:
                print(f"  {workload.name}", file=sys.stderr)
                samples = _alternate(workload, sites, setup, INPUTS=str(inputs))
                for row in samples.compared(sites, workload.against, workload.limit):
                    twin = fast_twin(row.contender)
                    if twin and workload.strict_limit:
                        yield samples.measurement(row.contender, twin, workload.strict_limit)
                    else:
                        yield row


def _refresh_indexes(sites: dict[str, Site]) -> None:
    # git re-reads a file that is as young as its index, which would be measured as the tool's cost.
    time.sleep(1.1)
    for site in sites.values():
        sh("git status", site.path)


def _alternate(workload: Workload, sites: dict[str, Site], setup: Setup, **given: str) -> Samples:
    samples = Samples(workload.name, sites.values(), setup)
    rounds = {
        # Warm runs are short and so the noisiest; they are cheap to repeat, too.
        "warm": range(-_WARM_UPS, 2 * setup.runs + 1),
        "usual": range(setup.runs),
        "long": range(setup.long_runs),
    }[workload.pace]
    judged = [PLAIN, workload.against, *(filter(fast_twin, sites) if workload.strict_limit else ())]
    turns = {
        n: order(sites, n) if workload.pace == "warm" else long_order(setup, sites, n, *judged)
        for n in rounds
    }
    if workload.before:
        for number, names in turns.items():
            for name in names:
                sh(workload.before, sites[name].path, RUN=str(number), **given)
    for number, names in turns.items():
        variables = given | {"RUN": str(number)}
        if workload.keep == "always" or (workload.keep == "first" and number == 0):
            for name in names:
                sites[name].keep()
            settle(sites.values(), setup, after_verb=True)
        outputs = {}
        for name in names:
            site = sites[name]
            if workload.cold:
                site.cool()
            with samples.taking(name, site, counted=number >= 0):
                if isinstance(workload.script, str):
                    output = sh(workload.script, site.path, **variables)
                else:
                    output = workload.script(site.path, setup)
            if workload.after:
                output += sh(workload.after, site.path, **variables)
            outputs[name] = sorted(output.splitlines())
        for name, lines in outputs.items():
            same = bool(lines) and lines == outputs[PLAIN]
            verify(same, f"{workload.name} gives the plain directory's result in {name}")
    return samples
