"""Each writing call of a publish in turn is made a kill, or a failure."""

import errno
import itertools

import pytest

from cowfs.disk.removal import remove_tree
from cowfs.errors import Error
from tests.engine.acts import OnDirectory, plain_tree, populate
from tests.engine.faults import failing
from tests.engine.test_interruptions import WORK, in_child
from tests.support.snapshot import assert_same, snapshot

# The large file's write is not followed by a truncation, so that the view needs the project's.
PUBLISHED = [operation for operation in WORK if operation[0] != "truncate"]
STRIDE = 3


@pytest.fixture
def expected(tmp_path):
    populate(tmp_path / "plain")
    for operation in PUBLISHED:
        OnDirectory(tmp_path / "plain")(*operation)
    return plain_tree(tmp_path / "plain")


def rounds(private, tmp_path, first):
    """A fresh project and view with the work pending, and the number of the call to strike."""
    for count in itertools.count(first, STRIDE):
        bench = private()
        for operation in PUBLISHED:
            bench.do(*operation)
        yield bench, count
        bench.close()
        for name in ("project", "one", "other", "commons"):
            remove_tree(str(tmp_path / name))


def ends_whole(bench, before, expected):
    """True if the publish was done; else it is shown to be wholly undone, and repeated."""
    done = not bench.changes()
    if not done:
        assert bench.do("tree") == expected
        assert_same(before, snapshot(bench.project))
    bench.commit()  # If it was done, this only drops a link that the store may still have.
    assert plain_tree(bench.project) == bench.do("tree") == expected
    return done


@pytest.mark.parametrize("first", [1, *(pytest.param(n, marks=pytest.mark.long) for n in (2, 3))])
def test_a_killed_publish_ends_wholly_done_or_wholly_not(private, tmp_path, expected, first):
    endings = set()
    for bench, count in rounds(private, tmp_path, first):
        before = snapshot(bench.project)
        killed = in_child(bench, count, bench.commit)
        in_child(bench, count % 11 + 1, lambda: None)  # Recovery is killed too.
        if count % 2:
            other = private("other")
            other.commit()  # Whoever publishes next takes back what it finds unfinished.
            other.close()
        bench.open()
        endings.add(ends_whole(bench, before, expected))
        if not killed:
            break
    assert endings == {True, False}


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("first", "code", "lasting"),
    [(1, errno.EIO, False), (2, errno.ENOSPC, False), (3, errno.ENOSPC, True)],
)
def test_a_failed_publish_keeps_the_pending_changes(
    private, tmp_path, expected, first, code, lasting
):
    for bench, count in rounds(private, tmp_path, first):
        before = snapshot(bench.project)
        with failing(count, code, lasting=lasting) as struck:
            try:
                bench.commit()
            except (Error, OSError):
                assert struck
        ends_whole(bench, before, expected)
        if not struck:
            break
    assert count > 3 * len(PUBLISHED)
