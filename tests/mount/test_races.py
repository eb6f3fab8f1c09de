"""Checkpoints and aborts against writers that never pause. COWFS_TEST_RACES sets how many."""

import os
from contextlib import suppress
from random import Random

import pytest

import cowfs
from tests.support import writers
from tests.support.modes import TERMS
from tests.support.snapshot import snapshot
from tests.support.syscalls import opened
from tests.support.waiting import comes_true

VERBS = int(os.environ.get("COWFS_TEST_RACES", "12"))
SEED = int(os.environ.get("COWFS_TEST_SEED", "0"))
KINDS = ["rival"] * 16 + ["dirtier"]


@pytest.mark.timeout(180 + 5 * VERBS)
@pytest.mark.parametrize("terms", TERMS)
def test_checkpoints_and_aborts_race_sixteen_writers_and_a_mapping(workspace, mount, terms):
    writers.furnish(workspace.project / "shared")
    baseline, random = snapshot(workspace.project), Random(SEED)
    view = mount(*TERMS[terms])
    with (
        cowfs.open(view.project) as handle,
        writers.Writers(KINDS, view.path, SEED, workspace.env) as load,
    ):
        pid, counts = handle.status().pid, load.counts()
        for number in range(VERBS):
            # An abort gets something to take back from each of them, and none may be left hanging.
            if number % 3 == 2:
                assert comes_true(lambda since=counts: load.all_exceed(since)), str(load.counts())
                target = random.choice([None, *handle.checkpoints()[-3:]])
                assert handle.abort(to=target).kept == []
                counts = load.counts()
            else:
                handle.checkpoint()
        assert comes_true(lambda: load.all_exceed(counts)), load.counts()
        load.finish()
        status = handle.status()
        assert (status.pid, status.tainted_paths) == (pid, [])
    print(view.mode, terms, sum(load.counts()[:-1]), "calls by the writers")
    view.assert_abort_restores(baseline)


@pytest.mark.parametrize("path", ["log", "fresh/log"])
def test_writing_on_to_a_file_that_an_abort_took_away_taints_nothing(view, baseline, path):
    view.cowfs("checkpoint", "empty")
    (view.path / "fresh").mkdir()
    with opened(view.path / path, os.O_WRONLY | os.O_CREAT) as file, view.handle() as handle:
        os.write(file, b"before")
        handle.abort(to="empty")
        with suppress(OSError):
            os.write(file, b"after")
        assert (handle.status().tainted_paths, view.changes()) == ([], {})
        handle.abort()
    view.assert_shows(baseline)
