"""Measurements with the machine that they came from, and their form as JSON."""

import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import cowfs
from bench.contenders import PLAIN
from bench.measurement import BenchError, Measurement
from bench.shell import run

_PROGRAMS = {"git": "git", "fuse-overlayfs": "fuse-overlayfs", "bubblewrap": "bwrap", "cc": "cc"}


@dataclass(frozen=True)
class Report:
    """`absent` says why each contender that could not take part did not."""

    machine: dict[str, str]
    absent: dict[str, str]
    results: list[Measurement]

    def by_name(self) -> dict[str, list[Measurement]]:
        groups: dict[str, list[Measurement]] = {}
        for result in self.results:
            groups.setdefault(result.name, []).append(result)
        return groups

    def ratio_to_plain(self, result: Measurement) -> float | None:
        plain = [m for m in self.results if (m.name, m.contender) == (result.name, PLAIN)]
        return result.median / plain[0].median if plain else None


def describe_machine(scratch: Path) -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in cpuinfo if line.startswith("model name")]
    mounts = run("findmnt", "-no", "FSTYPE,SOURCE,OPTIONS", "-T", scratch).decode()
    kind, source, *_, options = mounts.splitlines()[-1].split()
    # Without a journal, `discard` makes each deletion wait for the disk.
    traits = {
        "loop image": source.startswith("/dev/loop"),
        "discard": "discard" in options.split(","),
    }
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "kernel": platform.release(),
        "filesystem": " ".join([kind, *(f"({name})" for name, has in traits.items() if has)]),
        "python": platform.python_version(),
        "cowfs": cowfs.__version__,
        **{name: _version(program) for name, program in _PROGRAMS.items()},
        "load": f"{os.getloadavg()[0]:.2f}",
    }


def _version(program: str) -> str:
    if not shutil.which(program):
        return "absent"
    said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    # fuse-overlayfs also names the versions of what it uses, and those first.
    found = re.search(r"\d+(\.\d+)+", said[max(0, said.find(program)) :])
    return found[0] if found else "unknown"


def as_json(report: Report) -> str:
    results = [
        asdict(m)
        | {"median": m.median, "spread": m.spread, "ratio": m.ratio, "met": m.met}
        | {"ratio_to_plain": report.ratio_to_plain(m)}
        for m in report.results
    ]
    whole = {"machine": report.machine, "absent": report.absent, "results": results}
    return json.dumps(whole, indent=2)


def load(path: Path) -> Report:
    stored = [field.name for field in fields(Measurement)]
    try:
        whole = json.loads(path.read_bytes())
        results = [Measurement(**{key: row[key] for key in stored}) for row in whole["results"]]
        return Report(dict(whole["machine"]), dict(whole["absent"]), results)
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise BenchError(f"{path} does not hold a run's results: {error!r}") from None


def merge(reports: Sequence[Report]) -> Report:
    """A later run of a workload replaces all of an earlier one: only turns compare fairly.

    Where the machines' descriptions differ, every value is shown.
    """
    groups = {name: group for report in reports for name, group in report.by_name().items()}
    return Report(
        _unite(report.machine for report in reports),
        _unite(report.absent for report in reports),
        [result for group in groups.values() for result in group],
    )


def _unite(descriptions: Iterable[dict[str, str]]) -> dict[str, str]:
    values: dict[str, dict[str, None]] = {}
    for description in descriptions:
        for key, value in description.items():
            values.setdefault(key, {}).update(dict.fromkeys(value.split(" / ")))
    return {key: " / ".join(distinct) for key, distinct in values.items()}
