"""File operations by path, performed on an unmounted engine or on a plain directory alike."""

import contextlib
import ctypes
import errno
import os
import stat
import zlib
from pathlib import Path

from cowfs import host
from cowfs.engine.nodes import Caller, failure

PID = 4242
# An ordinary user's write clears setgid. For a mount the kernel sees to that, not the engine.
_SHARED = 0o775 if host.user() else 0o2775
_libc = ctypes.CDLL(None, use_errno=True) if host.SYSTEM != "windows" else None


class OnEngine:
    """With `holds_nodes` it keeps every node that it meets, as a kernel's cache does."""

    def __init__(self, workspace, *, holds_nodes=False):
        self.holds_nodes = holds_nodes
        self.engine = workspace.engine
        self.caller = Caller(PID, host.user(), host.group(), 0o022)

    def __call__(self, op, *arguments):
        with self.engine:
            return getattr(self, op)(*arguments)

    def node(self, path):
        node = self.engine.root
        for name in filter(None, os.fsencode(path).split(b"/")):
            found = self.engine.lookup(node, name)
            if found is None:
                raise failure(errno.ENOENT)
            node = found[0]
            node.lookups |= self.holds_nodes
        return node

    def tree(self):
        """Each path's mode, links, content and xattrs, as `plain_tree` gives them."""
        found, waiting = {}, [""]
        for path in waiting:
            node = self.node(path)
            status, content = self.engine.status(node), None
            if node.is_directory:
                names = [os.fsdecode(name) for name in self.engine.names(node)]
                waiting += [f"{path}/{name}".lstrip("/") for name in names]
            elif stat.S_ISREG(status.st_mode):
                content = zlib.crc32(self.engine.files.read(node, 0, 1 << 24))
            xattrs = sorted(map(os.fsdecode, self.engine.files.xattr_names(node)))
            found[path] = (oct(status.st_mode), status.st_nlink, content, xattrs)
        return found

    def place(self, path):
        directory, _, name = path.rpartition("/")
        return self.node(directory), os.fsencode(name)

    def create(self, path):
        self.engine.naming.make(*self.place(path), stat.S_IFREG | 0o666, self.caller)

    def mkdir(self, path):
        self.engine.naming.make(*self.place(path), stat.S_IFDIR | 0o777, self.caller)

    def mkfifo(self, path):
        self.engine.naming.make(*self.place(path), stat.S_IFIFO | 0o666, self.caller)

    def symlink(self, path, target):
        self.engine.naming.make(*self.place(path), stat.S_IFLNK, self.caller, target=target)

    def link(self, path, new):
        self.engine.naming.link(self.node(path), *self.place(new), PID)

    def unlink(self, path):
        self.engine.naming.unlink(*self.place(path), PID)

    def rmdir(self, path):
        self.engine.naming.remove_directory(*self.place(path), PID)

    def rename(self, path, new, flags=0):
        self.engine.naming.rename(*self.place(path), *self.place(new), flags, PID)

    def write(self, path, offset, content):
        self.engine.files.write(self.node(path), offset, content, PID)

    def append(self, path, content):
        node = self.node(path)
        self.engine.files.write(node, self.engine.status(node).st_size, content, PID, append=True)

    def save(self, path, content):
        self.create(path)
        self.write(path, 0, content)

    def truncate(self, path, size):
        self.engine.files.truncate(self.node(path), size, PID)

    def fallocate(self, path, mode, offset, length):
        self.engine.files.allocate(self.node(path), mode, offset, length, PID)

    def chmod(self, path, mode):
        self.engine.files.set_mode(self.node(path), mode, PID)

    def utime(self, path, ns):
        self.engine.files.set_times(self.node(path), ns, ns, PID)

    def setxattr(self, path, name, value):
        self.engine.files.set_xattr(self.node(path), name, value, 0, PID)

    def removexattr(self, path, name):
        self.engine.files.remove_xattr(self.node(path), name, PID)


class ByPath:
    """Through the operations of the path-based adapters. `save` appends the name as spelled."""

    def __init__(self, paths):
        self.paths = paths
        self.caller = Caller(PID, os.geteuid(), os.getegid(), 0)

    def __call__(self, op, *paths):
        with self.paths:
            return getattr(self, op)(*(os.fsencode(path).split(b"/") for path in paths))

    def save(self, path):
        spot = self.paths.locate(path)
        node = spot.found[0] if spot.found else self.paths.make(spot, 0o100644, self.caller)
        if not node.is_directory:
            self.paths.write(node, self.paths.engine.status(node).st_size, path[-1], PID)

    def mkdir(self, path):
        self.paths.make(self.paths.locate(path), stat.S_IFDIR | 0o755, self.caller)

    def unlink(self, path):
        self.paths.unlink(self.paths.locate(path), PID)

    def rmdir(self, path):
        self.paths.remove_directory(self.paths.locate(path), PID)

    def rename(self, path, new):
        self.paths.rename(self.paths.locate(path), new, PID)

    def tree(self):
        found, waiting = {}, [("", self.paths.engine.root)]
        for above, directory in waiting:
            for name in self.paths.engine.names(directory):
                node, path = self.paths.child(directory, name)[0], above + os.fsdecode(name)
                is_file = node.kind == stat.S_IFREG
                found[path] = self.paths.files.read(node, 0, 1 << 20) if is_file else None
                waiting += [(f"{path}/", node)] * node.is_directory
        return found


class OnDirectory:
    def __init__(self, root):
        self.root = root

    def __call__(self, op, path, *arguments):
        umask = os.umask(0o022)
        try:
            return (getattr(self, op, None) or getattr(os, op))(self.root / path, *arguments)
        finally:
            os.umask(umask)

    @contextlib.contextmanager
    def opened(self, path, flags=0):
        fd = os.open(path, os.O_RDWR | flags, 0o666)
        try:
            yield fd
        finally:
            os.close(fd)

    def create(self, path):
        with self.opened(path, os.O_CREAT | os.O_EXCL):
            pass

    def symlink(self, path, target):
        os.symlink(target, path)

    def link(self, path, new):
        os.link(path, self.root / new, follow_symlinks=False)

    def rename(self, path, new, flags=0):
        self.checked(_libc.renameat2(-100, bytes(path), -100, bytes(self.root / new), flags))

    def write(self, path, offset, content):
        with self.opened(path) as fd:
            os.pwrite(fd, content, offset)

    def append(self, path, content):
        with self.opened(path, os.O_APPEND) as fd:
            os.write(fd, content)

    def save(self, path, content):
        self.create(path)
        self.write(path, 0, content)

    def fallocate(self, path, mode, offset, length):
        with self.opened(path) as fd:
            self.checked(_libc.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)))

    def utime(self, path, ns):
        os.utime(path, ns=(ns, ns), follow_symlinks=False)

    def checked(self, result):
        if result:
            raise failure(ctypes.get_errno())


def plain_tree(root):
    return {
        str(path.relative_to(root)).removeprefix("."): (
            oct(status.st_mode),
            status.st_nlink,
            zlib.crc32(path.read_bytes()) if stat.S_ISREG(status.st_mode) else None,
            sorted(os.listxattr(path, follow_symlinks=False)),
        )
        for top, directories, files in os.walk(root)
        for path in [root, *(Path(top, name) for name in directories + files)]
        if (status := path.lstat())
    }


def outcome(act, operation):
    """The errno that an operation fails with, or None."""
    try:
        act(*operation)
    except OSError as error:
        return error.errno
    return None


def populate(root):
    """A small tree with one of everything, the large file being saved by ranges."""
    (root / "a/b").mkdir(parents=True)
    (root / "c").mkdir()
    (root / "a/b/c").write_text("deep\n")
    (root / "a/c").write_text("linked\n")
    (root / "c/a").hardlink_to(root / "a/c")
    (root / "c/b").symlink_to("../b")
    (root / "b").write_bytes(b"top\n" * 3000)
    os.setxattr(root / "b", "user.a", b"1")
    with open(root / "d", "wb") as large:
        large.write(b"head" * 5000)
        large.seek(1 << 20)
        large.write(b"tail" * 5000)


def random_operation(chance, root):
    """An operation that mostly makes sense for the tree at `root`. Few names make many clashes."""
    directories, files, others = [""], [], []
    for directory in directories:
        for entry in sorted(os.scandir(root / directory), key=lambda entry: entry.name):
            path = f"{directory}/{entry.name}".lstrip("/")
            regular = entry.is_file(follow_symlinks=False)
            kind = directories if entry.is_dir(follow_symlinks=False) else others
            (files if regular else kind).append(path)
    return operation_among(chance, directories, files, others)


def operation_among(chance, directories, files, others):
    new = f"{chance.choice(directories)}/{chance.choice('abcd')}".lstrip("/")
    if not files:
        return chance.choice([("create", new), ("mkdir", new)])
    file, anything = chance.choice(files), chance.choice(directories[1:] + files + others)
    plain = chance.choice(directories + files)
    offset = chance.choice([0, 3, 4096, 10_000, 500_000, (1 << 20) + 100])
    return chance.choice(
        [
            ("create", new),
            ("create", new),
            ("mkdir", new),
            ("mkdir", new),
            chance.choice([("mkfifo", new), ("symlink", new, b"nowhere")]),
            ("link", chance.choice(files + others), new),
            ("unlink", chance.choice(files + others)),
            ("rmdir", chance.choice(directories[1:] or files)),
            ("rename", anything, new),
            ("rename", anything, new),
            ("rename", anything, new, chance.choice([1, 2])),
            ("write", file, offset, chance.randbytes(chance.choice([1, 50, 9000]))),
            ("write", file, offset, b"text\n"),
            ("truncate", file, offset),
            ("fallocate", file, chance.choice([0, 3]), offset, 20_000),
            ("chmod", plain, chance.choice([0o700, 0o755, _SHARED])),
            ("utime", anything, chance.randrange(1 << 60)),
            chance.choice(
                [("setxattr", plain, b"user.a", b"2"), ("removexattr", plain, b"user.a")]
            ),
        ]
    )
