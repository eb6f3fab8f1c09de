"""The directory that a run works in, and its removal however the run ends."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.measurement import BenchError
from bench.shell import run


@contextmanager
def scratch_directory(parent: Path) -> Iterator[Path]:
    root = subdirectory(parent, "cowfs-bench")
    try:
        yield root
    finally:
        # An interruption can fall between a mount and the promise to unmount it.
        for mountpoint in reversed(mounts_under(root)):
            detach(mountpoint)
        if left := mounts_under(root):
            raise BenchError(f"{left[0]} is still mounted, so {root} was not removed")
        run("rm", "-rf", root)


def mount_image(root: Path) -> Path:
    """A fresh ext4 filesystem on a sparse file, which is unmounted with the scratch directory."""
    if os.geteuid():
        raise BenchError("only root can mount a loop image")
    image, mountpoint = root / "image", root / "filesystem"
    mountpoint.mkdir()
    run("mkfs.ext4", "-q", "-E", "lazy_itable_init,lazy_journal_init", image, "64G")
    # Or the kernel would write out the inode tables in the background.
    run("mount", "-o", "loop,noinit_itable", image, mountpoint)
    return mountpoint


def subdirectory(parent: Path, name: str) -> Path:
    """A new directory, whose own subdirectories ext4 places far from one another.

    Without a journal, ext4 is several times slower to make files next to freshly deleted ones, so
    one contender's deletions would be charged to its neighbour, and one run's to the next.
    """
    directory = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
    # Other filesystems have neither the attribute nor the need.
    subprocess.run(["sh", "-c", 'chattr +T "$0"', directory], stderr=subprocess.DEVNULL)
    return directory


def mounts_under(root: Path) -> list[Path]:
    """Oldest first."""
    fields = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    names = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), f) for f in fields)
    return [path for name in names if (path := Path(os.fsdecode(name))).is_relative_to(root)]


def detach(mountpoint: Path) -> None:
    """Unmount, even if it is in use. A FUSE server ends when its last user has gone."""
    command = ["umount", "-cl"] if os.geteuid() == 0 else ["fusermount3", "-uz"]
    subprocess.run([*command, mountpoint], stderr=subprocess.DEVNULL)
