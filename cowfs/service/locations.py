"""Path arithmetic, and the caller's own directory, in ways that survive a dead mount."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from cowfs.errors import UsageError

StrPath = str | os.PathLike[str]


def holds(directory: str, path: str) -> bool:
    """Whether `path` is `directory` or lies below it. Both are absolute and resolved."""
    if os.sep != "/":
        directory, path = os.path.normcase(directory), os.path.normcase(path)
    return path == directory or path.startswith(directory.rstrip(os.sep) + os.sep)


def working_directory() -> str | None:
    """Where this process is, or was before its directory was deleted or its mount detached."""
    with suppress(OSError):
        return os.getcwd()
    from cowfs.service.system import processes

    if (link := processes.lost_directory()) is None:
        return None
    # In a detached mount the kernel knows only the part below the mountpoint. $PWD has the rest,
    # but may have been inherited from somewhere else, and must not lead a verb to another view.
    below = link.removesuffix(processes.DELETED).rstrip("/")
    remembered = os.environ.get("PWD", "")
    if os.path.isabs(remembered):
        remembered = os.path.realpath(remembered)
        if remembered.endswith(below) and _could_be_mountpoint(remembered.removesuffix(below)):
            return remembered
    return below if link.endswith(processes.DELETED) and below else None


def _could_be_mountpoint(directory: str) -> bool:
    from cowfs.service.system import mounts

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
