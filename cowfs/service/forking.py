"""Starting a private view from another one.

The fork's record is saved as "forking", which hides it from every verb. Its source then makes the
store, and only after that does the record become a view's. What a killed fork leaves is removed by
the next mount or drop on that project.
"""

from contextlib import closing

from cowfs.errors import UnknownViewError, UsageError
from cowfs.service import messages, settings, stores
from cowfs.service.registry import IMMEDIATE, Entry, Registry, Slot
from cowfs.service.session import Session


def find_source(registry: Registry, project: str, origin: str) -> Entry:
    """The view that `VIEW[@CHECKPOINT]` names, if it can be forked."""
    name = origin.partition("@")[0]
    settings.check_name(name)
    slot = registry.slot(project, name)
    record = slot.find()
    if record is None or record.state == "forking":
        raise UnknownViewError(
            f"{project} has no view named {name}", hint="`cowfs list` shows the views"
        )
    if record.mode in IMMEDIATE:
        raise UsageError(
            f"view {name} is a {record.mode} view, and only a private view can be forked",
            hint="its changes are in the project already, so `--mode private` starts from them",
        )
    if record.in_place and record.state == "mounted":
        raise UsageError(
            f"view {name} is mounted in place, and would hide the project from its fork",
            hint=f"run `cowfs --view {name} unmount` first",
        )
    stores.require_project(record)
    return Entry(slot, record)


def fill(slot: Slot, source: Entry, origin: str) -> list[str]:
    """Have the source make the store of `slot`, whose lock the caller holds. Returns warnings."""
    _, separator, checkpoint = origin.partition("@")
    with closing(Session(source)) as session:
        session.call(
            messages.Fork(slot.directory, slot.load().uid, checkpoint if separator else None)
        )
    slot.update(state="mounted")
    return [f"view {source.record.name}: {warning}" for warning in session.warnings]
