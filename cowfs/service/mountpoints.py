"""The directory that a view is mounted on: checking, making, clearing and removing it."""

import os
from contextlib import suppress

from cowfs.errors import UsageError
from cowfs.service.locations import holds
from cowfs.service.registry import Record
from cowfs.service.system import mounts


def mount_holding(path: str) -> str | None:
    return next((mount for mount in mounts.mountpoints() if holds(mount, path)), None)


def clear_if_dead(mountpoint: str) -> None:
    """A live mount there is another view's, which took the directory while this one was away."""
    if mountpoint in mounts.mountpoints() and mounts.is_dead(mountpoint):
        mounts.clear(mountpoint)


def check(mountpoint: str, project: str) -> None:
    """Raise unless a view of `project` can be mounted there now. Its own path means in place."""
    if mount := mount_holding(mountpoint):
        raise UsageError(
            f"another view is mounted on {mount}",
            hint=f"choose a mountpoint outside it, or run `cowfs -C {mount} unmount`",
        )
    if mountpoint == project:
        return
    if holds(project, mountpoint):
        raise UsageError(
            f"the mountpoint {mountpoint} is inside the project",
            hint="choose one outside it, or use --in-place",
        )
    try:
        with os.scandir(mountpoint) as entries:
            empty = next(entries, None) is None
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"cannot mount on {mountpoint}: {error.strerror}") from None
    if not empty:
        raise UsageError(
            f"the mountpoint {mountpoint} is not empty", hint="choose an empty or a new directory"
        )


def missing_directories(mountpoint: str) -> tuple[str, ...]:
    """What `make` would create, outermost first."""
    if os.path.lexists(mountpoint):
        return ()
    return (*missing_directories(os.path.dirname(mountpoint)), mountpoint)


def make(mountpoint: str) -> None:
    try:
        os.makedirs(mountpoint, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the mountpoint {mountpoint}: {error.strerror}") from None


def remove_made(record: Record, *, keep: tuple[str, ...] = ()) -> None:
    for directory in reversed(record.made_directories):
        if directory not in keep:
            # One that has come to hold something is no longer ours alone.
            with suppress(OSError):
                os.rmdir(directory)
