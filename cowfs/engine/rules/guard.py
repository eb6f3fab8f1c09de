"""Deciding what the rules allow, and following the nodes as they move."""

import stat
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cowfs.engine.caches import Adapter
from cowfs.engine.nodes import Node
from cowfs.engine.parts import CommonParts
from cowfs.engine.rules import standing
from cowfs.engine.rules.denials import Act, Denials
from cowfs.engine.rules.files import GuardedFiles
from cowfs.engine.rules.lender import Lender
from cowfs.engine.rules.links import Links
from cowfs.engine.rules.naming import GuardedNaming
from cowfs.engine.rules.standing import Standing
from cowfs.engine.trees import join

if TYPE_CHECKING:
    from cowfs.engine.engine import Engine

Place = tuple[Node, bytes]


class Guard:
    """A view's operations under its rules. A file is protected if any of its names is."""

    def __init__(self, engine: "Engine", parts: CommonParts) -> None:
        rules, nodes = parts.terms.rules, engine.nodes
        self.naming = GuardedNaming(engine.naming, self)
        self.files = GuardedFiles(engine.files, self)
        self._engine = engine
        self._denials = Denials(parts)
        hidden = [Links(engine, rules.deny_read)] if rules.deny_read else []
        fixed = [Links(engine, rules.deny_write)] if rules.deny_write else []
        self._links = {"read": hidden, "write": hidden + fixed}
        self._lender: Lender | None = None
        self._top = standing.of_project(rules)
        self._directories = {engine.root: self._top}
        self._last_names: dict[Node, tuple[bytes, Standing]] = {}
        """Of protected files. One that is open stays protected when the user replaces it."""
        self._drop = nodes.dropping
        nodes.placed, nodes.dropping = self._follow, self._forget
        for name, node in engine.root.children.items():
            self._follow(node, engine.root, name)

    def standing_in_for(self, adapter: Adapter) -> Adapter:
        self._lender = Lender(adapter, self._may_lend)
        return self._lender

    def check(self, act: Act, node: Node, pid: int) -> None:
        if found := self._objection(act, node):
            raise self._denials.refusal(act, *found, pid)

    def allows(self, act: Act, node: Node) -> bool:
        return self._objection(act, node) is None

    def _objection(self, act: Act, node: Node) -> tuple[bytes, str] | None:
        """The path that keeps an object from being read or changed, and why."""
        if node.is_directory:
            reason = _reason(act, self._of(node), node.kind)
            return (node.path() or b"", reason) if reason else None
        found = self._by_known_names(act, node)
        if found or not self._links[act] or not self._has_unknown_names(node):
            return found
        for links in self._links[act]:
            links.bring_in(node)
        return self._by_known_names(act, node)

    def check_name(self, directory: Node, name: bytes, kind: int, pid: int) -> None:
        """Before an object of this kind takes the name, or whatever has it loses it."""
        here = self._of(directory).below(name)
        if here.on_the_way and kind != stat.S_IFLNK:
            found = self._engine.lookup(directory, name)
            kind = found[0].kind if found else kind
        if reason := _reason("write", here, kind):
            raise self._denials.refusal("write", _path(directory, name), reason, pid)

    def check_move(self, start: Place, end: Place, pid: int) -> None:
        """Nothing may leave a protected path or come to one, however deep in a directory."""
        self.check_name(*start, 0, pid)
        found = self._engine.lookup(*start)
        self.check_name(*end, found[0].kind if found else 0, pid)
        if not found or not found[0].is_directory:
            return
        here, there = (self._of(directory).below(name) for directory, name in (start, end))
        # Even if it is empty: in a private view, what the user adds to it later would follow it.
        if escaped := here.escaped_at(there):
            raise self._denials.refusal("write", _path(*start), escaped, pid)
        # So whatever is protected in it here would be protected there too.
        for path, reason in self._protected_in(found[0], _path(*end), there):
            raise self._denials.refusal("write", path, reason, pid)

    def _protected_in(self, top: Node, path: bytes, here: Standing) -> Iterator[tuple[bytes, str]]:
        waiting = [(top, path, here)]
        while waiting:
            directory, path, above = waiting.pop()
            for name in self._engine.names(directory) if above.may_deny_below else ():
                here = above.below(name)
                matters = here.unchangeable or here.may_deny_below
                if matters and (found := self._engine.lookup(directory, name)):
                    if reason := _reason("write", here, found[0].kind):
                        yield join(path, name), reason
                    elif found[0].is_directory:
                        waiting.append((found[0], join(path, name), here))

    def _of(self, directory: Node) -> Standing:
        """A directory that has left the tree keeps its last. One that is yet to enter has none."""
        return self._directories.get(directory, self._top)

    def _by_known_names(self, act: Act, node: Node) -> tuple[bytes, str] | None:
        for directory, name in node.places():
            if reason := _reason(act, self._of(directory).below(name), node.kind):
                return _path(directory, name), reason
        if node.parent is None and node in self._last_names:
            path, here = self._last_names[node]
            return (path, reason) if (reason := _reason(act, here, node.kind)) else None
        return None

    def _has_unknown_names(self, node: Node) -> bool:
        return self._engine.status(node).st_nlink > len(node.places())

    def _may_lend(self, number: int, for_writing: bool) -> bool:
        node = self._engine.nodes.by_number[number]
        return not self._by_known_names("write" if for_writing else "read", node)

    def _follow(self, node: Node, directory: Node, name: bytes) -> None:
        """An abort or an outside edit can bring under a rule what is lent or cached."""
        waiting = [(node, directory, name)]
        while waiting:
            node, directory, name = waiting.pop()
            here = self._of(directory).below(name)
            if not node.is_directory:
                self._follow_file(node, directory, name, here)
            elif self._directories.get(node) is not here:
                self._directories[node] = here
                waiting += [(child, node, name) for name, child in node.children.items()]

    def _follow_file(self, node: Node, directory: Node, name: bytes, here: Standing) -> None:
        if not node.aliases:
            self._last_names.pop(node, None)
        if not here.unchangeable:
            return
        if here.unreadable or node not in self._last_names:
            self._last_names[node] = _path(directory, name), here
        if node.loaned and self._lender is not None:
            self._lender.withhold(node.number)
        if here.unreadable:
            self._engine.caches.stale_content(node)

    def _forget(self, node: Node) -> None:
        self._directories.pop(node, None)
        self._last_names.pop(node, None)
        self._drop(node)


def _reason(act: Act, here: Standing, kind: int) -> str | None:
    if act == "read":
        return here.unreadable
    return here.unchangeable or (here.on_the_way if kind == stat.S_IFLNK else None)


def _path(directory: Node, name: bytes) -> bytes:
    return directory.path(name) or name
