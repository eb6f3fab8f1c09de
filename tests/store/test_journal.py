import contextlib

import pytest

from cowfs.store import database
from cowfs.store.store import Store
from cowfs.store.table import Table, one
from tests.engine.faults import killed_at

BLOBS = Table(b"~", bytes)


@pytest.fixture
def open_journal(tmp_path):
    @contextlib.contextmanager
    def opened():
        with contextlib.closing(Store(str(tmp_path / "store"))) as store:
            yield store.journal

    Store(str(tmp_path / "store"), create=True).close()
    return opened


def test_written_records_survive_a_kill_and_unwritten_ones_do_not(open_journal, tmp_path):
    def work():
        journal = Store(str(tmp_path / "store")).journal
        journal.put(BLOBS, b"written", b"1")
        journal.write()
        journal.put(BLOBS, b"unwritten", b"2")

    killed_at(0, work)  # The process ends without closing anything.
    with open_journal() as journal:
        assert dict(journal.scan(BLOBS)) == {b"written": b"1"}


def test_a_scan_merges_the_tail_with_lmdb(open_journal):
    with open_journal() as journal:
        for index in range(5000):
            journal.put(BLOBS, one(index), b"old")
        journal.fold()
        journal.put(BLOBS, one(1), None)
        journal.put(BLOBS, one(2), b"new")
        journal.put(BLOBS, one(2) + b"x", b"between")
        assert [value for _, value in journal.scan(BLOBS, one(0), one(4))] == [
            *(b"old", b"new", b"between", b"old")
        ]
        assert sum(1 for _ in journal.scan(BLOBS)) == 5000


def test_the_map_and_the_tail_grow(open_journal):
    blob = bytes(1 << 20)
    count = 2 * database.INITIAL_MAP_SIZE // len(blob)
    with open_journal() as journal:
        for index in range(count):
            journal.put(BLOBS, one(index), blob)
            journal.write()
            journal.make_room()
    with open_journal() as journal:
        assert [value for _, value in journal.scan(BLOBS)] == [blob] * count


def test_reverted_proposals_leave_what_was_there(open_journal):
    with open_journal() as journal:
        journal.put(BLOBS, b"a", b"old")
        journal.propose(BLOBS, b"a", b"new", b"old")
        journal.propose(BLOBS, b"b", b"new")
        journal.write()
        journal.revert()
        assert dict(journal.scan(BLOBS)) == {b"a": b"old"}
