"""Ways in which a commit could succeed and still drop one side's work."""

import shutil
import subprocess
import time

import pytest

from cowfs.engine.outside import Report
from cowfs.errors import ConflictError
from tests.engine.acts import PID

LINES = b"".join(b"line %02d\n" % number for number in range(20))


def put(bench, path, content):
    bench.view.write(path, content, pid=PID)


def conflicts(bench):
    with pytest.raises(ConflictError) as refusal:
        bench.commit()
    return refusal.value.paths


@pytest.fixture
def one(private):
    bench = private()
    (bench.project / "text").write_bytes(LINES)
    return bench


def test_a_save_that_keeps_a_backup_merges_into_the_file_itself(one):
    one.do("rename", "text", "text.bak")
    put(one, "text", LINES.replace(b"line 01", b"view"))
    (one.project / "text").write_bytes(LINES.replace(b"line 18", b"user"))
    assert one.commit().merged == ["text"]
    merged = LINES.replace(b"line 01", b"view").replace(b"line 18", b"user")
    assert (one.project / "text").read_bytes() == merged
    assert (one.project / "text.bak").read_bytes() == LINES


@pytest.mark.parametrize("source_first", [True, False])
def test_a_fork_can_take_back_what_its_source_publishes(private, one, source_first):
    put(one, "n/new", b"new")
    put(one, "text", LINES.replace(b"line 01", b"view"))
    fork = private("fork", one)
    if source_first:
        one.commit()
    fork.do("unlink", "n/new")
    put(fork, "text", LINES)
    if not source_first:
        one.commit()
    assert fork.changes() == {"n/new": "deleted", "text": "modified"}
    assert "n/new" not in fork.do("tree")
    fork.commit()
    assert (one.project / "text").read_bytes() == LINES
    assert not (one.project / "n/new").exists()


def test_what_a_sibling_has_published_is_no_longer_a_forks_change(private, one):
    put(one, "n/edited", LINES)
    put(one, "n/deleted", b"secret")
    one.do("rename", "a", "moved")
    first, second, third = (private(name, one) for name in ("first", "second", "third"))
    put(first, "n/edited", LINES + b"first\n")
    first.commit()
    (one.project / "n/deleted").unlink()
    put(second, "n/edited", b"second\n" + LINES)
    put(second, "moved/b/c", b"second")
    second.commit()
    third.checkpoint()
    third.abort()
    put(third, "other", b"third")
    assert third.changes() == {"other": "added"}
    third.commit()
    assert (one.project / "n/edited").read_bytes() == b"second\n" + LINES + b"first\n"
    assert (one.project / "moved/b/c").read_bytes() == b"second"
    assert not (one.project / "n/deleted").exists()


def test_work_that_the_source_aborted_is_still_the_forks_to_publish(private, one):
    point = one.checkpoint()
    put(one, "new", b"new")
    fork = private("fork", one)
    one.abort(to=point)
    put(one, "other", b"other")
    one.commit()
    fork.commit()
    assert (one.project / "new").read_bytes() == b"new"


@pytest.mark.parametrize(("mine", "yours"), [("db-wal", "db"), ("db", "db-wal")])
def test_a_database_is_not_published_beside_the_other_sides_log(one, mine, yours):
    (one.project / "db").write_bytes(b"\0database")
    put(one, mine, b"\0view")
    time.sleep(0.02)  # File times come from a coarse clock.
    (one.project / yours).write_bytes(b"\0user")
    assert conflicts(one) == [mine]


def test_a_read_goes_stale_even_if_its_directory_is_made_again(one):
    one.view.read("a/b/c")
    shutil.copytree(one.project / "a/b", one.project / "again")
    shutil.rmtree(one.project / "a/b")
    (one.project / "again").rename(one.project / "a/b")
    (one.project / "a/b/c").write_text("user")
    put(one, "a/b/c", b"view")
    assert conflicts(one) == ["a/b/c"]


def test_having_found_a_name_absent_is_a_read_too(one):
    engine = one.view.engine
    with engine:
        assert engine.lookup(engine.root, b"new") is None
        (one.project / "new").write_text("user")
        engine.outside.notice(Report(engine.root, b"new", entry=True, written=True, certain=True))
    put(one, "new", b"view")
    assert conflicts(one) == ["new"]


@pytest.mark.parametrize("packed", [False, True])
def test_staging_keeps_the_view_on_the_commit_that_its_index_is_for(one, tmp_path, packed):
    def git(*arguments, where=one.project):
        identity = ["-c", "user.name=n", "-c", "user.email=n@example.org"]
        done = subprocess.run(["git", *identity, *arguments], cwd=where, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    git("init", "-q", "-b", "main")
    git("add", "text")
    git("commit", "-qm", "start")
    git("pack-refs", "--all" if packed else "--no-all")
    start = git("rev-parse", "HEAD").strip()
    shutil.copytree(one.project, tmp_path / "copy", symlinks=True)
    git("rm", "-q", "--cached", "text", where=tmp_path / "copy")
    put(one, ".git/index.lock", (tmp_path / "copy/.git/index").read_bytes())
    one.do("rename", ".git/index.lock", ".git/index")
    git("add", "b")
    git("commit", "-qm", "user")
    moved = git("rev-parse", "HEAD")
    assert start in one.view.read(".git/packed-refs" if packed else ".git/refs/heads/main")
    assert (".git/refs/heads/main" in one.do("tree")) != packed
    one.commit()
    assert git("rev-parse", "HEAD") == moved
    assert git("ls-files") == b"b\ntext\n"


def test_an_edit_through_one_link_lands_though_both_sides_removed_the_other(one):
    one.do("unlink", "a/c")
    put(one, "c/a", b"view")
    (one.project / "a/c").unlink()
    one.commit()
    assert (one.project / "c/a").read_bytes() == b"view"
