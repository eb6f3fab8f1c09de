"""What everyday tools are asked to do, and on which trees."""

import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench import projects
from bench.contenders import FUSE_OVERLAYFS, PLAIN
from bench.measurement import Setup
from bench.shell import sh
from bench.sources import copy_standard_library, make_small_files

_MIB = 1 << 20
_PAGE = 4096
_BLOCK = random.Random(0).randbytes(_MIB)
_GREP = "grep -rc --exclude-dir=.git import ."
_UNTAR = 'mkdir unpacked$RUN; tar -xf "$INPUTS/small.tar" -C unpacked$RUN'
_VENV = '"$PYTHON" -m venv venv$RUN'
_IMPORTS = """PYTHONPATH=. "$PYTHON" -S -c '
import argparse, asyncio, dataclasses, decimal, email.message, http.server, json, logging
import pathlib, tarfile, tempfile, typing, unittest, urllib.request, xml.dom.minidom, zipfile
import os
assert os.path.samefile(asyncio.__file__, "asyncio/__init__.py")
print(os.path.relpath(asyncio.__file__))'"""


@dataclass(frozen=True)
class Workload:
    """Only `script` is timed. The lines that it and `after` print must be the plain directory's.

    `tree` fills the template of the project, and a directory of inputs that scripts know as
    $INPUTS. $RUN is the number of the round. `before` prepares each round, ahead of them all.
    `keep` commits before the first round or before each: changing new files is the easy case.
    """

    name: str
    tree: Callable[[Path, Path, Setup], None]
    script: str | Callable[[Path, Setup], bytes]
    limit: float
    against: str = PLAIN
    strict_limit: float | None = None
    before: str = ""
    after: str = ""
    pace: Literal["warm", "usual", "long"] = "usual"
    keep: Literal["never", "first", "always"] = "never"
    cold: bool = False


def _library(template: Path, inputs: Path, setup: Setup) -> None:
    files = setup.size(quick=1, usual=2000)
    copy_standard_library(template, at_least=files, tests=files >= 1000)
    (template / ".gitignore").write_text("__pycache__/\n")
    sh("git init -q; git add -A; git commit -qm sources; git repack -adq --window=0", template)
    sh(f"echo '# edited' >>os.py; touch untracked; {_IMPORTS}", template)


def _data(template: Path, inputs: Path, setup: Setup) -> None:
    (template / "data").write_bytes(random.randbytes(setup.size(quick=2, usual=32) * _MIB))


def _archive(template: Path, inputs: Path, setup: Setup) -> None:
    make_small_files(inputs / "small", setup.size(quick=100, usual=2500))
    sh("tar -cf small.tar -C small .", inputs)


def _branches(template: Path, inputs: Path, setup: Setup) -> None:
    names = make_small_files(template, setup.size(quick=100, usual=2500))
    sh("git init -qb side1; git add -A; git commit -qm one; git checkout -qb side0", template)
    for name in random.Random(0).sample(names, len(names) * 2 // 5):
        with (template / name).open("a") as file:
            file.write("# the other side\n")
    sh("git commit -qam other; git checkout -q side1; git repack -adq", template)


def _read_at_random(root: Path, setup: Setup) -> bytes:
    with (root / "data").open("rb") as file:
        fd = file.fileno()
        pages = os.fstat(fd).st_size // _PAGE
        # A large prime stride scatters the reads, and costs less to compute than a random number.
        offsets = (n * 1_000_003 % pages * _PAGE for n in range(3 * pages))
        return bytes([os.pread(fd, _PAGE, offset)[0] for offset in offsets]).hex().encode()


def _write_in_sequence(root: Path, setup: Setup) -> bytes:
    with (root / "written").open("xb", buffering=0) as file:
        for _ in range(setup.size(quick=4, usual=128)):
            file.write(_BLOCK)
    return b""


# Neighbours with the same tree share their mounts.
WORKLOADS = {
    "git-status": Workload("warm git status", _library, "git status --short", 1.1, pace="warm"),
    "find": Workload(
        "warm find",
        _library,
        r"find . -name .git -prune -o -type f -printf '%s %p\n'",
        1.1,
        pace="warm",
    ),
    "grep": Workload("warm grep -r", _library, _GREP, 1.1, pace="warm"),
    "imports": Workload("warm Python imports", _library, _IMPORTS, 1.1, pace="warm"),
    "first-read": Workload("first grep -r", _library, _GREP, 0.8, FUSE_OVERLAYFS, cold=True),
    "random-reads": Workload("warm 4 KiB random reads", _data, _read_at_random, 1.1, pace="warm"),
    "write": Workload(
        "sequential 1 MiB writes", _data, _write_in_sequence, 1.5, after="cksum written; rm written"
    ),
    "untar": Workload(
        "untar",
        _archive,
        _UNTAR,
        0.9,
        FUSE_OVERLAYFS,
        strict_limit=1.5,
        after=r"find unpacked$RUN -type f -printf '%p %m %T@\n' -exec cksum {} +",
    ),
    "rm": Workload(
        "rm -r",
        _archive,
        "rm -r unpacked$RUN",
        0.9,
        FUSE_OVERLAYFS,
        # Read once, so that the caches are as the untar's verification would have left them.
        before=f"test -d unpacked$RUN || {{ {_UNTAR}; grep -rc '' unpacked$RUN; }}",
        after="test ! -e unpacked$RUN; echo gone",
        keep="first",
    ),
    "checkout": Workload(
        "git checkout",
        _branches,
        "git checkout -q side$((RUN % 2))",
        0.9,
        FUSE_OVERLAYFS,
        after="git status -sb; find . -name .git -prune -o -type f -exec cksum {} +",
        keep="always",
    ),
    "venv": Workload(
        "real work: venv",
        projects.make,
        _VENV,
        1.25,
        after="find venv$RUN; venv$RUN/bin/python -c 'import pip; print(pip.__version__)'",
        pace="long",
    ),
    "pip": Workload(
        "real work: pip install",
        projects.make,
        'venv$RUN/bin/python -m pip install -q --no-index "$INPUTS"/*.whl',
        1.25,
        before=f"test -d venv$RUN || {_VENV}",
        after=r"find venv$RUN/lib -path '*/copied_*' \( -name '*.py' -exec cksum {} + -o -print \)",
        pace="long",
    ),
    "build": Workload(
        "real work: C build",
        projects.make,
        "make -s -j2 -C program$RUN",
        1.25,
        before="cp -r program program$RUN",
        after="program$RUN/program; ls program$RUN",
        pace="long",
    ),
    "tests": Workload(
        "real work: tests",
        projects.make,
        'cd suite$RUN; "$PYTHON" -m unittest 2>log',
        1.25,
        before="cp -r suite suite$RUN",
        after="grep -o '^Ran [1-9][0-9]* tests' suite$RUN/log; find suite$RUN",
        pace="long",
    ),
}
