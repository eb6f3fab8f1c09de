"""Random work that notes what it has been promised, and holding a recovered view to that."""

import os
import pickle
from dataclasses import dataclass, field, replace

from tests.engine.acts import operation_among, outcome
from tests.power.subjects import by_kind, picture

SAVED = "saved"


@dataclass(frozen=True)
class Promises:
    baseline: dict
    project: dict
    """Of a private view: what the project must be."""
    checkpoints: dict = field(default_factory=dict)
    verbs: int = 0
    """Commits and aborts that have returned."""
    saved: int = 0
    """The version of the file SAVED that has been synced."""
    if_done: "Promises | None" = None
    """A commit or an abort is under way."""
    exactly: dict | None = None
    """Nothing has happened since the verb that left this."""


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
        self._chance.choices(actions, [10, 3, 2, 2, 1])[0]()

    def mutate(self):
        self._note(replace(self.promises, exactly=None))
        for _ in range(self._chance.choice([1, 3])):
            modes = {p: m for p, m in self._subject.modes().items() if not p.startswith(SAVED)}
            outcome(self._subject.do, operation_among(self._chance, *by_kind(modes)))

    def save(self):
        """As a careful editor does. Half of the time it is cut short of the last sync."""
        subject, draft = self._subject, f"{SAVED}.{self._count}"
        self._note(replace(self.promises, exactly=None))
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
        self._note(replace(self.promises, checkpoints=checkpoints, exactly=state))

    def abort(self):
        before = self.promises
        names = list(before.checkpoints)[: self._chance.randint(0, len(before.checkpoints))]
        kept = {name: before.checkpoints[name] for name in names}
        state = kept[names[-1]] if names else before.baseline
        after = replace(before, checkpoints=kept, verbs=before.verbs + 1, saved=0, exactly=state)
        self._note(replace(before, if_done=after))
        self._subject.verb("abort", **({"to": names[-1]} if names else {"everything": True}))
        self._note(after)

    def commit(self):
        before, state = self.promises, self._subject.state()
        after = Promises(state, None, verbs=before.verbs + 1, exactly=state)
        self._note(replace(before, if_done=after))
        self._subject.verb("commit", allow_sensitive=True)
        self._note(replace(after, project=picture(self._subject.project)))


def version(number):
    return b"%8d" % number * 700


def hold_to(subject, notes):
    """Raises AssertionError for a broken promise."""
    promises, view = pickle.loads(notes.read_bytes()), subject.view
    assert view.check() == []
    verbs = sum(entry.op in ("commit", "abort") for entry in view.log())
    if promises.if_done and verbs == promises.if_done.verbs:
        promises = promises.if_done
    assert verbs == promises.verbs, "a commit or an abort was lost"
    status = subject.status()
    assert status.rollback_guarantee.startswith("exact")
    assert status.tainted_paths == []
    if promises.exactly is not None:
        assert_equal(subject.state(), promises.exactly, "the view")
    if subject.mode == "private" and promises.project is not None:
        assert_equal(picture(subject.project), promises.project, "the project")
    if promises.saved:
        content = view.read(SAVED)
        assert content in map(version, range(promises.saved, promises.saved + 999)), content[:20]
    assert set(promises.checkpoints) <= {each.name for each in status.checkpoints}
    for name, state in reversed(promises.checkpoints.items()):
        subject.verb("abort", to=name)
        assert_equal(subject.state(), state, f"checkpoint {name}")
    subject.verb("abort", everything=True)
    assert_equal(subject.state(), promises.baseline, "the baseline")


def assert_equal(found, promised, what):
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
