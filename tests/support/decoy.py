"""A directory outside the project that a followed symlink would lead to."""

import os
import shutil
from pathlib import Path

from tests.support.snapshot import Snapshot, snapshot


def make_decoy(original: Path, decoy: Path) -> None:
    """It has the same names, and times so old that any write shows."""
    shutil.copytree(original, decoy, symlinks=True)
    for path in [decoy, *decoy.rglob("*")]:
        os.utime(path, ns=(1, 1), follow_symlinks=False)


def state_of(decoy: Path) -> tuple[Snapshot, dict[Path, int]]:
    """With the ctimes, which tell even of a change that was taken back."""
    return snapshot(decoy), {path: path.lstat().st_ctime_ns for path in [decoy, *decoy.rglob("*")]}
