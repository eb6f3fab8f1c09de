"""The names of views, checkpoints and pending paths. Nothing here starts or frees a daemon."""

import os
from contextlib import closing
from typing import Any

import msgspec

from cowfs.results import Change, Checkpoint
from cowfs.service import claim, messages, selection, stores
from cowfs.service.connection import Connection
from cowfs.service.locations import holds, resolve, working_directory
from cowfs.service.lock import ViewLock
from cowfs.service.registry import Entry, Registry


class Lookups:
    """`values` are those of the options typed so far."""

    def __init__(self, values: dict[str, list[str]]) -> None:
        directory = working_directory() or "/"
        for step in (*values.get("directories", ()), *values.get("project", ())):
            directory = resolve(os.path.expanduser(step), directory)
        state = [
            resolve(os.path.expanduser(path), directory) for path in values.get("state_dir", ())
        ]
        self._directory = directory
        self._registry = Registry(state[-1] if state else None)
        self._name = values.get("view", [os.environ.get("COWFS_VIEW", "")])[-1] or None

    def views(self) -> list[str]:
        return [view.record.name for view in self._nearby()]

    def origins(self, word: str) -> list[str]:
        name, at, _ = word.partition("@")
        private = [view for view in self._nearby() if view.record.mode in ("private", "copy")]
        if not at:
            return [view.record.name for view in private]
        named = [view for view in private if view.record.name == name]
        return [f"{name}@{point}" for view in named for point in _checkpoints(view)]

    def checkpoints(self) -> list[str]:
        return ["baseline", *_checkpoints(self._view())]

    def pending(self, word: str) -> list[str]:
        """One level at a time, like files. Relative to the directory, if that is in the view."""
        view = self._view()
        roots = [
            r for r in (view.record.mountpoint, view.record.project) if holds(r, self._directory)
        ]
        here = os.path.relpath(self._directory, roots[0]) if roots else "."
        typed = word[: word.rfind("/") + 1]
        parent = os.path.normpath(os.path.join(here, typed))
        below = "" if parent == "." else f"{parent}/"
        request = messages.Diff(paths=(parent,) if below else ())
        found = set()
        for change in msgspec.convert(_ask(view, request), list[Change]):
            for path in (change.path, change.old_path):
                if path and path.startswith(below) and path != ".":
                    name, slash, _ = path.removeprefix(below).partition("/")
                    # Bare, these would be taken for an option or a home directory.
                    lead = typed or ("./" if name.startswith(("-", "~")) else "")
                    found.add(lead + name + ("/" if slash or change.type == "directory" else ""))
        return list(found)

    def _view(self) -> Entry:
        return selection.select(self._registry, self._directory, self._name)

    def _nearby(self) -> list[Entry]:
        views = self._registry.read().entries
        projects = {view.record.project for view in selection.holding(views, self._directory)}
        return [view for view in views if not projects or view.record.project in projects]


def _checkpoints(view: Entry) -> list[str]:
    points = msgspec.convert(_ask(view, messages.Checkpoints()), list[Checkpoint])
    return [
        point.name
        if point.name and point.name.isprintable() and point.name[0] != "-"
        else str(point.id)
        for point in points
    ]


def _ask(view: Entry, request: messages.Checkpoints | messages.Diff) -> Any:
    """Nothing, of a view that has crashed or is in another command's hands."""
    if connection := Connection.open(view.slot.directory):
        with closing(connection):
            return connection.call(request)
    lock = ViewLock.acquire(view.slot.directory) if view.record.state == "unmounted" else None
    if lock is None:
        return []
    from cowfs.service import verbs

    with (
        lock,
        claim.share(view.record.project),
        closing(stores.open_workspace(view.slot)) as opened,
    ):
        return msgspec.to_builtins(
            verbs.perform(opened, view, verbs.Call(request, os.getpid())).result
        )
