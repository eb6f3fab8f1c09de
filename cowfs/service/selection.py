"""Which view a command means."""

from cowfs.errors import UnknownViewError
from cowfs.service.locations import holds
from cowfs.service.registry import Entry, Registry


def select(registry: Registry, directory: str | None, name: str | None) -> Entry:
    """The view of that name, else the one whose mount holds `directory`, else its project's.

    Names are unique only within a project, so the directory decides between namesakes. Only paths
    are compared, which works as well when the mount is dead or the project is gone.
    """
    listing = registry.read()
    here = holding(listing.entries, directory) if directory else []
    if name is None:
        found = here
    else:
        projects = {entry.record.project for entry in here}
        # Inside a project, a mistyped name must not reach some other project's view.
        nearby = [entry for entry in listing.entries if entry.record.project in projects]
        found = [entry for entry in nearby or listing.entries if entry.record.name == name]
    if len(found) == 1:
        return found[0]
    if found:
        raise UnknownViewError(
            f"{len(found)} views match: {_describe(found)}",
            hint="pick one with `--view NAME` or `-C PROJECT`",
        )
    if listing.unreadable:
        raise listing.unreadable[0]
    if name is not None:
        raise UnknownViewError(f"there is no view named {name}", hint="`cowfs list` shows them")
    raise UnknownViewError(
        f"no view covers {directory or 'the current directory'}",
        hint="`cowfs mount` makes one"
        + ("; `cowfs list` shows those elsewhere" if listing.entries else ""),
    )


def holding(entries: list[Entry], directory: str) -> list[Entry]:
    under = [entry for entry in entries if holds(entry.record.mountpoint, directory)]
    if mounted := [entry for entry in under if entry.record.state == "mounted"]:
        return mounted
    # An unmounted view's mountpoint is an ordinary directory, which may hold a project by now.
    return [entry for entry in entries if holds(entry.record.project, directory)] or under


def _describe(entries: list[Entry]) -> str:
    return ", ".join(f"{entry.record.name} (of {entry.record.project})" for entry in entries)
