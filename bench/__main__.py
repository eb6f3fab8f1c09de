"""Measure cowfs against a plain directory. Exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from bench import commit, diff, fork, large_file, mounting, outside, report, strict, tools
from bench.measurement import Measurement, Setup

BENCHMARKS: dict[str, Callable[[Setup], Iterable[Measurement]]] = {
    "tools": tools.measure,
    "large-file": large_file.measure,
    "commit": commit.measure,
    "outside": outside.measure,
    "mount": mounting.measure,
    "fork": fork.measure,
    "diff": diff.measure,
    "strict": strict.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    choices = ", ".join(BENCHMARKS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{choices}; default all")
    parser.add_argument("--runs", type=int, default=7, help="samples; thrice as many if short")
    parser.add_argument("--dir", type=Path, help="measure this directory's filesystem")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the benchmarks")
    parser.add_argument("--json", action="store_true", help="print every sample as JSON")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]}; choose from {choices}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.dir and not arguments.dir.is_dir():
        parser.error(f"{arguments.dir} is not a directory")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    parent = (arguments.dir or Path(tempfile.gettempdir())).resolve()
    machine = report.describe_machine(parent)
    measurements: list[Measurement] = []
    for name in arguments.names or BENCHMARKS:
        print(f"measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="cowfs-bench-", dir=parent) as scratch:
            setup = Setup(
                Path(scratch),
                arguments.runs,
                files=1 if arguments.quick else 2000,
                large_bytes=(16 << 20) if arguments.quick else (1 << 30),
                changes=100 if arguments.quick else 5000,
                project_files=1000 if arguments.quick else 200_000,
                forked_files=300 if arguments.quick else 50_000,
            )
            measurements += BENCHMARKS[name](setup)
    print((report.as_json if arguments.json else report.as_table)(machine, measurements))
    return int(any(measurement.met is False for measurement in measurements))


if __name__ == "__main__":
    sys.exit(main())
