"""kill -9 at random moments under load. COWFS_TEST_KILLS sets the number for each test."""

import os
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from random import Random

import pytest

import cowfs
from cowfs.service import messages
from cowfs.service.connection import DisconnectedError
from cowfs.service.registry import Entry, Slot
from cowfs.service.session import Session
from tests.support import replay, writers
from tests.support.modes import TERMS
from tests.support.snapshot import assert_same, differences, snapshot
from tests.support.view import View
from tests.support.waiting import comes_true
from tests.support.workspace import Workspace

KILLS = int(os.environ.get("COWFS_TEST_KILLS", "0"))
SEED = int(os.environ.get("COWFS_TEST_SEED", "0"))
KINDS = [*writers.SCRIPTS, "rival", "rival"]
RIVALS = ["rival"] * 4 + ["dirtier"]


def furnish(root: Path) -> None:
    for name in {writers.directory_of(kind) for kind in KINDS}:
        shutil.rmtree(root / name, ignore_errors=True)
        writers.furnish(root / name)


class Trial:
    """Each `during_` method starts at the baseline, kills, and judges what recovery gives."""

    def __init__(self, workspace: Workspace, view: View, handle: cowfs.View) -> None:
        self.workspace, self.view, self.handle = workspace, view, handle
        (directory,) = (workspace.state_dir / "views").iterdir()
        self.slot = Slot(str(directory))
        self.baseline = snapshot(view.path)
        self.tally = Counter()
        self.spans = {messages.Abort: 0.05, messages.Commit: 0.05}

    def run(self, moment: str, seed: int) -> None:
        self.seed, self.random = seed, Random(seed)
        self.pid = self.handle.status().pid
        # As in any client, the watch frees a killed daemon that waits on its own mount.
        self.session = Session(Entry(self.slot, self.slot.load()))
        with closing(self.session), self.session.watch():
            getattr(self, f"during_{moment}")()
        self.tally[moment] += 1
        self.handle.abort(everything=True)
        assert_same(self.baseline, snapshot(self.view.path))
        assert_same(self.baseline, snapshot(self.view.project), links=False)
        assert self.handle.check() == []
        if "commit" in moment:
            furnish(self.view.path)
            self.handle.commit()
            self.baseline = snapshot(self.view.path)

    def during_mutations(self) -> None:
        with self.load(KINDS) as load:
            self.kill()
            load.finish(killed=True)
        self.recover()
        self.assert_holds(load.counts(), load.counts())

    def during_checkpoints(self) -> None:
        with self.load(KINDS) as load:
            taken = self.repeat_until_killed(messages.Checkpoint(), load)
        self.recover()
        self.assert_holds(load.counts(), load.counts())
        kept = {point.id for point in self.handle.checkpoints()}
        assert kept >= {result["id"] for result, _, _ in taken}
        result, least, most = self.random.choice(taken)
        self.handle.abort(to=result["id"])
        self.assert_holds(least, most)

    def during_commits(self) -> None:
        with self.load(KINDS) as load:
            _, least, _ = self.repeat_until_killed(messages.Commit(), load)[-1]
        self.recover()
        self.assert_holds(load.counts(), load.counts())
        self.handle.abort()
        self.assert_holds(least, load.counts())
        self.baseline = snapshot(self.view.path)

    def during_aborts(self) -> None:
        with self.load(RIVALS) as load:
            self.repeat_until_killed(messages.Abort(), load)
        self.recover()

    def during_one_commit(self) -> None:
        changed, done = self.interrupt(messages.Commit())
        self.recover()
        assert_same(changed, snapshot(self.view.path))
        self.handle.abort()
        if done or differences(self.baseline, snapshot(self.view.path)):
            self.baseline = changed

    def during_one_abort(self, *, and_recovery: bool = False) -> None:
        changed, done = self.interrupt(messages.Abort())
        if and_recovery:
            self.kill_recovery()
        self.recover()
        found = snapshot(self.view.path)
        assert_same(
            changed if not done and differences(self.baseline, found) else self.baseline, found
        )

    def during_recovery(self) -> None:
        if self.random.random() < 0.5:
            self.during_one_abort(and_recovery=True)
            return
        with self.load(KINDS) as load:
            self.kill()
            load.finish(killed=True)
        self.kill_recovery()
        self.recover()
        self.assert_holds(load.counts(), load.counts())

    @contextmanager
    def load(self, kinds: list[str]) -> Iterator[writers.Writers]:
        with writers.Writers(kinds, self.view.path, self.seed, self.workspace.env) as load:
            assert comes_true(lambda: load.all_exceed([0] * len(kinds)))
            time.sleep(self.random.uniform(0, 0.1))
            yield load

    def kill(self) -> None:
        self.view.kill_daemon(self.pid)

    @contextmanager
    def killing_after(self, seconds: float) -> Iterator[None]:
        killer = threading.Timer(seconds, self.kill)
        killer.start()
        try:
            yield
        except DisconnectedError as lost:
            self.tally["verbs cut off"] += lost.started
        finally:
            killer.join()

    def repeat_until_killed(self, request: messages.Request, load: writers.Writers) -> list:
        """Each acknowledged result, with the writers' counts before and after it."""
        done = []
        # Not through the handle, which would recover by itself and ask again.
        with closing(self.session.reach()) as daemon:

            def ask() -> None:
                least = load.counts()
                done.append((daemon.call(request), least, load.counts()))

            ask()
            with self.killing_after(self.random.uniform(0, 0.2)):
                while True:
                    ask()
        load.finish(killed=True)
        return done

    def interrupt(self, request: messages.Request) -> tuple[dict, bool]:
        """The tree that the request found, and whether it was acknowledged."""
        with self.load(KINDS) as load:
            load.finish()
        changed, done, kind = snapshot(self.view.path), False, type(request)
        delay = self.random.uniform(0, self.spans[kind])
        with closing(self.session.reach()) as daemon, self.killing_after(delay):
            daemon.call(request)
            done = True
        # So the delays come to span the verb, however fast this machine is.
        self.spans[kind] *= 0.5 if done else 1.3
        return changed, done

    def kill_recovery(self) -> None:
        """A daemon signs just before it opens the store. The command would go on: kill it."""
        command = self.view.cowfs.argv("status")
        with subprocess.Popen(
            command, env=self.workspace.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as client:
            while (pid := self.signer()) in (None, self.pid):
                assert client.poll() is None or self.signer() != self.pid
                time.sleep(0.001)
            time.sleep(self.random.uniform(0, 0.2) * self.random.random() ** 3)
            client.kill()
            self.view.kill_daemon(pid)
        self.tally["second kills"] += 1

    def signer(self) -> int | None:
        with suppress(OSError, IndexError):
            return int(Path(self.slot.pid_file).read_text().split()[0])

    def recover(self) -> None:
        status = self.handle.status()
        assert status.mounted and status.pid != self.pid, self.handle.warnings[-1]
        assert status.tainted_paths == []

    def assert_holds(self, least: list[int], most: list[int]) -> None:
        model = self.workspace.root / "model"
        for index, kind in enumerate(writers.SCRIPTS):
            writers.furnish(model / kind)
            with closing(writers.steps(KINDS, index, model, self.seed)) as steps:
                found = replay.state(self.view.path / kind)
                replay.assert_replays(found, steps, model / kind, least[index], most[index])
        shutil.rmtree(model)


MOMENTS = [name.removeprefix("during_") for name in vars(Trial) if name.startswith("during_")]


@pytest.mark.timeout(180 + 30 * KILLS)
@pytest.mark.parametrize("terms", TERMS)
def test_recovery_keeps_all_that_was_acknowledged_and_abort_is_exact(
    workspace, mount, mode, terms, request
):
    furnish(workspace.project)
    view = mount(*TERMS[terms])
    # The three combinations that run by default share the moments between them.
    every = KILLS or request.config.option.long
    moments = MOMENTS if every else MOMENTS[list(TERMS).index(terms) :: 3]
    with cowfs.open(view.project) as handle:
        trial = Trial(workspace, view, handle)
        for number in range(KILLS or len(moments)):
            moment = moments[number % len(moments)]
            try:
                trial.run(moment, SEED + number)
            except Exception as error:
                error.add_note(f"kill {number}, during {moment}, with seed {SEED + number}")
                raise
    print(mode, terms, dict(trial.tally))
