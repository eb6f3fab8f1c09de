"""cowfs's code for macOS, on Linux, with `stand_in/` in Darwin's place. This is not macOS."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.compiling import shared_library
from tests.support.unprivileged import CHECKOUT

STAND_IN = Path(__file__).parent / "stand_in"
_NOT_THERE = [
    "--ignore=tests/engine/test_stale_names.py",  # It drives Linux's adapter.
    # A deleted file gets no seal, since macOS cannot tell whether somebody still writes to it.
    "--deselect=tests/engine/test_bit_rot.py::"
    "test_damage_is_reported_by_name_and_never_reaches_the_project[through]",
    # Even a case-sensitive APFS takes two normal forms for one name.
    "--deselect=tests/engine/test_spelling.py::test_a_plain_project_keeps_spellings_apart",
    *("-k", "not other-filesystem"),
]
_EVERY_MODULE = """
import importlib, pkgutil, select, sys, trio, cowfs, cowfs_macos
del select.epoll
for package in (cowfs, cowfs_macos):
    for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if found.name not in sys.argv and not found.name.endswith("__main__"):
            importlib.import_module(found.name)
            print(found.name)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    library = shared_library(tmp_path_factory.mktemp("darwin") / "darwin.so", STAND_IN / "darwin.c")

    def run(*arguments, strict):
        given = {"LD_PRELOAD": str(library), "PYTHONPATH": str(STAND_IN)}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "COWFS"))}
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=CHECKOUT,
            env=inherited | given | {"STAND_IN_STRICT": "1" * strict},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
        return done.stdout

    return run


@pytest.fixture
def passes(python):
    # Like APFS, and unlike ext4, tmpfs gives no inode number out twice.
    def run(*arguments, strict=False, within="/dev/shm"):
        with tempfile.TemporaryDirectory(dir=within) as scratch:
            options = ["-q", "-p", "no:cacheprovider", f"--basetemp={scratch}/tests"]
            print(python("-m", "pytest", *options, *arguments, strict=strict))

    return run


def test_every_module_imports_without_the_names_that_only_linux_has(python):
    of_linux = ["cowfs.disk.libc"]
    imported = python("-c", _EVERY_MODULE, *of_linux, strict=True).split()
    assert {"cowfs.service.daemon", "cowfs_macos.running.seatbelt"} < set(imported)


def test_the_tests_for_macos_pass(passes):
    passes("tests/macos/system", strict=True, within=None)


@pytest.mark.thorough
def test_random_histories_end_as_in_a_plain_directory(passes):
    files = [f"tests/engine/test_{name}.py" for name in ("random_histories", "private_files")]
    passes("--sample", *_NOT_THERE, *files)


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_the_engine_passes_its_own_tests(passes):
    passes(*_NOT_THERE, "tests/disk", "tests/store", "tests/engine")
