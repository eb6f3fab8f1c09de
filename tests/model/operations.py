"""File operations, drawn so that most make sense for a tree. Few names make many clashes.

A new one is an entry in OPERATIONS, which draws its arguments, and a method of that name in
tests/engine/acts.py.
"""

import stat

from hypothesis import strategies as st

from tests.model.trees import LONG_AGO
from tests.support import syscalls

MIB = 1 << 20
OFFSETS = [0, 3, 4096, 10_000, 500_000, MIB - 5, MIB + 100]
RENAME_FLAGS = [
    *(0, 0, 0, syscalls.RENAME_NOREPLACE, syscalls.RENAME_EXCHANGE, syscalls.RENAME_EXCHANGE),
    *(syscalls.RENAME_WHITEOUT, syscalls.RENAME_WHITEOUT | syscalls.RENAME_NOREPLACE),
]
ALLOCATIONS = [
    *(0, syscalls.KEEP_SIZE, syscalls.PUNCH_HOLE | syscalls.KEEP_SIZE),
    *(syscalls.ZERO_RANGE, syscalls.ZERO_RANGE | syscalls.KEEP_SIZE),
]
XATTRS = [b"user.a", b"user.b"]


class NothingToPickError(Exception):
    pass


class Choices:
    """`mark` is a text that no other write has. `near` limits the paths that are picked."""

    def __init__(self, data, tree, mark, near=None):
        self.data, self.tree, self.mark, self.near = data, tree, mark, near

    def pick(self, values):
        if not values:
            raise NothingToPickError
        return self.data.draw(st.sampled_from(values))

    def path(self, *kinds, root=False):
        fitting = [
            path
            for path, item in self.tree.items()
            if (not kinds or stat.S_IFMT(item.mode) in kinds) and (path or root)
        ]
        return self.pick([path for path in fitting if self.near is None or path in self.near])

    def file(self):
        return self.path(stat.S_IFREG)

    def not_directory(self):
        return self.path(stat.S_IFREG, stat.S_IFLNK, stat.S_IFIFO, stat.S_IFCHR)

    def file_or_directory(self):
        return self.path(stat.S_IFREG, stat.S_IFDIR, root=True)

    def name(self):
        return f"{self.path(stat.S_IFDIR, root=True)}/{self.pick('enabcd')}".lstrip("/")

    def text(self):
        return self.mark + b"\n" + b"filler\n" * self.pick([0, 0, 1300])


def _rename(choose):
    source, flags = choose.path(), choose.pick(RENAME_FLAGS)
    return source, choose.path() if flags == syscalls.RENAME_EXCHANGE else choose.name(), flags


def _chmod(choose):
    path = choose.file_or_directory()
    last = 0o2775 if stat.S_ISDIR(choose.tree[path].mode) else 0o600
    return path, choose.pick([0o700, 0o755, last])


OPERATIONS = {
    "create": lambda choose: (choose.name(),),
    "save": lambda choose: (choose.name(), choose.text()),
    "mkdir": lambda choose: (choose.name(),),
    "mkfifo": lambda choose: (choose.name(),),
    "symlink": lambda choose: (choose.name(), b"nowhere"),
    "link": lambda choose: (choose.not_directory(), choose.name()),
    "unlink": lambda choose: (choose.not_directory(),),
    "rmdir": lambda choose: (choose.path(stat.S_IFDIR),),
    "rename": _rename,
    "write": lambda choose: (choose.file(), choose.pick(OFFSETS), choose.text()),
    "append": lambda choose: (choose.file(), choose.text()),
    "truncate": lambda choose: (choose.file(), choose.pick(OFFSETS)),
    "fallocate": lambda choose: (
        choose.file(),
        choose.pick(ALLOCATIONS),
        choose.pick(OFFSETS),
        choose.pick([10, 20_000]),
    ),
    "chmod": _chmod,
    "utime": lambda choose: (choose.path(root=True), choose.pick([1, LONG_AGO - 1])),
    "setxattr": lambda choose: (choose.file_or_directory(), choose.pick(XATTRS), choose.mark),
    "removexattr": lambda choose: (choose.file_or_directory(), choose.pick(XATTRS)),
}
NAMING = ["save", "mkdir", "rename", "unlink", "create", "link", "rmdir", "symlink", "mkfifo"]
WRITING = ["write", "append", "truncate", "fallocate"]
DESCRIBING = ["chmod", "utime", "setxattr", "removexattr"]


def draw_operation(choose, kinds):
    """The operation's name and arguments, or None if the tree has nothing for it to act on."""
    kind = choose.pick(kinds)
    try:
        return kind, *OPERATIONS[kind](choose)
    except NothingToPickError:
        return None


def paths_of(operation):
    return [argument for argument in operation[1:] if isinstance(argument, str)]
