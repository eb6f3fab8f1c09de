"""From the overlay's entries and the project as it is now, to the actions of a publish."""

import stat

from msgspec.structs import replace

from cowfs.engine.nodes import Node
from cowfs.engine.private.appearance import is_overtaken
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing import reasons
from cowfs.engine.private.publishing.actions import (
    Actions,
    Arrival,
    Clash,
    Finish,
    Sighting,
    Spot,
    Update,
)
from cowfs.engine.private.publishing.arbiter import Arbiter
from cowfs.engine.private.publishing.judge import Judge, Outcome, Verdict
from cowfs.engine.private.publishing.outline import Outline
from cowfs.engine.private.records import ROOT_ID, Entry, Object, Place
from cowfs.engine.rulings import Rulings, Touched
from cowfs.engine.through.engine import ThroughEngine
from cowfs.engine.trees import join
from cowfs.results import Side

_UNSEEN = Entry(0, 0)


class Planner:
    """Changes nothing. It goes by paths: the project's object at an origin is the view's object,
    whatever its inode, since editors save by renaming."""

    def __init__(
        self,
        parts: Parts,
        project: ThroughEngine,
        outline: Outline,
        rulings: Rulings,
        side: Side | None,
        stuck: frozenset[tuple[Node, bytes]] = frozenset(),
    ) -> None:
        self._stuck = stuck
        self._parts = parts
        self._project = project
        self._outline = outline
        self._record = outline.record
        self._judge = Judge(parts, project)
        self.actions = Actions()
        self.touched: list[Touched] = []
        self._arbiter = Arbiter(parts.conventions, rulings, side, self.actions)
        self._origins: dict[int, Sighting | None] = {}
        self._sources: dict[int, list[Sighting]] = {}
        self._leaving: set[tuple[Node, bytes]] = set()
        self._updated: dict[tuple[int, Node], bool] = {}
        self._named: set[int] = set()
        self._backups: set[int] = set()
        self._claim_sources()
        self._waiting = [Spot(ROOT_ID, b"", project.root)]
        while self._waiting:
            self._visit(self._waiting.pop())
        self._update_other_links()

    def unmoved(self) -> frozenset[tuple[Node, bytes]]:
        """The names that were counted as free, though their moves are not to be."""
        sources = (source for group in self._sources.values() for source in group)
        return frozenset((source.directory, source.name) for source in sources)

    def _directory(self, object_id: int) -> Node | None:
        if object_id == ROOT_ID:
            return self._project.root
        sighting = self._origin(object_id)
        return sighting.node if sighting else None

    def _origin(self, object_id: int) -> Sighting | None:
        """What the project has at an object's origin, if it is of the same type."""
        chain, current = [], object_id
        while current != ROOT_ID and current not in self._origins:
            base = self._record(current).base
            self._origins[current] = None
            if base is not None:
                chain.append((current, base.origin))
                current = base.origin.directory
        for current, origin in reversed(chain):
            self._origins[current] = self._sight_as(origin, current)
        return self._origins[object_id]

    def _sight_as(self, place: Place, object_id: int) -> Sighting | None:
        sighting = self._judge.sight(self._directory(place.directory), place.name)
        return sighting if sighting and sighting.node.kind == self._record(object_id).kind else None

    def _claim_sources(self) -> None:
        """A name that an object left is the source of a move, if the object got another."""
        for object_id, places in self._outline.vacated.items():
            for place in places[: self._outline.arrivals[object_id]]:
                source = self._sight_as(place, object_id)
                if source is None:
                    continue
                path = source.directory.path(source.name) or b""
                if self._is_backup(object_id, place, source, path):
                    self._backups.add(object_id)
                    continue
                if source.node.is_directory or not self._parts.conventions.has_rules(path):
                    self._sources.setdefault(object_id, []).append(source)
                    self._leaving.update({(source.directory, source.name)} - self._stuck)

    def _is_backup(self, object_id: int, place: Place, source: Sighting, path: bytes) -> bool:
        """The view moved a file aside and made a new one, as editors do. If the project has
        edited it meanwhile, that edit belongs with the name and not with the old copy."""
        child, record = (
            self._outline.entries[place.directory][place.name].child,
            self._record(object_id),
        )
        if not child or record.kind != stat.S_IFREG or self._record(child).base is not None:
            return False
        return self._judge.is_changed(object_id, record, source) or self._judge.is_stale(
            record, path
        )

    def _visit(self, spot: Spot) -> None:
        record = self._record(spot.id)
        if spot.id not in self._outline.mtimes:
            self._outline.mtimes[spot.id] = self._final_mtime(spot, record)
        finish = Finish(spot, record, spot.node is None, self._outline.mtimes[spot.id])
        self.actions.finishes.append(finish)
        for name, entry in self._outline.entries.get(spot.id, {}).items():
            self._parts.contents.release()
            self._name(spot, name, entry)

    def _final_mtime(self, spot: Spot, record: Object) -> int | None:
        """The view's, unless the project has changed the directory since. Then it must be new."""
        theirs = spot.node and self._project.parts.live.status(spot.node)
        if record.mtime is None:
            return theirs.st_mtime_ns if theirs else None
        return None if theirs and is_overtaken(record, theirs) else record.mtime.ns

    def _name(self, spot: Spot, name: bytes, entry: Entry) -> None:
        path, place = join(spot.path, name), Place(spot.id, name)
        theirs = self._judge.sight(spot.node, name)
        if not entry.child:
            pinned = not entry.base and self._parts.conventions.needs_basis(path)
            if theirs is not None and not pinned:
                self._remove(theirs, entry, path, place)
            return
        record = self._record(entry.child)
        stays = entry.child == entry.base
        self._named.add(entry.child)
        if not stays or self._judge.differs(entry.child, record):
            self._touch(path, entry, theirs, record.is_directory)
        elif not record.is_directory and not record.unresolved:
            self.actions.adjusted += (
                [path] if record.strata and self._has_moved_on(entry, theirs) else []
            )
            return
        if self._arbiter.is_withheld(path) or not self._is_resolved(path, place, entry.child):
            return
        splits = self._splits_a_pair(spot, name, record)
        if splits and not self._arbiter.ours_wins(Clash(path, place, reasons.COMPANION)):
            return
        if theirs is not None and (theirs.directory, name) in self._stuck:
            self._arbiter.ours_wins(Clash(path, place, reasons.IN_THE_WAY))
            return
        if theirs is not None and (theirs.directory, name) in self._leaving:
            theirs = None
        if stays and record.is_directory:
            self._keep_directory(spot, name, entry, theirs)
        elif stays and theirs is not None and theirs.node.kind == record.kind:
            self._update(entry.child, theirs, path, place)
        else:
            self._bring(spot, name, entry, theirs)

    def _has_moved_on(self, entry: Entry, theirs: Sighting | None) -> bool:
        """Whether the project has something else than the base. A stamp will do to tell."""
        base = self._record(entry.base).base
        return not (theirs and base and self._parts.contents.is_unchanged(base, theirs.status))

    def _splits_a_pair(self, spot: Spot, name: bytes, record: Object) -> bool:
        if spot.node is None or not record.strata:
            return False
        decided = self._outline.entries[spot.id]
        others = [each for each in self._parts.conventions.companions(name) if each not in decided]
        return self._judge.has_lost_companion(record, spot.node, others)

    def _is_resolved(self, path: bytes, place: Place, object_id: int) -> bool:
        record = self._record(object_id)
        top = record.strata[-1].epoch if record.strata else 0
        if top and self._parts.integrity.is_doubtful(top, b"%d" % object_id):
            return self._arbiter.ours_wins(Clash(path, place, reasons.DOUBTFUL))
        if self._judge.has_markers(object_id, record):
            return self._arbiter.ours_wins(Clash(path, place, reasons.MARKERS))
        if record.unresolved and record.unresolved == signature(self._parts, object_id):
            return self._arbiter.ours_wins(Clash(path, place, reasons.UNRESOLVED))
        return True

    def _keep_directory(
        self, spot: Spot, name: bytes, entry: Entry, theirs: Sighting | None
    ) -> None:
        path, object_id, record = join(spot.path, name), entry.child, self._record(entry.child)
        if theirs is not None and theirs.node.is_directory:
            self._waiting.append(Spot(object_id, path, theirs.node, spot))
            return
        lost = theirs is not None or not entry.reported_lost
        inside = Spot(object_id, path, None, spot, lost=lost or spot.lost, needed=False)
        arrival = Arrival(spot, name, object_id, record, record.attributes, theirs, inside=inside)
        self.actions.arrivals.append(arrival)
        self.actions.adjusted.append(path)
        self._waiting.append(inside)

    def _update(self, object_id: int, theirs: Sighting, path: bytes, place: Place) -> bool:
        """Plan the change to an object that the project has. False if the view's side lost."""
        key = object_id, theirs.node  # An editor's save may have split its links in the project.
        if key not in self._updated:
            self._updated[key] = self._plan_update(object_id, theirs, path, place)
        return self._updated[key]

    def _plan_update(self, object_id: int, theirs: Sighting, path: bytes, place: Place) -> bool:
        record = self._record(object_id)
        assert record.base is not None
        was, mode = record.base.attributes.mode, record.attributes.mode
        both_chmodded = was != mode and theirs.status.st_mode not in (was, mode)
        if both_chmodded and not self._arbiter.ours_wins(Clash(path, place, reasons.MODES)):
            return False
        written = self._judge.is_written(object_id, record)
        if written:
            verdict = self._weigh(path, place, object_id, object_id, theirs)
        elif self._judge.is_changed(object_id, record, theirs):
            verdict = Verdict(Outcome.THEIRS)
            self.actions.adjusted.append(path)
            if record.base.origin not in record.places:  # The rename carries the project's edit.
                self.actions.merged.append(Clash(path, place, ""))
        else:
            verdict = Verdict(Outcome.OURS)
        if verdict.outcome is Outcome.CONFLICT:
            return False
        ours, merged = verdict.outcome is Outcome.OURS, verdict.text
        times = ours and (bool(record.strata) or record.mtime is not None)
        write = written and (ours or merged is not None)
        if write or times or record.attributes != record.base.attributes:
            self.actions.updates.append(Update(theirs, object_id, record, write, merged, times))
        if record.strata:
            self.actions.files.append(path)
        elif record.kind == stat.S_IFREG:
            self.actions.retouched[path] = theirs.status
        return True

    def _weigh(
        self, path: bytes, place: Place, object_id: int, base_id: int, theirs: Sighting
    ) -> Verdict:
        """The judge's verdict, once conflicts that the view wins have become its own."""
        verdict = self._judge.weigh(path, object_id, base_id, theirs)
        clash = Clash(path, place, verdict.reason, verdict.text)
        if verdict.outcome is Outcome.MERGED and not self._arbiter.is_imposed(path):
            self.actions.merged.append(clash)
            self.actions.adjusted.append(path)
        elif verdict.outcome is Outcome.THEIRS:
            self.actions.adjusted += [] if self._is_same(object_id, theirs) else [path]
        elif verdict.outcome is not Outcome.OURS and self._arbiter.ours_wins(clash):
            return Verdict(Outcome.OURS)
        return verdict

    def _is_same(self, object_id: int, theirs: Sighting) -> bool:
        return self._judge.is_identical(object_id, self._record(object_id), theirs)

    def _bring(self, spot: Spot, name: bytes, entry: Entry, theirs: Sighting | None) -> None:
        """Plan for an object of the view to take a name in the project."""
        path, place = join(spot.path, name), Place(spot.id, name)
        object_id, record = entry.child, self._record(entry.child)
        arrival = Arrival(spot, name, object_id, record, record.attributes)
        sources = self._sources.get(object_id)
        arrival.moves = bool(sources)
        arrival.source = sources[-1] if sources else self._origin(object_id)
        if not arrival.moves and (record.is_directory or object_id in self._backups):
            arrival.source = None
        if self._is_there(arrival, entry, theirs) or not self._may_come(arrival, entry, theirs):
            return
        if theirs is not None and not self._make_way(arrival, entry, theirs):
            return
        if arrival.source is not None and not record.is_directory:
            self._update(object_id, arrival.source, path, place)
        if sources:
            sources.pop()
        spot.require()
        self.actions.arrivals.append(arrival)
        if record.is_directory:
            node = arrival.source.node if arrival.source else None
            arrival.inside = Spot(object_id, path, node, spot)
            self._waiting.append(arrival.inside)
        elif record.kind == stat.S_IFREG:
            self.actions.files.append(path)

    def _is_there(self, arrival: Arrival, entry: Entry, theirs: Sighting | None) -> bool:
        """The project has made the same, or the same rename, as a fork's source does."""
        record, path = arrival.record, join(arrival.spot.path, arrival.name)
        if theirs is None or arrival.source is not None or theirs.node.kind != record.kind:
            return False
        if record.is_directory:
            if entry.base and self._record(entry.base).is_directory:
                return False  # The view put it in the place of another, which has to go first.
            self._waiting.append(Spot(arrival.id, path, theirs.node, arrival.spot))
            return True
        same = not entry.base and self._is_same(arrival.id, theirs)
        if same and theirs.status.st_mode == record.attributes.mode:
            self.actions.present.setdefault(arrival.id, theirs)
            return True
        return False

    def _may_come(self, arrival: Arrival, entry: Entry, theirs: Sighting | None) -> bool:
        """Whether the view's object can be had, and still has a place in the project."""
        spot, record = arrival.spot, arrival.record
        path, place = join(spot.path, arrival.name), Place(spot.id, arrival.name)
        orphaned = record.base is not None and arrival.source is None
        if orphaned and record.needs_lower and not record.strata and entry.child == entry.base:
            self.actions.adjusted.append(path)
            return False  # Only its attributes changed, and the view no longer shows it.
        if orphaned and record.needs_lower:
            reason = reasons.BROKEN
        elif spot.lost and (entry.base or not self._parts.conventions.has_rules(path)):
            reason = reasons.PARENT_GONE
        elif theirs is None and (
            (orphaned and arrival.id not in self._backups) or self._was_deleted(entry)
        ):
            reason = reasons.DELETED_IN_PROJECT
        else:
            return True
        return self._arbiter.ours_wins(Clash(path, place, reason))

    def _was_deleted(self, entry: Entry) -> bool:
        """Whether the project deleted a file that the view replaced, as editors do to edit it."""
        if not entry.base or entry.base in self._sources or self._outline.arrivals[entry.base]:
            return False
        return (
            not self._record(entry.base).is_directory and not self._record(entry.child).is_directory
        )

    def _make_way(self, arrival: Arrival, entry: Entry, theirs: Sighting) -> bool:
        """Plan for what the project has under the name to go."""
        path, place = join(arrival.spot.path, arrival.name), Place(arrival.spot.id, arrival.name)
        was = self._record(entry.base) if entry.base else None
        if not theirs.node.is_directory and not arrival.record.is_directory:
            verdict = self._weigh(path, place, arrival.id, entry.base, theirs)
            if verdict.outcome is Outcome.THEIRS and not self._is_same(arrival.id, theirs):
                verdict = Verdict(Outcome.MERGED, text=self._judge.read(theirs))
            if was and was.base and was.base.attributes.mode == arrival.attributes.mode:
                kept = stat.S_IFMT(theirs.status.st_mode) == arrival.record.kind
                mode = theirs.status.st_mode if kept else arrival.attributes.mode
                arrival.attributes = replace(arrival.attributes, mode=mode)
            arrival.replaces, arrival.merged = theirs, verdict.text
            return verdict.outcome is not Outcome.CONFLICT
        if was is None or was.kind != theirs.node.kind:
            same_kind = theirs.node.is_directory and arrival.record.is_directory
            if not self._arbiter.ours_wins(
                Clash(path, place, reasons.BOTH_ADDED if same_kind else reasons.TYPES)
            ):
                return False
            return self._remove(theirs, entry, path, place, forced=True)
        if self._remove(theirs, entry, path, place):
            return True
        if arrival.source is None and theirs.node.is_directory and arrival.record.is_directory:
            self._waiting.append(Spot(arrival.id, path, theirs.node, arrival.spot))
        self.actions.adjusted.append(path)
        return False

    def _remove(
        self, top: Sighting, entry: Entry, path: bytes, place: Place, *, forced: bool = False
    ) -> bool:
        """Plan the removal of all from `top` down. False if any of it has to stay."""
        found = [(top, entry, path, place, forced)]
        staying: set[Node] = set()
        going = []
        for theirs, known, where, at, doomed in found:
            if (theirs.directory, theirs.name) in self._leaving:
                continue
            if (theirs.directory, theirs.name) in self._stuck:
                staying.update(theirs.directory.lineage())
                self.actions.adjusted.append(where)
                continue
            if not known.child or theirs is not top:
                self._touch(where, known, theirs, theirs.node.is_directory, deleted=True)
            clash = None if doomed else self._objection(theirs, known, where, at, top)
            withheld = self._arbiter.is_withheld(where)
            goes = not withheld and (clash is None or self._arbiter.ours_wins(clash))
            if goes:
                going.append(theirs)
                self.actions.files += [where] if theirs.node.kind == stat.S_IFREG else []
            else:
                staying.update(theirs.directory.lineage())
            ruled = self._parts.conventions.has_rules(where) and not withheld
            if theirs.node.is_directory and (goes or ruled):
                whiteouts = self._outline.entries.get(known.base, {})
                for name in self._project.names(theirs.node):
                    if child := self._judge.sight(theirs.node, name):
                        below = (
                            whiteouts.get(name, _UNSEEN),
                            join(where, name),
                            Place(known.base, name),
                        )
                        found.append((child, *below, doomed or (clash is not None and not ruled)))
        for theirs in reversed(going):
            if theirs.node not in staying or not theirs.node.is_directory:
                self.actions.removals.append(theirs)
                self._leaving.add((theirs.directory, theirs.name))
        return (top.directory, top.name) in self._leaving

    def _objection(
        self, theirs: Sighting, entry: Entry, path: bytes, place: Place, top: Sighting
    ) -> Clash | None:
        if not entry.base:
            return Clash(
                path, place, reasons.BOTH_ADDED if theirs is top else reasons.ADDED_IN_DELETED
            )
        was = self._record(entry.base)
        if self._judge.is_changed(entry.base, was, theirs):
            return Clash(path, place, reasons.DELETED_IN_VIEW)
        return Clash(path, place, reasons.STALE) if self._judge.is_stale(was, path) else None

    def _update_other_links(self) -> None:
        """A file that the view changed and then unlinked may live on under a name it never met."""
        for object_id, places in self._outline.vacated.items():
            record = self._record(object_id)
            if object_id in self._named or record.is_directory or record.base is None:
                continue
            if record.base.links + record.links > 0 and self._judge.differs(object_id, record):
                theirs = self._origin(object_id)
                if theirs is not None:
                    path = theirs.directory.path(theirs.name) or b""
                    if self._is_resolved(path, places[0], object_id):
                        self._update(object_id, theirs, path, places[0])

    def _touch(
        self,
        path: bytes,
        entry: Entry,
        theirs: Sighting | None,
        is_directory: bool,
        *,
        deleted: bool = False,
    ) -> None:
        if not self._parts.conventions.has_rules(path):
            return
        was = self._record(entry.base) if entry.base else None
        if was is None or was.base is None:
            base = None
            contested = theirs is not None and (
                deleted or not (is_directory and theirs.node.is_directory)
            )
        else:
            base = self._parts.contents.saved_base(entry.base, was.base)
            contested = theirs is None or self._judge.is_changed(entry.base, was, theirs)
        self.touched.append(Touched(path, is_directory, deleted, contested, base, entry.basis))


def plan(
    parts: Parts, project: ThroughEngine, outline: Outline, rulings: Rulings, side: Side | None
) -> Planner:
    """A move that loses a conflict leaves its source in place, which may stop another move."""
    stuck: frozenset[tuple[Node, bytes]] = frozenset()
    while True:
        planner = Planner(parts, project, outline, rulings, side, stuck)
        if planner.actions.conflicts or planner.unmoved() <= stuck:
            return planner
        stuck |= planner.unmoved()


def signature(parts: Parts, object_id: int) -> int:
    """A number that any change to an object in the view changes."""
    record = parts.state.object(object_id)
    top = parts.contents.top_status(object_id, record).st_ctime_ns if record.strata else 0
    return max(1, record.ctime, top)
