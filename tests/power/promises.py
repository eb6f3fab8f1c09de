"""Random work that notes what it has been promised, and holding a recovered view to that."""

import contextlib
import os
import pickle
import stat
from dataclasses import dataclass, field, replace

from cowfs.errors import RefusedError
from tests.engine.acts import operation_among, outcome
from tests.power.subjects import by_kind, picture
from tests.support.snapshot import Entry

SAVED = "saved"


@dataclass(frozen=True)
class Promises:
    baseline: dict | None
    """None where a partial verb has left it unforeseen; likewise a checkpoint."""
    project: dict
    """Of a private view: what the project must be."""
    checkpoints: dict = field(default_factory=dict)
    verbs: int = 0
    """Commits, aborts and undos that have returned."""
    saved: int = 0
    """The version of the file SAVED that has been synced."""
    if_done: "Promises | None" = None
    """One of them is under way."""
    exactly: dict | None = None
    """Nothing has happened since the verb that left this."""
    if_undone: "Promises | None" = None
    """Likewise."""
    settled: dict = field(default_factory=dict)
    """The bytes of some files at the baseline."""
    times: bool = True
    """No partial verb or undo has changed mtimes."""


class Worker:
    """Runs in a process that will be killed, so it keeps its promises in a file."""

    def __init__(self, subject, chance, notes):
        self._subject, self._chance, self._notes = subject, chance, notes
        self._count = 0
        self._note(Promises(subject.state(), picture(subject.project)))

    def _note(self, promises):
        self.promises = promises
        (draft := self._notes.with_suffix(".new")).write_bytes(pickle.dumps(promises))
        draft.replace(self._notes)

    def step(self):
        self._count += 1
        actions = [self.mutate, self.save, self.checkpoint, self.abort, self.commit]
        actions += [self.commit_some, self.abort_some, self.settle_text, self.undo]
        self._chance.choices(actions, [10, 3, 2, 2, 1, 1, 1, 1, 1])[0]()

    def mutate(self):
        self._note(replace(self.promises, exactly=None, if_undone=None))
        for _ in range(self._chance.choice([1, 3])):
            modes = {p: m for p, m in self._subject.modes().items() if not p.startswith(SAVED)}
            outcome(self._subject.do, operation_among(self._chance, *by_kind(modes)))

    def save(self):
        """As a careful editor does. Half of the time it is cut short of the last sync."""
        subject, draft = self._subject, f"{SAVED}.{self._count}"
        self._note(replace(self.promises, exactly=None, if_undone=None))
        subject.do("create", draft)
        subject.do("write", draft, 0, version(self._count))
        subject.fsync(draft)
        subject.do("rename", draft, SAVED)
        if self._chance.random() < 0.5:
            subject.fsync("")
            self._note(replace(self.promises, saved=self._count))

    def checkpoint(self):
        name, state = f"c{self._count}", self._subject.state()
        self._subject.verb("checkpoint", name)
        checkpoints = self.promises.checkpoints | {name: state}
        self._note(replace(self.promises, checkpoints=checkpoints, exactly=state, if_undone=None))

    def _settle(self, after, verb, *arguments, **options):
        subject = self._subject
        before = replace(self.promises, exactly=subject.state())
        after = replace(after, verbs=before.verbs + 1)
        if verb != "undo":
            start = options.get("to", "baseline")
            after = replace(after, if_undone=before if subject.changes(start) else None)
        if verb in ("commit", "settle_text"):
            options["allow_sensitive"] = True
        self._note(replace(self.promises, if_done=after))
        subject.verb(verb, *arguments, **options)
        if after.project is None:
            after = replace(after, project=picture(subject.project))
        self._note(replace(after, exactly=after.exactly or subject.state()))

    def abort(self):
        before = self.promises
        names = list(before.checkpoints)[: self._chance.randint(0, len(before.checkpoints))]
        kept = {name: before.checkpoints[name] for name in names}
        state = kept[names[-1]] if names else before.baseline
        after = replace(before, checkpoints=kept, saved=0, exactly=state)
        self._settle(after, "abort", **({"to": names[-1]} if names else {"everything": True}))

    def commit(self):
        state = self._subject.state()
        self._settle(Promises(state, None, exactly=state, times=self.promises.times), "commit")

    def _some(self, verb):
        """A changed path that can be settled, and is not all that is pending."""
        changes = self._subject.changes("baseline")
        paths = [each.path for each in changes if each.path != "."]
        for path in self._chance.sample(paths, len(paths)):
            with contextlib.suppress(RefusedError):
                if len(self._subject.verb(verb, paths=[path], dry_run=True).changes) < len(changes):
                    return path
        return None

    def _blurred(self, **known):
        checkpoints = dict.fromkeys(self.promises.checkpoints)
        return replace(self.promises, checkpoints=checkpoints, times=False, saved=0, **known)

    def _committed(self, settled):
        return self._blurred(
            baseline=None, project=None, exactly=self._subject.state(), settled=settled
        )

    def commit_some(self):
        if path := self._some("commit"):
            regular = stat.S_ISREG(self._subject.modes().get(path, 0))
            settled = {path: self._subject.view.read(path)} if regular else {}
            self._settle(self._committed(settled), "commit", paths=[path])

    def abort_some(self):
        if path := self._some("abort"):
            self._settle(self._blurred(exactly=None), "abort", paths=[path])

    def settle_text(self):
        subject, text = self._subject, version(self._count)[:99]
        for each in subject.changes("baseline"):
            if (each.change, each.type) != ("modified", "file"):
                continue
            expected, commits = subject.view.read(each.path), self._chance.random() < 0.5
            if len(expected) <= 1 << 20 and expected != text:
                after = (
                    self._committed({each.path: text}) if commits else self._blurred(exactly=None)
                )
                self._settle(after, "settle_text", each.path, text, expected, commits=commits)
                return

    def undo(self):
        if self.promises.if_undone is not None:
            self._settle(replace(self.promises.if_undone, times=False), "undo")


def version(number):
    return b"%8d" % number * 700


def hold_to(subject, notes):
    """Raises AssertionError for a broken promise."""
    promises, view = pickle.loads(notes.read_bytes()), subject.view
    assert view.check() == []
    verbs = sum(entry.op in ("commit", "abort", "undo") for entry in view.log())
    if promises.if_done and verbs == promises.if_done.verbs:
        promises = promises.if_done
    assert verbs == promises.verbs, "a commit, an abort or an undo was lost"
    status = subject.status()
    assert status.rollback_guarantee.startswith("exact")
    assert status.tainted_paths == []
    hold_to_the_present(subject, promises)
    if promises.if_undone is not None and verbs % 2:
        subject.verb("undo")
        promises, status = replace(promises.if_undone, times=False), subject.status()
        hold_to_the_present(subject, promises)
    if promises.saved:
        content = view.read(SAVED)
        assert content in map(version, range(promises.saved, promises.saved + 999)), content[:20]
    assert set(promises.checkpoints) <= {each.name for each in status.checkpoints}
    for name, state in reversed(promises.checkpoints.items()):
        subject.verb("abort", to=name)
        assert_equal(subject.state(), state, f"checkpoint {name}", promises.times)
    subject.verb("abort", everything=True)
    assert_equal(subject.state(), promises.baseline, "the baseline", promises.times)
    for path, content in promises.settled.items():
        assert view.read(path) == content, path


def hold_to_the_present(subject, promises):
    assert_equal(subject.state(), promises.exactly, "the view", promises.times)
    if subject.mode == "private":
        assert_equal(picture(subject.project), promises.project, "the project", promises.times)


def timeless(state):
    return {p: replace(e, mtime_ns=0) if isinstance(e, Entry) else e for p, e in state.items()}


def assert_equal(found, promised, what, times=True):
    if promised is None:
        return
    if not times:
        found, promised = timeless(found), timeless(promised)
    wrong = [
        f"{path!r}: {found.get(path)} != {promised.get(path)}"
        for path in sorted(found.keys() | promised.keys())
        if found.get(path) != promised.get(path)
    ]
    assert not wrong, "\n".join([f"{what} differs:", *wrong])


def write_back_some(top, chance):
    """The kernel writes back when and in what order it likes: the journal may be ahead of the
    project, or behind it."""
    share = chance.choice([0, 0, 0.1, 0.5])
    paths = [path for path in top.rglob("*") if not path.is_symlink()]
    chosen = [p for p in paths if (p.is_file() or p.is_dir()) and chance.random() < share]
    chosen += chance.choice([[], [top / "project"], list(top.rglob("journal-tail"))])
    for path in chosen:
        fd = os.open(path, os.O_RDONLY)
        os.fdatasync(fd)
        os.close(fd)
