"""A publish from start to end, and its recovery.

The private views of a project share one through store, and take turns with it. Whatever is pending
there is a publish that was cut short, and whoever opens it next takes that back.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from cowfs.disk import entries, flushing, places, removal
from cowfs.engine.nodes import Node
from cowfs.engine.private.contents import ROLLED_BACK
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing.actions import Actions
from cowfs.engine.private.publishing.apply import Applier
from cowfs.engine.private.publishing.extras import Extras
from cowfs.engine.private.publishing.outline import Outline
from cowfs.engine.private.publishing.plan import plan
from cowfs.engine.private.records import (
    COMMITTING,
    PUBLISHING,
    RECEIPTS,
    UNDOING,
    UNNOTED,
    UNTIDY,
    Committing,
    Portion,
    Undoing,
)
from cowfs.engine.rulings import Rulings
from cowfs.engine.through import verify
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.through.past import Past
from cowfs.engine.through.plan import Plan, Policy
from cowfs.engine.through.records import HOLDS, REVERTED
from cowfs.engine.through.resolver import Resolver
from cowfs.engine.timeline import HISTORY, Purport, Retired
from cowfs.engine.trees import Tree
from cowfs.errors import Error
from cowfs.results import Side
from cowfs.store.stamps import stamp_of
from cowfs.store.table import number, one

UndoPlanner = Callable[[ThroughEngine, Retired], tuple[Past, Plan]]


class Publisher:
    def __init__(
        self,
        parts: Parts,
        uid: str,
        name: str,
        tree: Callable[[], Tree],
        catch_up: Callable[[], None],
    ) -> None:
        self._catch_up = catch_up
        self._parts = parts
        self._journal = parts.journal
        self._uid = uid.encode()
        self._name = name
        self._tree = tree

    def plan(self, side: Side | None, portion: Portion | None) -> tuple[Actions, Rulings]:
        """What a publish would do."""
        with self._turn() as project:
            return self._plan(project, side, portion, None)

    def publish(
        self, side: Side | None, order: Committing, tokens: list[bytes]
    ) -> tuple[Actions, Rulings]:
        """Returns once the project has it all. Raises with the project as it was."""
        with self._turn() as project:
            receipt, pid = os.urandom(16), order.pid
            project.restart()
            self._parts.timeline.expect_publish(project.timeline.epoch)
            self._journal.put(COMMITTING, b"", order)
            self._journal.put(PUBLISHING, b"", receipt)
            self._journal.sync()
            self._parts.frozen = True
            applier, extras = Applier(self._parts, project, pid), Extras(project, pid)
            try:
                actions, rulings = self._plan(project, side, order.portion, extras)
                actions.refuse_conflicts()
                applier.apply(actions)
                for path, content in rulings.written.items():
                    applier.doing = path
                    extras.write(path, content)
                extras.unlock()
                applier.finish(actions)
                project.parts.easing.restore()
                for node, note in applier.in_place:
                    self._note(project, node, note)
                project.flush()
            except (OSError, Error) as error:
                self._take_back(project)
                self.forget()
                if isinstance(error, OSError):
                    raise _failure(error, applier.doing) from error
                raise
            project.store.journal.put(RECEIPTS, self._uid, receipt)
            project.store.journal.put(UNTIDY, one(project.timeline.epoch), tokens)
            project.timeline.expect(Purport(idle=not project.timeline.mutations), [])
            project.commit(order.message, pid)
            project.barriers.pay_if_strict()  # The instant of commit.
            self._tidy(project)
        return actions, rulings

    def revert(self, publish: int, plan_undo: UndoPlanner, undoing: Undoing | None) -> None:
        """Take a publish out of the project again. Without `undoing`, only see that it can be."""
        with self._turn() as project:
            commit = project.store.journal.get(HISTORY, one(publish))
            if commit is None or commit.expired:
                raise Error(
                    "the project's history no longer has what that commit replaced",
                    hint="the `[history]` settings decide how much is kept",
                )
            past, steps = plan_undo(project, commit)
            if undoing is not None:
                self._journal.put(UNDOING, b"", undoing)
                self._journal.sync()
                self._parts.frozen = True
                self._expect_return(project, past, steps)
                project.store.journal.put(UNTIDY, one(project.timeline.epoch + 1), [])
                project.revert(commit, past, steps, undoing.pid)
                project.barriers.pay_if_strict()
                with contextlib.suppress(OSError):  # The next turn tries again.
                    self._note_returned(project)
                self._tidy(project)

    def was_reverted(self, publish: int) -> bool:
        with self._turn() as project:
            self._note_returned(project)  # Recovery is not over while large files are unreadable.
            return bool(project.store.journal.get(REVERTED, one(publish)))

    def collect(self, *, everything: bool) -> None:
        if os.path.lexists(self._parts.commons.publishing):
            with self._turn() as project:
                project.collect(everything=everything)

    def was_published(self) -> bool:
        """After a kill: whether the publish in flight got as far as its commit."""
        with self._turn() as project:
            self._note_returned(project)  # Recovery is not over while large files are unreadable.
            return project.store.journal.get(RECEIPTS, self._uid) == self._journal.get(
                PUBLISHING, b""
            )

    def forget(self) -> None:
        """No publish is in flight any more. The caller writes this along with its own records."""
        self._journal.put(PUBLISHING, b"", None)
        self._journal.put(COMMITTING, b"", None)
        self._parts.frozen = False

    def _plan(
        self,
        project: ThroughEngine,
        side: Side | None,
        portion: Portion | None,
        extras: Extras | None,
    ) -> tuple[Actions, Rulings]:
        self._catch_up()  # With what others published while this view waited for its turn.
        parts, outline = self._parts, Outline(self._parts.state, portion)
        while True:
            planner = plan(parts, project, outline, Rulings(), side)
            if not planner.touched:
                return planner.actions, Rulings()
            since = parts.timeline.baseline.time
            rulings = parts.conventions.rule(
                self._tree(), project.tree(), planner.touched, since, self._name
            )
            if extras is None or rulings.locks <= extras.locks:
                return plan(parts, project, outline, rulings, side).actions, rulings
            for path in sorted(rulings.locks - extras.locks):
                extras.lock(path)
            parts.lower.release()  # What was read before the locks may have changed.

    @contextlib.contextmanager
    def _turn(self) -> Iterator[ThroughEngine]:
        commons = self._parts.commons
        root = places.path_of(self._parts.live.root.fd)
        with entries.locked(commons.directory):
            if not os.path.lexists(commons.publishing):
                self._make_store(root)
            terms = replace(self._parts.terms, quota=None)
            project = ThroughEngine(root, commons.publishing, self._parts.conventions, terms=terms)
            with contextlib.closing(project), project:
                project.parts.publishes = True
                project.prepare()
                self._take_back(project)
                self._tidy(project)
                yield project

    def _make_store(self, root: str) -> None:
        commons = self._parts.commons
        try:
            removal.remove_tree(draft := commons.publishing + ".new")
            ThroughEngine(root, draft, self._parts.conventions, create=True).close()
            entries.rename(commons.directory, b"publishing.new", commons.directory, b"publishing")
            flushing.flush(commons.directory)
        except OSError as error:
            raise Error(f"cannot make a journal in {commons.path}: {error.strerror}") from error

    def _take_back(self, project: ThroughEngine) -> None:
        """Rewind what is pending. Whatever the user has edited since stays."""
        if project.timeline.mutations:
            past = project.past(project.timeline.baseline)
            steps = project.plan(project.survey(past), Policy())
            if project.timeline.state.doubtful:  # What was saved may not have reached the disk.
                steps.steps = [s for s in steps.steps if verify.is_sound(project.parts, past, s)]
            self._expect_return(project, past, steps)
            project.timeline.expect(Purport(), [])
            project.rewind(past, steps, os.getpid())
        with contextlib.suppress(OSError):  # The next turn tries again.
            self._note_returned(project)

    def _expect_return(self, project: ThroughEngine, past: Past, steps: Plan) -> None:
        """The files that a rewind puts back get new ctimes, and the views must not take those for
        edits. The list outlasts a kill."""
        journal = project.store.journal
        returning = {*past.objects, *past.homes}.difference(steps.kept_objects)
        journal.put(UNNOTED, b"", sorted(returning.union(journal.get(UNNOTED, b"") or ())))

    def _note_returned(self, project: ThroughEngine) -> None:
        journal, resolver = project.store.journal, Resolver(project.parts)
        returned = journal.get(UNNOTED, b"")
        if returned is None:
            return
        for epoch, _ in list(journal.scan(UNTIDY)):
            self._drop_links(project, epoch)  # First, since it changes ctimes once more.
        for node in filter(None, map(resolver.node, returned)):
            known = project.parts.ledger.require(node.id).stamp
            if node.kind == stat.S_IFREG and stamp_of(project.parts.live.status(node)) == known:
                self._note(project, node, ROLLED_BACK)
        journal.put(UNNOTED, b"", None)

    def _note(self, project: ThroughEngine, node: Node, note: bytes) -> None:
        path = self._parts.commons.note_version(project.parts.live.status(node), note)
        self._parts.unflushed.made(path)
        if project.barriers.strict:
            self._parts.unflushed.flush()

    def _drop_links(self, project: ThroughEngine, epoch: bytes) -> None:
        """The store's, where a removed name's content lives on in the project: they would show in
        link counts. A link elsewhere is none that an undo could find."""
        resolver = Resolver(project.parts)
        for key, _ in project.store.journal.scan(HOLDS, epoch, epoch + b"\xff"):
            node = resolver.node(number(key, 1))
            if not (node and node.held and project.status(node).st_nlink):
                continue
            if node.parent is not None or resolver.search(node.id):
                record = project.parts.ledger.require(node.id)
                project.parts.ledger.put(node.id, replace(record, links_left=True))
                project.naming.release(node)

    def _tidy(self, project: ThroughEngine) -> None:
        """Tell the forks, and drop links. What fails here is left for the next turn."""
        journal = project.store.journal
        with contextlib.suppress(OSError):
            for epoch, tokens in list(journal.scan(UNTIDY)):
                for token in tokens:
                    self._parts.commons.announce(token)
                    self._parts.unflushed.written(b"versions")
                self._parts.unflushed.flush()
                self._drop_links(project, epoch)
                journal.put(UNTIDY, epoch, None)
                while project.reclaim():
                    pass


def _failure(error: OSError, path: bytes) -> Error:
    return Error(
        f"cannot publish {os.fsdecode(path) or 'the view'}: {error.strerror}",
        paths=[os.fsdecode(path)] if path else [],
        hint="the project is as it was and the changes are still pending; remove the cause and"
        " commit again",
    )
