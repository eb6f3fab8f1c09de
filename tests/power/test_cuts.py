"""Strict mode loses nothing that it acknowledged, whenever the power is cut."""

import multiprocessing
import os
import random
import shutil
import time

import pytest

from cowfs.engine.private import unflushed as private
from cowfs.engine.through import unflushed as through
from cowfs.errors import Error
from cowfs.store.saved import Saved
from cowfs.store.tail import Tail
from tests.engine.acts import populate
from tests.engine.faults import killed_at, striking
from tests.power.promises import Worker, hold_to, write_back_some
from tests.power.subjects import Mounted, Unmounted
from tests.support.waiting import comes_true

CUTS = int(os.environ.get("COWFS_TEST_CUTS", "2"))
FIRST = int(os.environ.get("COWFS_TEST_FIRST_CUT", "0"))

pytestmark = [pytest.mark.root, pytest.mark.timeout(180 + 20 * CUTS)]


def prepare(disk):
    top = disk.path / "top"
    shutil.rmtree(top, ignore_errors=True)
    populate(top / "project")
    disk.flush()
    return top


def recover(subject, notes):
    subject.open()
    try:
        hold_to(subject, notes)
    finally:
        subject.close()


def cut_at_a_call(disk, mode, seed):
    chance, notes = random.Random(seed), disk.path.with_name("notes")
    subject = Unmounted(prepare(disk), mode, "strict")

    def work():
        subject.open()
        worker = Worker(subject, chance, notes)
        for _ in range(chance.randrange(15)):
            worker.step()
        # Most calls are a mutation's, so the verbs get a share of their own.
        verbs = [worker.abort, worker.commit, worker.abort_some, worker.commit_some]
        verbs.append(worker.settle_text)
        last = chance.choice([worker.step, worker.save, *verbs, worker.undo, worker.undo])
        if last == worker.undo:
            chance.choice(verbs)()
        with striking(chance.randrange(1, chance.choice([12, 150])), lambda: os._exit(0)):
            last()
            worker.mutate()

    killed_at(0, work)
    write_back_some(subject.top, chance)
    disk.cut_power()
    if chance.random() < 0.3:
        killed_at(chance.randrange(1, 25), subject.open)
        write_back_some(subject.top, chance)
        disk.cut_power()
    return subject, notes


def cut_at_a_moment(disk, workspace, mode, seed):
    chance, notes = random.Random(seed), disk.path.with_name("notes")
    notes.unlink(missing_ok=True)
    patience = chance.choice([0, 0, 2])
    subject = Mounted(prepare(disk), mode, "strict", workspace, group_commit_ms=patience)
    subject.open()

    def work():
        worker = Worker(subject, chance, notes)
        while True:
            worker.step()

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    assert comes_true(notes.exists)
    time.sleep(chance.random() * 0.6)
    assert process.is_alive(), "the work failed"
    process.kill()  # First, or it would start a new daemon.
    subject.kill()
    process.join()
    subject.view.close()
    write_back_some(subject.top, chance)
    disk.cut_power()
    recover(subject, notes)


def each_seed(count, cut):
    for seed in range(FIRST, FIRST + count):
        try:
            cut(seed)
        except (AssertionError, Error, OSError) as error:
            error.add_note(f"COWFS_TEST_FIRST_CUT={seed}")
            raise


def test_a_cut_at_any_call_of_the_engine_loses_nothing(disk, mode):
    each_seed(2 * CUTS, lambda seed: recover(*cut_at_a_call(disk, mode, seed)))


def test_a_cut_at_any_moment_of_a_mount_loses_nothing(disk, workspace, mode):
    each_seed(CUTS, lambda seed: cut_at_a_moment(disk, workspace, mode, seed))


BARRIERS = {
    "the journal": ("through", Tail, "sync"),
    "saved content": ("through", Saved, "flush"),
    "the project": ("through", through.Unflushed, "flush_project"),
    "a private journal": ("private", Tail, "sync"),
    "layers": ("private", private.Unflushed, "flush"),
    "deletions from layers": ("private", private.Unflushed, "postpones"),
}


@pytest.mark.parametrize("filesystem", ["ext4"])
@pytest.mark.parametrize("barrier", BARRIERS)
def test_without_any_one_barrier_a_cut_loses_something(disk, monkeypatch, barrier):
    mode, owner, name = BARRIERS[barrier]
    monkeypatch.setattr(owner, name, lambda *_: None)
    for seed in range(300):
        subject, notes = cut_at_a_call(disk, mode, seed)
        try:
            recover(subject, notes)
        except (AssertionError, Error, FileNotFoundError):
            return
    pytest.fail("the cuts cannot tell that this barrier is missing")
