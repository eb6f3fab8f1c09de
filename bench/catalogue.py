"""The benchmarks by name, and which of them a bare run includes."""

from collections.abc import Callable, Iterable

from bench import (
    abort,
    agent,
    commit,
    daemon,
    diff,
    fork,
    large_file,
    mounting,
    no_op,
    outside,
    scale,
    startup,
    strict,
    tools,
)
from bench.measurement import Measurement, Setup
from bench.workloads import WORKLOADS

# Names that share a function are measured by one call of it.
BENCHMARKS: dict[str, Callable[[Setup], Iterable[Measurement]]] = {
    **dict.fromkeys(WORKLOADS, tools.measure),
    "step": agent.measure,
    "edit": agent.measure,
    "exec": no_op.measure,
    "commit": commit.measure,
    "abort": abort.measure,
    "startup": startup.measure,
    "daemon": daemon.measure,
    **dict.fromkeys(scale.DIMENSIONS, scale.measure),
    "outside": outside.measure,
    "mount": mounting.measure,
    "large-file": large_file.measure,
    "strict": strict.measure,
    "fork": fork.measure,
    "diff": diff.measure,
}
_APART = ("mount", "large-file", "strict", "fork", "diff")
_REAL_WORK = ("venv", "pip", "build", "tests")
GROUPS = {
    "warm": tuple(name for name, workload in WORKLOADS.items() if workload.pace == "warm"),
    "tools": tuple(name for name in WORKLOADS if name not in _REAL_WORK),
    "real-work": _REAL_WORK,
    "agent": ("step", "edit", "exec"),
    "scale": tuple(scale.DIMENSIONS),
    "default": tuple(name for name in BENCHMARKS if name not in _APART),
    "apart": _APART,
    "all": tuple(BENCHMARKS),
}


def expand(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for name in names for each in GROUPS.get(name, (name,))))
