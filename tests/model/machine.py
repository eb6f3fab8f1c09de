"""A view and its model, a plain directory, taken through the same history.

While the model is *sure*, every operation must end as it does there, and the view must show the
same tree. An outside edit to something that the view has not changed is made in the model too. One
that may clash leaves the checkpoints before it, and a private view itself, without a model. Then a
verb must either refuse and change nothing, or keep every mark that was written outside, and the
model is taken anew from the project.

settling.py has more rules. To add a verb, write a rule that calls it on `self.view` and brings
`self.points` and the model up to date. Where it cannot tell the result, it calls `lose_track` or
`adopt_project`.
"""

import contextlib
import itertools
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from cowfs.errors import ConflictError, OutsideEditError
from tests.engine.acts import OnDirectory, outcome, populate
from tests.model.operations import (
    DESCRIBING,
    NAMING,
    WRITING,
    Choices,
    draw_operation,
    paths_of,
)
from tests.model.trees import assert_equal, copy, marks, read_directory, stamps, write_out
from tests.support.snapshot import assert_same, snapshot

ANYTHING = NAMING + WRITING + DESCRIBING
EDITS = ["append", "save", "rename", "write"] * 3 + ["unlink", "link", "mkdir", *ANYTHING]
A_FEW = st.integers(1, 4)
SELDOM = st.sampled_from([False, False, False, True])
CONSENTS = st.sampled_from(["keep_outside", None, "force"])
SIDES = st.sampled_from(["theirs", None, "ours"])


def surroundings(paths):
    return {"", *paths, *(path.rpartition("/")[0] for path in paths)}


@dataclass
class Point:
    """A checkpoint or the baseline. An outside edit takes away what it makes untrue."""

    name: str
    model: Path | None
    shown: dict | None
    """The view's own tree, if it was looked at."""
    project: dict | None
    """A snapshot, which also has the holes."""
    deleted: set = field(default_factory=set)
    """The outside marks in files that the view has deleted since."""


class Machine(RuleBasedStateMachine):
    def __init__(self, place, subject, mode, tally):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir=place))
        self.project, self.model = self.root / "project", self.root / "model"
        self.subject, self.mode, self.private = subject, mode, mode == "private"
        self.tally, self.numbers = tally, itertools.count()
        self.view = None
        self.edited = set()
        """The inodes in the project that were edited outside."""
        self.links_are_true = True
        """Until force may have put somebody's directory, with hard links in it, in the store."""
        self.times_are_true = True
        """Until a verb may have touched files, or the directories above what it settled."""
        self.last_verb = 0
        """Marks with higher numbers were written since the latest commit or abort."""

    @initialize(durability=st.sampled_from(["fast", "strict"]), holds_nodes=st.booleans())
    def begin(self, durability, holds_nodes):
        populate(self.project)
        (self.project / "a/d").write_text("".join(f"line {n}\n" for n in range(2000)))
        for path in [self.project, *self.project.rglob("*")]:
            os.utime(path, ns=(7, 7), follow_symlinks=False)
        self.view = self.subject(self.root, self.mode, durability, holds_nodes)
        self.start_from_project()
        self.tally[f"{durability} histories"] += 1

    def teardown(self):
        if self.view is not None:
            self.view.stop()
        shutil.rmtree(self.root)

    # The model

    def adopt_project(self):
        copy(self.project, self.model)
        self.sure = True

    def adopt_view(self):
        if not self.private:
            self.adopt_project()
        elif self.calm:
            write_out(self.view.tree(), self.model)
            self.sure = True
        else:
            self.sure = False

    def start_from_project(self):
        self.adopt_project()
        self.calm = self.times_are_true = True
        """No outside edit may have clashed."""
        self.committed = set()
        """The marks that the latest partial commit has put beyond any abort."""
        self.points, self.anchor = [self.point("baseline")], None
        self.touched = set()
        """The paths that the view may have changed since the baseline."""
        self.published = stamps(self.project)
        """What a private view must leave the project as."""
        self.overwritten = set()
        """The outside marks that the view has itself removed."""
        self.settled = marks(read_directory(self.project), "view")

    def point(self, name, *, look=False):
        model = copy(self.model, self.root / f"point-{next(self.numbers)}") if self.sure else None
        return Point(name, model, self.view.tree() if look else None, snapshot(self.project))

    def lose_track(self):
        self.calm, self.committed = False, set()
        for point in self.points:
            point.model = point.shown = point.project = None
        if self.private:
            self.sure = False
        else:
            self.adopt_project()

    def choices(self, data, tree, author, near=None):
        return Choices(data, tree, b"<%s %d>" % (author, next(self.numbers)), near)

    def is_untouched(self, path, tree):
        names = tree[path].group or [path]
        return not any(
            name == other or name.startswith(f"{other}/")
            for name in names
            for other in self.touched
        )

    def tree(self):
        return read_directory(self.model) if self.sure else self.view.tree()

    def note_removed_marks(self, operation, before):
        removed = before and before - marks(self.tree(), "outside")
        self.overwritten |= removed
        for point in self.points if operation[0] in ("unlink", "rename") else ():
            point.deleted |= removed

    def carries_an_outside_edit(self, operation, tree):
        """A through view takes that for an outside edit of the file's new name."""
        moved = paths_of(operation) if operation[0] in ("rename", "link") else ()
        return any((self.project / p).lstat().st_ino in self.edited for p in moved if p in tree)

    # Work in the view

    def work(self, data, kinds, count, near=None):
        """Returns the paths concerned."""
        paths = set()
        for _ in range(count):
            tree = self.tree()
            operation = draw_operation(self.choices(data, tree, b"view", near), kinds)
            if operation is None:
                continue
            note(f"# in the view: {operation!r:.100}")
            for path in paths_of(operation):
                paths.update([path, *(tree[path].group if path in tree else ())])
            carries = not self.private and self.carries_an_outside_edit(operation, tree)
            result = outcome(self.view.do, operation)
            if self.sure:
                assert result == outcome(OnDirectory(self.model), operation)
            if carries:
                self.lose_track()
            self.note_removed_marks(operation, marks(tree, "outside"))
            self.tally["operations"] += 1
        self.touched |= paths
        return paths

    @rule(data=st.data(), count=A_FEW)
    def change_names(self, data, count):
        self.work(data, NAMING, count)

    @rule(data=st.data(), count=A_FEW)
    def rename(self, data, count):
        self.work(data, ["rename"], count)

    @rule(data=st.data(), count=A_FEW)
    def change_contents(self, data, count):
        self.work(data, WRITING, count)

    @rule(data=st.data(), count=st.integers(1, 8))
    def change_anything(self, data, count):
        self.work(data, ANYTHING, count)

    # Outside edits

    @contextlib.contextmanager
    def outside(self, stopped):
        if stopped:
            self.view.stop()
        yield OnDirectory(self.project)
        self.published = stamps(self.project)
        if stopped:
            self.view.start()
        self.view.verb("checkpoints")  # A mount has caught up by the time a command acts.

    def edit(self, act, operation):
        note(f"# outside: {operation!r:.100}")
        for path in paths_of(operation):
            with contextlib.suppress(FileNotFoundError):
                self.edited.add((self.project / path).lstat().st_ino)
        outcome(act, operation)

    @rule(data=st.data(), stopped=SELDOM)
    def edit_outside_what_the_view_left_alone(self, data, stopped):
        if not self.sure:
            return
        self.committed = set()
        tree = read_directory(self.model)
        near = {path for path in tree if self.is_untouched(path, tree)}
        kinds = [*WRITING, "unlink"]
        operation = draw_operation(self.choices(data, tree, b"outside", near), kinds)
        if operation is None:
            return
        with self.outside(stopped) as act:
            self.edit(act, operation)
        for point in self.points:
            point.shown = point.project = None
        for model in filter(None, [self.model, *(point.model for point in self.points)]):
            outcome(OnDirectory(model), operation)
        self.look()  # Which also keeps the view's next write from being a stale one,
        if self.private and operation[0] == "truncate" and not operation[2]:
            self.lose_track()  # unless the file is empty: the kernel tells of no read of that.
        self.tally["outside edits apart"] += 1

    @rule(data=st.data(), count=A_FEW, stopped=SELDOM)
    def edit_outside_anywhere(self, data, count, stopped):
        self.clash(data, ANYTHING, count, stopped, near=None)

    @rule(data=st.data(), turns=st.integers(1, 3), consent=CONSENTS, side=SIDES, update=SELDOM)
    def take_turns_on_the_same_paths(self, data, turns, consent, side, update):
        """What chance alone would seldom line up: both sides at one place, and then a verb."""
        near = self.work(data, EDITS, 2)
        for _ in range(turns):
            near |= self.clash(data, EDITS, 1, False, surroundings(near))
            near |= self.work(data, EDITS, 2, surroundings(near))
        if self.private and update:
            self.update()
            self.inspect()
        if self.private:
            self.commit(side)
        else:
            self.abort(data, consent)

    def clash(self, data, kinds, count, stopped, near):
        paths = set()
        with self.outside(stopped) as act:
            for _ in range(count):
                choose = self.choices(data, read_directory(self.project), b"outside", near)
                if operation := draw_operation(choose, kinds):
                    self.edit(act, operation)
                    paths.update(paths_of(operation))
                    self.tally["outside edits that may clash"] += 1
        self.lose_track()
        return paths

    # Verbs

    @rule(look=st.booleans())
    def checkpoint(self, look):
        self.points.append(self.point(str(self.view.verb("checkpoint").id), look=look))

    @rule()
    def begin_review(self):
        review = self.view.begin_review()
        self.points.append(self.point(str(self.view.verb("checkpoints")[-1].id)))
        self.anchor = self.anchor or self.points[-1]
        assert str(review.checkpoint) == self.anchor.name

    @precondition(lambda self: self.anchor)
    @rule()
    def skip_review(self):
        assert str(self.view.skip_review().checkpoint) == self.anchor.name

    @rule(data=st.data(), consent=CONSENTS)
    def abort(self, data, consent):
        point = data.draw(st.sampled_from([None, *range(len(self.points))]), label="to")
        options = {} if point is None else {"to": self.points[point].name}
        point = (self.anchor or self.points[0]) if point is None else self.points[point]
        theirs = marks(read_directory(self.project), "outside")
        if not self.private and point.model is None:
            # Without consent first, so that each clash is also tried that way.
            if self.try_abort(options, consent=None):
                theirs |= point.deleted
            elif consent is None or not self.try_abort(options, consent):
                return
            elif consent == "force":
                theirs, self.links_are_true = set(), False
            assert theirs <= marks(read_directory(self.project), "outside")
            self.tally["aborts past a clash"] += 1
        else:
            assert self.view.verb("abort", **options).kept == []
            self.tally["aborts"] += 1
        self.rewound(point)

    def try_abort(self, options, consent):
        before = snapshot(self.project)
        try:
            self.view.verb("abort", **options, **({consent: True} if consent else {}))
        except OutsideEditError as refusal:
            assert consent != "keep_outside" and refusal.paths and not self.calm
            assert_same(before, snapshot(self.project))
            self.tally["refused aborts"] += 1
            return False
        return True

    def rewound(self, point):
        index = self.points.index(point)
        del self.points[index + 1 :]
        self.anchor, self.last_verb = None, next(self.numbers)
        for earlier in self.points:
            earlier.deleted = earlier.deleted - point.deleted
        if point.project is not None:
            assert_same(point.project, snapshot(self.project), links=self.private)
        if point.shown is not None:
            assert_equal(
                point.shown,
                self.view.tree(),
                "the rewound view",
                clock=True,
                links=self.links_are_true,
            )
        if point.model is not None:
            copy(point.model, self.model)
            self.sure = True
        elif self.private and index:
            self.adopt_view()
        else:
            self.adopt_project()
        self.look()
        assert self.view.changes(point.name) == []
        assert index or self.committed <= marks(self.tree(), "view")
        if not index:
            self.start_from_project()
        elif not self.private:
            self.points[index] = self.point(point.name)

    @rule(side=SIDES)
    def commit(self, side):
        before = snapshot(self.project)
        if self.sure:
            try:
                committed = self.view.commit(None)
            except ConflictError as refusal:
                raise AssertionError(f"nothing clashed, yet {refusal.reasons}") from None
            assert (committed.merged, committed.settled) == ([], [])
            if not self.private:
                assert_same(before, snapshot(self.project), links=False)
            expected, found = read_directory(self.model), read_directory(self.project)
            assert_equal(expected, found, "the project", links=False, times=self.times_are_true)
            self.tally["commits"] += 1
        elif not self.publish_past_a_clash(side):
            return
        self.last_verb = next(self.numbers)
        self.start_from_project()
        self.look()
        assert self.view.changes("baseline") == []

    def publish_past_a_clash(self, side):
        theirs = marks(read_directory(self.project), "outside") - self.overwritten
        ours = marks(self.view.tree(), "view") - self.settled
        if not self.try_commit(None):
            if side is None or not self.try_commit(side):
                return False
            theirs, ours = (theirs, set()) if side == "theirs" else (set(), ours)
        tree = read_directory(self.project)
        assert theirs <= marks(tree, "outside")
        assert ours <= marks(tree, "view")
        assert not any(b"<<<<<<<" in item.content for item in tree.values())
        self.tally["commits past a clash"] += 1
        return True

    def try_commit(self, side):
        before, shown = snapshot(self.project), self.view.tree()
        try:
            self.view.commit(side)
        except ConflictError as refusal:
            assert refusal.paths
            assert_same(before, snapshot(self.project))
            assert_equal(shown, self.view.tree(), "the refused view", clock=True)
            self.tally["refused commits"] += 1
            return False
        return True

    @precondition(lambda self: self.private)
    @rule()
    def update(self):
        ours = marks(self.view.tree(), "view") - self.settled
        updated = self.view.verb("update")
        if self.sure:
            assert (updated.merged, updated.conflicts) == ([], [])
        elif updated.merged or updated.conflicts:
            self.points.append(self.point(str(self.view.verb("checkpoints")[-1].id)))
            shown = self.view.tree()
            assert ours <= marks(shown, "view")
            if updated.conflicts:  # The next change to such a file settles it for the view.
                theirs = marks(read_directory(self.project), "outside")
                self.overwritten |= theirs - marks(shown, "outside")
            self.tally["updates"] += 1

    @rule(idle=st.booleans())
    def remount(self, idle):
        if idle:
            self.view.idle()
        self.view.stop()
        self.view.start()
        self.tally["remounts"] += 1

    # Checks. Looking is a rule and no invariant, because it fills the caches that hide some bugs.

    @rule()
    def inspect(self):
        self.look()
        status = self.view.status()
        assert [str(each.id) for each in status.checkpoints] == [p.name for p in self.points[1:]]
        review = status.review and str(status.review.checkpoint)
        assert review == (self.anchor and self.anchor.name)
        if self.points[0].model is not None:
            assert status.tainted_paths == []
            assert self.view.verb("check") == []

    def look(self):
        shown = self.view.tree()
        if self.sure:
            truths = {"links": self.links_are_true, "times": self.times_are_true}
            assert_equal(read_directory(self.model), shown, "the view", **truths)
        if not self.private:
            found = read_directory(self.project)
            assert_equal(shown, found, "the project", clock=True, links=False)

    @precondition(lambda self: self.private)
    @invariant()
    def a_private_view_leaves_the_project_alone(self):
        assert stamps(self.project) == self.published
