"""Everyday tools on a git repository, timed in each contender in turn."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.contenders import CONTENDERS, REFERENCE, Site
from bench.measurement import Measurement, Setup, verify
from bench.sources import copy_standard_library

_WARM_UPS = 2
_GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_GREP = "grep -rc --exclude-dir=.git import ."
_UNTAR = 'mkdir unpacked; tar -xf "$ARCHIVE" -C unpacked'


@dataclass(frozen=True)
class Workload:
    """Shell scripts, of which only `script` is timed.

    The lines that `script` and `after` print must be the plain directory's, in any order.
    """

    name: str
    script: str
    before: str = ""
    after: str = ""
    warm: bool = False
    cold: bool = False
    limit: float | None = None


WORKLOADS = [
    Workload("warm git status", "git status --short", warm=True, limit=1.2),
    Workload(
        "warm find",
        r"find . -name .git -prune -o -type f -printf '%s %p\n'",
        warm=True,
        limit=1.2,
    ),
    Workload("warm grep -r", _GREP, warm=True, limit=1.2),
    Workload("first grep -r", _GREP, cold=True),
    Workload("untar", _UNTAR, after="find unpacked -type f -exec cksum {} +; rm -r unpacked"),
    Workload("rm -r", "rm -r unpacked", before=_UNTAR, after="ls -A"),
]


def measure(setup: Setup) -> Iterator[Measurement]:
    archive = setup.scratch / "sources.tar"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env = inherited | _GIT_SETTINGS | {"ARCHIVE": str(archive)}
    _make_projects(setup, env)
    with ExitStack() as stack:
        sites = {
            name: stack.enter_context(contender(setup.scratch / name))
            for name, contender in CONTENDERS.items()
        }
        for workload in WORKLOADS:
            samples = _alternate(workload, sites, setup.runs, env)
            reference = samples.pop(REFERENCE)
            for name, seconds in samples.items():
                yield Measurement(
                    workload.name, name, "seconds", seconds, reference, workload.limit
                )


def _make_projects(setup: Setup, env: dict[str, str]) -> None:
    template = setup.scratch / "template"
    copy_standard_library(template, at_least=setup.files, tests=setup.files >= 1000)
    _run(
        'tar -cf "$ARCHIVE" .; git init -q; git add -A\n'
        "git -c user.name=bench -c user.email=bench@example.org -c gc.auto=0 commit -qm sources\n"
        "git gc -q; echo '# edited' >>os.py; touch untracked",
        template,
        env,
    )
    for name in CONTENDERS:
        _run(f"cp -a template {name}", setup.scratch, env)
    # git re-reads a file that is as young as its index, which would be measured as the tool's cost.
    time.sleep(1.1)
    for name in CONTENDERS:
        _run("git status", setup.scratch / name, env)


def _alternate(
    workload: Workload, sites: dict[str, Site], runs: int, env: dict[str, str]
) -> dict[str, list[float]]:
    """Take turns, and change who goes first, so that drift in the machine favours nobody."""
    samples: dict[str, list[float]] = {name: [] for name in sites}
    # Warm runs are short and so the noisiest; they are cheap to repeat, too.
    rounds = range(-_WARM_UPS, 3 * runs) if workload.warm else range(runs)
    for number in rounds:
        outputs = {}
        for name in reversed(sites) if number % 2 else sites:
            seconds, outputs[name] = _sample(workload, sites[name], env)
            if number >= 0:
                samples[name].append(seconds)
        for name, lines in outputs.items():
            same = bool(lines) and lines == outputs[REFERENCE]
            verify(same, f"{workload.name} gives the plain directory's result in {name}")
    return samples


def _sample(workload: Workload, site: Site, env: dict[str, str]) -> tuple[float, list[bytes]]:
    if workload.before:
        _run(workload.before, site.path, env)
        site.keep()  # Deleting what is new since the last commit would be the easy case.
    if workload.cold:
        site.cool()
    start = time.perf_counter()
    output = _run(workload.script, site.path, env)
    seconds = time.perf_counter() - start
    if workload.after:
        output += _run(workload.after, site.path, env)
        site.keep()
    return seconds, sorted(output.splitlines())


def _run(script: str, directory: Path, env: dict[str, str]) -> bytes:
    return subprocess.check_output(["sh", "-ec", script], cwd=directory, env=env)
