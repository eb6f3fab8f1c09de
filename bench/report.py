"""Measurements as a Markdown table or as JSON, with the machine that they came from."""

import json
import os
import platform
import subprocess
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bench.measurement import Measurement, Unit

_HEADINGS = ("benchmark", "contender", "median", "min to max", "reference", "ratio", "target")


def describe_machine(scratch: Path) -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in cpuinfo if line.startswith("model name")]
    filesystems = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", scratch], text=True)
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "kernel": platform.release(),
        "filesystem": filesystems.split()[-1],
        "python": platform.python_version(),
        "load": f"{os.getloadavg()[0]:.2f}",
    }


def as_json(machine: dict[str, str], measurements: Sequence[Measurement]) -> str:
    results = [
        asdict(m) | {"median": m.median, "ratio": m.ratio, "met": m.met} for m in measurements
    ]
    return json.dumps({"machine": machine, "results": results}, indent=2)


def as_table(machine: dict[str, str], measurements: Sequence[Measurement]) -> str:
    rows = [_HEADINGS, *map(_row, measurements)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    return "\n".join([", ".join(f"{key}: {value}" for key, value in machine.items()), "", *lines])


def _row(m: Measurement) -> tuple[str, ...]:
    target = ""
    if m.limit is not None:
        limit = f"{m.limit}x" if m.reference else _amount(m.limit, m.unit)
        target = f"{limit}: {'met' if m.met else 'MISSED'}"
    return (
        m.name,
        m.contender,
        _amount(m.median, m.unit),
        f"{_amount(min(m.samples), m.unit)} to {_amount(max(m.samples), m.unit)}",
        "" if m.reference_median is None else _amount(m.reference_median, m.unit),
        "" if m.ratio is None else f"{m.ratio:.3g}x",
        target,
    )


def _amount(value: float, unit: Unit) -> str:
    return f"{value * 1000:.1f} ms" if unit == "seconds" else f"{value / 1024:.0f} KiB"
