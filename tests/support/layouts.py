"""Trees for tests to start from. Each function fills an existing directory."""

import os
import random
import stat
from pathlib import Path

KIB, MIB = 1 << 10, 1 << 20
# One on each side of the size at which cowfs stops saving files whole.
SMALL = random.Random(1).randbytes(40 * KIB)
LARGE = random.Random(2).randbytes(3 * MIB)
MANY = [f"entry-{number:04}-{'x' * (number % 60)}" for number in range(1500)]


def assorted(root: Path) -> None:
    """One of everything that an abort has to bring back."""
    for name in ("dir/sub", "empty", "other"):
        (root / name).mkdir(parents=True)
    for name in ("a", "b", "dir/c", "dir/sub/d", "other/e", "twin", "tagged", "readonly"):
        (root / name).write_text(name)
    (root / "small").write_bytes(SMALL)
    (root / "large").write_bytes(LARGE)
    with (root / "sparse").open("wb") as file:
        file.write(SMALL[: 4 * KIB])
        file.seek(MIB)
        file.write(SMALL[: 4 * KIB])
        file.truncate(2 * MIB)
    os.link(root / "twin", root / "dir/twin")
    os.setxattr(root / "tagged", "user.colour", b"red")
    os.setxattr(root / "dir", "user.colour", b"blue")
    (root / "readonly").chmod(0o444)
    (root / "link").symlink_to("a")
    (root / "dirlink").symlink_to("dir")
    (root / "dangling").symlink_to("nowhere")
    os.mkfifo(root / "fifo")
    os.mknod(root / "socket", stat.S_IFSOCK | 0o755)


def crowded(root: Path) -> None:
    """A directory that takes many requests to list, with more files than `ulimit -n 1024`."""
    (root / "many").mkdir()
    for name in MANY:
        (root / "many" / name).write_text(name)


def backdate(root: Path) -> None:
    """Give everything a distinct mtime in the past, so that a time not restored stands out."""
    nanoseconds = 1_500_000_000_123_456_789
    for _, directories, files, parent in os.fwalk(root):
        for name in (".", *directories, *files):
            nanoseconds += 1_000_000_007
            os.utime(name, ns=(nanoseconds, nanoseconds), dir_fd=parent, follow_symlinks=False)
