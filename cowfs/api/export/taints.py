"""The changes of a through view in which an outside edit is mixed with the view's own."""

from collections.abc import Iterable

from msgspec import convert

from cowfs.results import Change
from cowfs.service import messages
from cowfs.service.session import Session


def paths(session: Session) -> set[str]:
    """Ask after the files are read, so that an edit in between is not missed."""
    if session.record.mode != "through":
        return set()
    return set(convert(session.call(messages.Describe()), messages.Status).tainted_paths)


def among(changes: Iterable[Change], tainted: set[str]) -> list[str]:
    """A renamed file may be tainted under its old name."""
    return sorted(
        {
            change.path
            for change in changes
            if change.type != "directory" and not tainted.isdisjoint((change.path, change.old_path))
        }
    )
