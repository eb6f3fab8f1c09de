"""A view that is served only for as long as one process lives, as that of `cowfs run` is."""

import os
from contextlib import suppress

from cowfs.errors import Error
from cowfs.service.registry import Record, Registry
from cowfs.service.system import channel, processes


def own() -> str:
    """This process, as a record names it."""
    return processes.signature(os.getpid())


def holder(record: Record) -> "channel.Waitable | None":
    """What becomes readable when the record's process ends. None if it has."""
    with suppress(OSError, ValueError):
        pid = int(record.tether.partition(" ")[0])
        end = processes.ending(pid)
        with suppress(OSError):
            if processes.signature(pid) == record.tether:
                return end
        end.close()
    return None


def sweep(registry: Registry, project: str) -> None:
    """Drop the views that were left behind, and have since been settled."""
    from cowfs.service.dropping import drop
    from cowfs.service.session import Session

    for view in registry.read().entries:
        if view.record.project != project or not view.record.tether:
            continue
        if (alive := holder(view.record)) is not None:
            alive.close()
            continue
        session = Session(view)
        with suppress(Error):
            drop(session, force=False)
        session.close()
