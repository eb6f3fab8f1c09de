"""Killing a process, or failing a call, at the n-th call that changes the project or the store."""

import contextlib
import os
import traceback

from cowfs.disk import attributes, data, entries, flushing
from cowfs.engine.nodes import failure
from cowfs.store.database import Database
from cowfs.store.tail import Tail

WRITING_CALLS = [
    *((entries, name) for name in ("create", "make", "link", "rename", "unlink")),
    (entries, "remove_directory"),
    *((attributes, f"set_{name}") for name in ("mode", "owner", "times", "xattr")),
    (attributes, "remove_xattr"),
    *((data, name) for name in ("write_some", "truncate", "allocate", "reserve", "sync")),
    (data, "append"),
    (data, "copy"),
    (entries, "create_nameless"),
    (entries, "clone"),
    (flushing, "flush"),
    (flushing, "flush_filesystem"),
    (Tail, "append"),
    (Database, "write"),
]
_KILLED = 99


@contextlib.contextmanager
def striking(count, strike, *, lasting=False):
    """Call `strike` in place of the call of that number, or of all from it on. Yields a list that
    is not empty once it has struck."""
    calls, struck = [0], []
    originals = [(owner, name, getattr(owner, name)) for owner, name in WRITING_CALLS]

    def counted(function):
        def call(*arguments, **options):
            calls[0] += 1
            if calls[0] == count or (lasting and calls[0] > count):
                struck.append(function)
                strike()
            return function(*arguments, **options)

        return call

    for owner, name, function in originals:
        setattr(owner, name, counted(function))
    try:
        yield struck
    finally:
        for owner, name, function in originals:
            setattr(owner, name, function)


def failing(count, code, *, lasting=False):
    def fail():
        raise failure(code)

    return striking(count, fail, lasting=lasting)


def killed_at(count, action):
    """Run `action` in a process that dies at that call. False if it finished before."""
    child = os.fork()
    if not child:
        status = 1
        try:
            with striking(count, lambda: os._exit(_KILLED)):
                action()
            status = 0
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, _KILLED), "the action raised"
    return status == _KILLED
