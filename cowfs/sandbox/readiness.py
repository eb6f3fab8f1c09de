"""Waiting for pipes and terminals."""

import select

from cowfs import host

_FD_SETSIZE = 1024


def wait(reading: list[int], writing: list[int], seconds: float | None) -> set[int]:
    """Those that are ready, or have been hung up."""
    # On macOS, poll takes a device for a bad descriptor.
    if host.SYSTEM == "macos" and max(reading + writing) < _FD_SETSIZE:
        return set[int]().union(*select.select(reading, writing, [], seconds))
    poller = select.poll()
    for descriptors, event in ((reading, select.POLLIN), (writing, select.POLLOUT)):
        for descriptor in descriptors:
            poller.register(descriptor, event)
    return {ready for ready, _ in poller.poll(None if seconds is None else seconds * 1000)}
