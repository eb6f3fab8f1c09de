"""Which views may be open on a project together, even across state directories and users.

Two through views would each take the other's writes for outside edits. And a view that is mounted
in place hides the project, so any other would take that mount for the project.

A process puts one mark on its project, and the next on each ancestor. The marks vanish with the
process, and leave nothing on disk.
"""

import os
import time
from contextlib import ExitStack

from cowfs.errors import BusyError
from cowfs.service import inside
from cowfs.service.mountpoints import mount_holding
from cowfs.service.system import statefiles

_THROUGH = int.from_bytes(b"cowfs")
_OPEN = _THROUGH + 2
_IN_PLACE = _THROUGH + 4
_AS_ANCESTOR = 1
_ATTEMPTS = 6


def claim(project: str) -> ExitStack:
    """Be the project's one through view until the result is closed."""
    outcome = _contend(project, (_THROUGH,), _THROUGH)
    if isinstance(outcome, str):
        raise BusyError(
            f"a through view from another state directory is mounted on {outcome}",
            hint="a project can have one through view; unmount that one first",
        )
    return outcome


def share(project: str) -> ExitStack:
    """Keep the project's path leading to the project, until the result is closed."""
    outcome = _contend(project, (_OPEN,), _IN_PLACE)
    if isinstance(outcome, str):
        raise _hidden(outcome)
    return _unless_covered(project, outcome)


def cover(project: str) -> ExitStack:
    """Have the project alone until the result is closed, so as to mount over it."""
    outcome = _contend(project, (_OPEN, _IN_PLACE), _OPEN)
    if isinstance(outcome, str):
        raise BusyError(
            f"cannot mount in place while another view of {outcome} is in use",
            hint="a mount in place would hide the project from that view; "
            "unmount it first, or leave out --in-place",
        )
    return _unless_covered(project, outcome)


def _unless_covered(project: str, marks: ExitStack) -> ExitStack:
    """A mount that is already there hides its daemon's marks along with the directory."""
    with marks:
        if mount := mount_holding(project):
            inside.refuse_if_covered(mount)
            raise _hidden(mount)
        return marks.pop_all()


def _hidden(directory: str) -> BusyError:
    return BusyError(
        f"another view is mounted in place on {directory}, and hides the project",
        hint="unmount that view first; `cowfs list` shows it",
    )


def _contend(project: str, own: tuple[int, ...], feared: int) -> ExitStack | str:
    """The marks, or else where the rival is."""
    attempts = _ATTEMPTS
    while True:
        with ExitStack() as marks:
            rival = _mark_and_look(project, own, feared, marks)
            if rival is None:
                return marks.pop_all()
        attempts -= 1
        if not attempts:
            return rival
        # Each marks before it looks, so two racers cannot both win; but both can lose.
        time.sleep(0.04 * os.urandom(1)[0] / 255)


def _mark_and_look(project: str, own: tuple[int, ...], feared: int, marks: ExitStack) -> str | None:
    for directory in _upwards(project):
        offset = 0 if directory == project else _AS_ANCESTOR
        try:
            descriptor = statefiles.mark(directory, [byte + offset for byte in own])
            marks.callback(os.close, descriptor)
            if statefiles.is_marked(descriptor, feared):
                return directory
            if directory == project and statefiles.is_marked(descriptor, feared + _AS_ANCESTOR):
                return f"a directory inside {project}"
        except OSError:
            # Unreadable, or on a filesystem without locks: the registry's own check remains.
            continue
    return None


def _upwards(directory: str) -> list[str]:
    parent = os.path.dirname(directory)
    return [directory] if parent == directory else [directory, *_upwards(parent)]
