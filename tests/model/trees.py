"""What a tree looks like to a program, read from a directory or from an unmounted engine."""

import errno
import os
import re
import shutil
import stat
import subprocess
from collections import defaultdict
from dataclasses import dataclass, fields, replace

LONG_AGO = 10**18
"""Tests set only times before this one, in 2001. Any later time came from the clock."""
_MARK = re.compile(rb"<(?:view|outside) \d+>")


@dataclass(frozen=True)
class Item:
    """`content` is None where an outside edit took the rest of a private view's large file.
    `group` has the names of a linked inode."""

    mode: int
    links: int
    mtime: int
    xattrs: tuple
    content: bytes | None
    group: tuple = ()


def _tree(describe):
    """`describe` gives a path's status, its xattrs, and its bytes or names."""
    tree, names, waiting = {}, defaultdict(list), [""]
    for path in waiting:
        status, xattrs, content = describe(path)
        if stat.S_ISDIR(status.st_mode):
            waiting += [f"{path}/{name}".lstrip("/") for name in sorted(content)]
            content = b""
        xattrs = tuple(sorted(xattrs.items()))
        tree[path] = Item(status.st_mode, status.st_nlink, status.st_mtime_ns, xattrs, content)
        names[status.st_ino].append(path)
    for group in names.values():
        for path in group if len(group) > 1 else ():
            tree[path] = replace(tree[path], group=tuple(group))
    return tree


def _unless_broken(read):
    try:
        return read()
    except OSError as error:
        if error.errno not in (errno.EIO, errno.ESTALE):
            raise
        return None


def read_directory(root):
    def describe(relative):
        path = root / relative
        status, content = path.lstat(), b""
        if stat.S_ISDIR(status.st_mode):
            content = os.listdir(path)
        elif stat.S_ISLNK(status.st_mode):
            content = os.readlink(bytes(path))
        elif stat.S_ISREG(status.st_mode):
            content = _unless_broken(path.read_bytes)
            assert content is None or len(content) == status.st_size, relative
        names = map(os.fsencode, os.listxattr(path, follow_symlinks=False))
        return status, {n: os.getxattr(path, n, follow_symlinks=False) for n in names}, content

    return _tree(describe)


def read_engine(acts):
    engine, files = acts.engine, acts.engine.files

    def describe(path):
        node = acts.node(path)
        status, content = engine.status(node), b""
        if stat.S_ISDIR(status.st_mode):
            # As in a mount's listing, a name counts if its lookup finds something.
            content = [os.fsdecode(n) for n in engine.names(node) if engine.lookup(node, n)]
        elif stat.S_ISLNK(status.st_mode):
            content = files.read_link(node)
        elif stat.S_ISREG(status.st_mode):
            content = _unless_broken(lambda: bytes(files.read(node, 0, status.st_size + 1)))
            assert content is None or len(content) == status.st_size, path
        return status, {n: files.get_xattr(node, n) for n in files.xattr_names(node)}, content

    with engine:
        return _tree(describe)


def stamps(root):
    """Enough to tell that nothing was written, and cheap enough for every step."""
    return {
        path: (status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns)
        for path in [root, *root.rglob("*")]
        if (status := path.lstat())
    }


def marks(tree, author):
    """The recognisable writes of the "view", or of someone "outside", that a tree holds."""
    found = {mark for item in tree.values() for mark in _MARK.findall(item.content or b"")}
    return {mark for mark in found if mark.startswith(b"<" + author.encode())}


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)
    return target


def write_out(tree, root):
    shutil.rmtree(root, ignore_errors=True)
    for path, item in tree.items():
        target = root / path
        if item.group and path != item.group[0]:
            os.link(root / item.group[0], target, follow_symlinks=False)
        elif stat.S_ISDIR(item.mode):
            target.mkdir()
        elif stat.S_ISLNK(item.mode):
            os.symlink(item.content, target)
        elif stat.S_ISREG(item.mode):
            target.write_bytes(item.content)
        else:
            os.mknod(target, item.mode)
    for path, item in tree.items():
        if not stat.S_ISLNK(item.mode):
            os.chmod(root / path, stat.S_IMODE(item.mode))
        for name, value in item.xattrs:
            os.setxattr(root / path, name, value)
        os.utime(root / path, ns=(item.mtime, item.mtime), follow_symlinks=False)


def assert_equal(expected, found, what, *, clock=False, links=True, times=True):
    """Times that came from the clock count as equal, unless `clock`."""
    __tracebackhide__ = True
    lines = [f"{path!r} is missing" for path in expected if path not in found]
    lines += [f"{path!r} is not expected" for path in found if path not in expected]
    for path in sorted(expected.keys() & found.keys()):
        for name in (field.name for field in fields(Item)):
            one, other = getattr(expected[path], name), getattr(found[path], name)
            excused = name == "mtime" and (not times or (not clock and min(one, other) >= LONG_AGO))
            if one != other and not excused and (links or name != "links"):
                lines.append(f"{path!r}: {name} is {_brief(other)}, not {_brief(one)}")
    assert not lines, "\n  ".join([f"{what} differs:", *lines])


def _brief(value):
    return f"{len(value)} bytes with {_MARK.findall(value)}" if isinstance(value, bytes) else value
