"""Measure cowfs against the plain directory and its peers.

Exits with 1 if a target is missed, and with 2 if something could not be measured.
"""

import argparse
import compileall
import os
import signal
import sys
import tempfile
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import cowfs
import cowfs_linux
from bench.catalogue import BENCHMARKS, GROUPS, expand
from bench.chart import as_svg
from bench.contenders import CONTENDERS, absences
from bench.measurement import BenchError, Scale, Setup
from bench.report import Report, as_json, describe_machine, load, merge
from bench.scratch import mount_image, scratch_directory, subdirectory
from bench.table import as_table

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def parse_arguments() -> argparse.Namespace:
    lists = {"benchmarks": BENCHMARKS, **GROUPS, "contenders": CONTENDERS}
    lines = (f"{key}: {' '.join(names)}" for key, names in lists.items() if key != "all")
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="\n".join(
            textwrap.fill(line, 80, subsequent_indent="  ", break_on_hyphens=False)
            for line in lines
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, sizes = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("names", nargs="*", metavar="NAME", help="benchmarks or groups, as listed below, or all")
    add("--only", metavar="A,B", type=lambda text: text.split(","), help="these contenders")
    add("--runs", type=int, default=5, help="samples; more if short, half as many if long")
    add("--dir", type=Path, help="measure this directory's filesystem")
    add("--image", action="store_true", help="use a fresh ext4 loop image, flushed between samples")
    sizes("--quick", action="store_true", help="small sizes, to try the benchmarks")
    sizes("--large", action="store_true", help="the largest sizes of scale, commit, daemon, mount")
    add("--json", action="store_true", help="print every sample as JSON")
    add("--out", type=Path, metavar="DIR", help="write results.json, .md and .svg there")
    add(
        "--merge",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="include an earlier run's JSON; without a NAME, measure nothing",
    )
    arguments = parser.parse_intermixed_args()
    for kind, given, known in (
        ("benchmark", arguments.names, [*BENCHMARKS, *GROUPS]),
        ("contender", arguments.only or (), CONTENDERS),
    ):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"no {kind} {unknown[0]!r}; choose from {', '.join(known)}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.dir and not arguments.dir.is_dir():
        parser.error(f"{arguments.dir} is not a directory")
    return arguments


def measure(arguments: argparse.Namespace, report: Report) -> None:
    """Adds to the report as it goes, so that a failure does not lose the figures before it."""
    names = expand(arguments.names or ["default"])
    scale: Scale = "quick" if arguments.quick else "large" if arguments.large else "usual"
    parent = (arguments.dir or Path(tempfile.gettempdir())).resolve()
    for package in (cowfs, cowfs_linux):
        compileall.compile_dir(package.__path__[0], quiet=2)  # As an install does.
    # Nothing is deleted before the end, since the disk would be busy with that.
    with scratch_directory(parent) as outer:
        root = mount_image(outer) if arguments.image else outer
        report.machine.update(describe_machine(root), sizes=scale)
        wanted = arguments.only or CONTENDERS
        report.absent.update(absences(wanted, root))
        for name, reason in report.absent.items():
            if arguments.only:
                raise BenchError(f"{name} cannot take part: {reason}")
            print(f"warning: {name} is absent: {reason}", file=sys.stderr)
        present = tuple(name for name in wanted if name not in report.absent)
        setup = Setup(
            root, arguments.runs, scale, names, present, bool(arguments.only), arguments.image
        )
        for benchmark in dict.fromkeys(BENCHMARKS[name] for name in names):
            title = ", ".join(name for name in names if BENCHMARKS[name] is benchmark)
            print(f"measuring {title}", file=sys.stderr)
            start, before = time.monotonic(), len(report.results)
            for result in benchmark(replace(setup, scratch=subdirectory(root, "run"))):
                report.results.append(result)
            if len(report.results) == before:
                print("  none of the chosen contenders takes part", file=sys.stderr)
            print(f"  took {time.monotonic() - start:.0f} s", file=sys.stderr)


def publish(report: Report, arguments: argparse.Namespace) -> None:
    print((as_json if arguments.json else as_table)(report))
    if arguments.out:
        for suffix, form in (("json", as_json), ("md", as_table), ("svg", as_svg)):
            (arguments.out / f"results.{suffix}").write_text(form(report) + "\n")


def interrupt(number: int, frame: object) -> None:
    """Only once, so that nothing cuts the unmounting short."""
    for each in _ENDINGS:
        signal.signal(each, signal.SIG_IGN)
    print("interrupted; unmounting", file=sys.stderr)
    sys.exit(128 + number)


def main() -> int:
    arguments = parse_arguments()
    for number in _ENDINGS:
        signal.signal(number, interrupt)
    # A start-up file would slow every `bash -c :`, and flatter whatever is compared with that.
    for variable in [name for name in os.environ if name.startswith(("COWFS_", "BASH_ENV"))]:
        del os.environ[variable]
    reports = [load(path) for path in arguments.merge]
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    try:
        if arguments.names or not reports:
            reports.append(Report({}, {}, []))
            measure(arguments, reports[-1])
    finally:
        report = merge(reports)
        if report.results:
            publish(report, arguments)
    if not report.results:
        raise BenchError("nothing was measured")
    return int(any(result.met is False for result in report.results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, cowfs.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
