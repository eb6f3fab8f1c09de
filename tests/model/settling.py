"""The machine's rules for partial verbs, undo and gc.

What a partial verb makes of the paths that come along is not modelled. The named paths and the
bystanders are checked, and the model is then taken from the view, so that a later look, remount,
commit or abort shows a stale cache or a wrong record.
"""

import copy
import stat
from dataclasses import replace
from pathlib import Path

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import rule

from cowfs.errors import ConflictError, OutsideEditError, RefusedError
from tests.engine.acts import OnDirectory
from tests.model.machine import A_FEW, ANYTHING, SELDOM, Machine, Point
from tests.model.trees import assert_equal, marks, read_directory, stamps

BETWEEN = st.sampled_from([None, "gc", "remount", None])
REMEMBERED = ["points", "touched", "overwritten", "settled", "calm", "committed"]


def under(path, tops):
    return any(path == top or path.startswith(f"{top}/") for top in tops)


def gist(item):
    """Without what a change to another path can alter."""
    return item and replace(item, links=0, mtime=0, group=())


def paths_in(changes):
    return {path for change in changes for path in (change.path, change.old_path) if path}


def moved_directories(changes):
    """What lies in one has two paths, and goes by the directory's fate."""
    return paths_in(each for each in changes if each.type == "directory" and each.old_path)


class SettlingMachine(Machine):
    def pick_paths(self, data, changes):
        changed = sorted(paths_in(changes) - {"."})
        if not changed:
            return []
        paths = data.draw(st.lists(st.sampled_from(changed), min_size=1, max_size=2, unique=True))
        note(f"# only {paths}")
        return paths

    def pick_file(self, data, tree, apart_from=()):
        files = [
            path
            for path, item in tree.items()
            if stat.S_ISREG(item.mode) and item.content and not under(path, apart_from)
            if not (apart_from and item.group)
        ]
        return data.draw(st.sampled_from([None, *files]), label="open") if self.calm else None

    def write_to_open_file(self, path, append):
        if path is not None:
            text = b"<view %d>\n" % next(self.numbers)
            note(f"# in the view, still open: {path} {text}")
            append(text)
            OnDirectory(self.model)("append", path, text)
            self.touched |= {path, *self.tree()[path].group}
            self.look()

    def attempt(self, verb, **options):
        """None if it is refused, which must change nothing."""
        before, shown = stamps(self.project), self.tree()
        note(f"# {verb} {options}")
        try:
            return self.view.verb(verb, **options)
        except RefusedError as refusal:
            note(f"# refused: {refusal.message} {refusal.paths}")
            clashed = isinstance(refusal, ConflictError | OutsideEditError)
            assert not (clashed and self.calm and verb != "undo")
            assert stamps(self.project).keys() == before.keys()
            assert_equal(shown, self.view.tree(), "the refused view", links=self.links_are_true)
            self.published = stamps(self.project)
            self.tally[f"refused partial verbs and undos ({verb})"] += 1
            return None

    def pause(self, between):
        if between == "remount":
            self.remount(idle=True)
        elif between == "gc":
            self.view.verb("gc")

    @rule(data=st.data(), count=st.integers(0, 4), look=st.booleans(), then=BETWEEN)
    def commit_some(self, data, count, look, then):
        self.work(data, ANYTHING, count)
        if look:
            self.look()
        path = self.pick_file(data, self.tree()) if self.sure else None
        with self.view.opened(path) as append:
            self.commit_paths(data)
            self.write_to_open_file(path, append)
        self.pause(then)
        self.look()

    def commit_paths(self, data):
        changes = self.view.changes("baseline")
        shown, before = self.tree(), read_directory(self.project)
        paths = self.pick_paths(data, changes)
        done = paths and self.attempt("commit", paths=paths, allow_sensitive=True)
        if not done:
            return False
        self.last_verb, after = next(self.numbers), read_directory(self.project)
        assert marks(before, "outside") - self.overwritten <= marks(after, "outside")
        moved, settled = moved_directories(changes), paths_in(done.changes)
        for path in shown.keys() | before.keys() | after.keys() if self.calm else ():
            linked = any(path in tree and tree[path].group for tree in (shown, before))
            if linked and path not in paths_in(changes):
                continue  # The view may never have met this link.
            if under(path, paths) and not under(path, moved):
                assert gist(after.get(path)) == gist(shown.get(path)), path
            elif (path or ".") not in settled and not under(path, moved) and not linked:
                assert gist(after.get(path)) == gist(before.get(path)), path
        assert not self.calm or not set(paths) & paths_in(self.view.changes("baseline")) - {
            path for path in paths if under(path, moved)
        }
        self.tally["partial commits"] += 1
        if len(done.changes) == len(changes) and not self.view.verb("checkpoints"):
            self.points, self.anchor = self.points[:1], None
        self.blur(self.points)
        self.published = stamps(self.project)
        self.settled |= marks(after, "view") if self.private else set()
        kept = {path: item for path, item in shown.items() if path in settled}
        self.committed = marks(kept, "view") if self.calm else set()
        return True

    def blur(self, points):
        for point in points:
            point.model = point.shown = point.project = None

    @rule(data=st.data(), count=st.integers(0, 4), look=st.booleans(), then=BETWEEN)
    def abort_some(self, data, count, look, then):
        self.work(data, ANYTHING, count)
        if look:
            self.look()
        changed = paths_in(self.view.changes("baseline")) | self.touched | {"."}
        path = self.pick_file(data, self.tree(), changed) if self.sure else None
        with self.view.opened(path) as append:
            self.abort_paths(data)
            self.write_to_open_file(path, append)
        self.pause(then)
        self.look()

    def abort_paths(self, data):
        index = data.draw(st.sampled_from(range(len(self.points))), label="to")
        point = self.points[index]
        changes, before = self.view.changes(point.name), self.tree()
        paths = self.pick_paths(data, changes)
        theirs = marks(read_directory(self.project), "outside")
        done = paths and self.attempt("abort", to=point.name, paths=paths)
        if not done:
            return False
        self.last_verb, after = next(self.numbers), self.view.tree()
        assert theirs <= marks(read_directory(self.project), "outside")
        was = point.model and read_directory(point.model)
        moved, settled = moved_directories(changes), paths_in(done.changes)
        for path in before.keys() | after.keys() if self.calm else ():
            linked = any(path in tree and tree[path].group for tree in (before, after, was or {}))
            if under(path, moved) or (linked and path not in paths_in(changes)):
                continue
            if under(path, paths):
                assert not was or gist(after.get(path)) == gist(was.get(path)), path
            elif path not in before and Path(path).name in {Path(each).name for each in paths}:
                continue  # It has returned to its directory, whose former place another has.
            elif (path or ".") not in settled and not linked:
                assert gist(after.get(path)) == gist(before.get(path)), path
        self.tally["partial aborts"] += 1
        if self.view.status().review is None:
            self.anchor = None
        self.times_are_true = False
        for each in self.points:
            each.shown = each.project = None
        if not self.private:
            self.blur(self.points[index + 1 :])
        self.adopt_view()
        return True

    @rule(data=st.data(), count=A_FEW, verbs=st.integers(1, 2), between=BETWEEN, then=BETWEEN)
    def settle_and_undo(self, data, count, verbs, between, then):
        self.work(data, ANYTHING, count)
        stack = []
        for _ in range(verbs):
            known = {name: copy.copy(getattr(self, name)) for name in REMEMBERED}
            known["anchor"] = self.anchor
            points = [(point, copy.copy(vars(point))) for point in self.points]
            before = self.tree(), read_directory(self.project), self.view.changes("baseline")
            if self.settle_somehow(data):
                stack.append((known, points, before))
            else:
                break
        self.pause(between)
        for known, points, (shown, project, changes) in reversed(stack):
            if not known["calm"]:
                self.undo()
                return
            note("# undo")
            assert self.view.verb("undo").op
            self.times_are_true = False
            assert_equal(
                shown, self.view.tree(), "the view", links=self.links_are_true, times=False
            )
            found = read_directory(self.project)
            assert_equal(project, found, "the project", links=False, times=False)
            # A link is listed once the view has met it.
            linked = {path for path, item in shown.items() if item.group}
            listed = [changes, self.view.changes("baseline")]
            then, now = ([each for each in some if each.path not in linked] for some in listed)
            assert now == then, (now, then)
            vars(self).update(known)
            for point, fields in points:
                vars(point).update(fields, shown=None, project=None)
            self.published = stamps(self.project)
            self.adopt_view()
            self.tally["exact undos"] += 1
        self.pause(then)
        self.inspect()

    def settle_somehow(self, data):
        verb = data.draw(st.sampled_from(["commit_paths", "abort_paths", "commit", "abort"]))
        if verb.endswith("paths"):
            return getattr(self, verb)(data)
        point = data.draw(st.sampled_from(self.points)) if verb == "abort" else self.points[0]
        if not self.calm or not self.view.changes(point.name):
            return False
        note(f"# {verb} {point.name}")
        if verb == "commit":
            self.commit(None)
        else:
            touch = data.draw(st.booleans(), label="touch")
            self.view.verb("abort", to=point.name, touch=touch)
            if touch:
                self.times_are_true = False
                for each in self.points:
                    each.shown = each.project = None
            self.rewound(point)
        return True

    @rule()
    def undo(self):
        """Whatever has happened since: no newer mark is lost."""

        def newer(tree):
            found = marks(tree, "view") | marks(tree, "outside")
            return {mark for mark in found if int(mark.split()[1][:-1]) > self.last_verb}

        shown, project = newer(self.tree()), newer(read_directory(self.project))
        undone = self.attempt("undo")
        if undone is None or undone.op is None:
            return
        assert shown <= newer(self.view.tree())
        assert project <= newer(read_directory(self.project))
        status = self.view.status()
        names = ["baseline", *(str(each.id) for each in status.checkpoints)]
        self.points = [Point(name, None, None, None) for name in names]
        self.anchor = status.review and self.points[names.index(str(status.review.checkpoint))]
        self.lose_track()
        self.published, self.committed = stamps(self.project), set()
        # Which marks the changes that are pending again have removed is no longer known.
        self.overwritten |= {b"<outside %d>" % number for number in range(self.last_verb)}
        self.settled = marks(read_directory(self.project), "view")
        self.tally["undos past newer work"] += 1

    @rule(everything=SELDOM)
    def gc(self, everything):
        collected = self.view.verb("gc", everything=everything)
        if everything:
            assert collected.undoable == 0
            assert self.view.verb("undo").op is None
        self.look()
        problems = self.view.verb("check") if self.calm else []
        assert not problems, problems
