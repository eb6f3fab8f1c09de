"""A small project, work on it, and comparing trees. Only Win32 is used to look at them."""

import os
import stat
import zlib
from pathlib import Path

from tests.engine import acts
from tests.windows.others import attributes_of, set_attributes

HIDDEN, READ_ONLY = stat.FILE_ATTRIBUTE_HIDDEN, stat.FILE_ATTRIBUTE_READONLY
FLAGS = b"user.windows.attributes"

WORK = [
    ("write", "b", 10, b"small"),
    ("write", "d", 5000, b"large"),
    ("mkdir", "n"),
    ("save", "n/x", b"new\r\n"),
    ("rename", "a/b", "n/b"),
    ("rename", "n/x", "n/b/c"),
    ("unlink", "a/c"),
    ("rmdir", "a"),
    ("link", "b", "a"),
    ("rename", "Readme", "README"),
    ("chmod", "README", 0o444),
    ("unlink", "sealed"),
    ("removexattr", "b", FLAGS),
]


def populate(root):
    (root / "a/b").mkdir(parents=True)
    (root / "c").mkdir()
    for name in ("a/b/c", "a/c", "Readme", "sealed"):
        (root / name).write_text(f"{name}\n")
    (root / "c/a").hardlink_to(root / "a/c")
    (root / "b").write_bytes(b"top\n" * 3000)
    (root / "d").write_bytes(b"head" * 300_000)  # It is saved by ranges.
    set_attributes(root / "b", HIDDEN)
    set_attributes(root / "sealed", READ_ONLY)
    return root


def snapshot(root, *, times=False):
    """Each path's attributes, content and fellow links, and with `times` its mtime."""
    paths = [Path(top, name) for top, *names in os.walk(root) for name in names[0] + names[1]]
    names = {path.relative_to(root).as_posix(): path.lstat() for path in paths}
    return {
        name: (
            status.st_file_attributes & (HIDDEN | READ_ONLY),
            zlib.crc32((root / name).read_bytes()) if stat.S_ISREG(status.st_mode) else None,
            sorted(other for other in names if names[other].st_ino == status.st_ino),
            status.st_mtime_ns if times else None,
        )
        for name, status in names.items()
    }


class OnDirectory(acts.OnDirectory):
    def rename(self, path, new):
        target = self.root / new
        if str(path) != str(target) and path == target:  # Wine takes this for no change.
            path = path.rename(path.with_name("between"))
        elif target.is_file() and path.samefile(target):
            return
        os.replace(path, target)

    def link(self, path, new):
        os.link(path, self.root / new)

    def unlink(self, path):
        path.chmod(0o644)
        path.unlink()

    def write(self, path, offset, content):
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(content)

    def utime(self, path, ns):
        os.utime(path, ns=(ns, ns))

    def setxattr(self, path, name, value):
        set_attributes(path, attributes_of(path) | int(value))

    def removexattr(self, path, name):
        set_attributes(path, attributes_of(path) & ~HIDDEN or stat.FILE_ATTRIBUTE_NORMAL)


def worked_on(root):
    """What the work makes of a plain directory."""
    plain = OnDirectory(populate(root))
    for operation in WORK:
        plain(*operation)
    return snapshot(root)
