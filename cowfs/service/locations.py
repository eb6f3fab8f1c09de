"""Path arithmetic, and the caller's own directory, in ways that survive a dead mount."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from cowfs.errors import UsageError
from cowfs_linux import mounts

StrPath = str | os.PathLike[str]

_DELETED = " (deleted)"


def holds(directory: str, path: str) -> bool:
    """Whether `path` is `directory` or lies below it. Both are absolute and resolved."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def working_directory() -> str | None:
    """Where this process is, or was before its directory was deleted or its mount detached."""
    with suppress(OSError):
        return os.getcwd()
    try:
        link = os.readlink("/proc/self/cwd")
    except OSError:
        return None
    # In a detached mount the kernel knows only the part below the mountpoint. $PWD has the rest,
    # but may have been inherited from somewhere else, and must not lead a verb to another view.
    below = link.removesuffix(_DELETED).rstrip("/")
    remembered = os.environ.get("PWD", "")
    if os.path.isabs(remembered):
        remembered = os.path.realpath(remembered)
        if remembered.endswith(below) and _could_be_mountpoint(remembered.removesuffix(below)):
            return remembered
    return below if link.endswith(_DELETED) and below else None


def _could_be_mountpoint(directory: str) -> bool:
    if directory in mounts.mountpoints():
        return True
    try:
        return not os.listdir(directory)
    except OSError:
        return False


def resolve(path: StrPath, base: str | None = None) -> str:
    """An absolute path without symlinks. It need not exist, and may lie in a dead mount."""
    text = os.fspath(path)
    if not text or "\0" in text:
        raise UsageError(f"{text!r} is not a path")
    if not os.path.isabs(text):
        base = base or working_directory()
        if base is None:
            raise UsageError(
                "the current directory no longer exists", hint="`cd` to the project or the view"
            )
        text = os.path.join(base, text)
    return os.path.realpath(text)


@contextmanager
def stepping_out(mountpoint: str, project: str) -> Iterator[None]:
    """Keep this process's directory out of a mount while the mount is replaced or removed.

    Afterwards the process is at the same path if that exists, else at its like in the project.
    """
    before = working_directory()
    if before is None or not holds(mountpoint, before):
        yield
        return
    os.chdir("/")
    try:
        yield
    finally:
        _enter_first([before, project + before.removeprefix(mountpoint), project])


def _enter_first(directories: Iterable[str]) -> None:
    for directory in directories:
        with suppress(OSError):
            os.chdir(directory)
            return


def umask() -> int:
    # os.umask can only read it by changing it, which other threads would feel.
    with open("/proc/self/status", "rb", buffering=0) as file:
        return int(file.read(256).partition(b"\nUmask:")[2].split()[0], 8)
