"""A realistic source tree that needs no download: Python's own standard library."""

import shutil
import sysconfig
from pathlib import Path

_LEFT_OUT = ("site-packages", "dist-packages", "__pycache__", "lib-dynload", "config-*")


def copy_standard_library(target: Path, *, at_least: int = 2000, tests: bool = True) -> int:
    """Fill `target`, and return the number of files.

    Many distributions ship the library without its tests, so it is repeated until there are enough.
    """
    ignore = shutil.ignore_patterns(*_LEFT_OUT, *(() if tests else ("test",)))
    library = sysconfig.get_path("stdlib")
    destination = target
    while True:
        shutil.copytree(library, destination, ignore=ignore, symlinks=True, dirs_exist_ok=True)
        count = sum(not path.is_dir() for path in target.rglob("*"))
        if count >= at_least:
            return count
        destination = target / f"copy-{count}"
