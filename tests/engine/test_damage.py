"""A damaged store is reported by name, and never restored into the project."""

import os
import shutil
import subprocess

import pytest

from cowfs.errors import DamagedStoreError, OutsideEditError, StoreFormatError
from cowfs.store.store import FORMAT, Store
from tests.engine.faults import killed_at
from tests.support.snapshot import assert_same, snapshot


def flip(path, marker):
    content = path.read_bytes()
    assert marker in content
    path.write_bytes(content.replace(marker, marker.swapcase()))


@pytest.mark.parametrize(
    "harm", [lambda p: flip(p, b"top"), lambda p: os.truncate(p, 9), os.unlink]
)
def test_damaged_saved_content_stops_the_abort_before_it_starts(bench, harm):
    bench.do("unlink", "a/b/c")
    bench.do("write", "b", 0, b"view")
    (pack,) = (bench.store / "saved").iterdir()
    harm(pack)
    changed = snapshot(bench.project)
    assert [(p.file, p.path) for p in bench.view.check()] == [(str(pack), "b")]
    with pytest.raises(DamagedStoreError, match=str(pack)):
        bench.abort()
    assert_same(changed, snapshot(bench.project))


@pytest.mark.parametrize("harm", [lambda path: flip(path, b"deep"), os.unlink])
def test_a_damaged_held_file_is_reported_and_not_restored(bench, harm):
    bench.do("unlink", "a/b/c")
    (held,) = (bench.store / "held").iterdir()
    bench.open()
    harm(held)
    assert [(p.file, p.path) for p in bench.view.check()] == [(str(held), "a/b/c")]
    with pytest.raises(OutsideEditError):
        bench.abort()
    assert not (bench.project / "a/b/c").exists()


def test_a_flipped_journal_record_is_reported(bench):
    bench.do("create", "some-name")
    bench.close()
    flip(bench.store / "journal", b"some-name")
    bench.open()
    assert [problem.file for problem in bench.view.check()] == [str(bench.store / "journal")]
    with pytest.raises(DamagedStoreError):
        bench.abort()


def test_a_flipped_tail_is_reported(bench):
    bench.close()
    killed_at(0, lambda: (bench.open(), bench.do("create", "some-name")))
    flip(bench.store / "journal-tail", b"some-name")
    with pytest.raises(DamagedStoreError, match="journal-tail"):
        bench.open()


@pytest.mark.parametrize("size", [0, 8192])
def test_a_truncated_journal_is_reported(bench, size):
    bench.do("create", "new")
    bench.close()
    os.truncate(bench.store / "journal", size)
    with pytest.raises(DamagedStoreError, match="journal: it has been cut short"):
        bench.open()


def test_a_store_of_a_newer_format_is_refused_untouched(bench):
    bench.close()
    (bench.store / "format").write_text(f"{FORMAT + 1}\n")
    before = snapshot(bench.store)
    with pytest.raises(StoreFormatError, match="newer"):
        bench.open()
    assert_same(before, snapshot(bench.store))


def test_a_view_notices_that_the_machine_went_down(bench, monkeypatch):
    bench.close()
    killed_at(0, lambda: (bench.open(), bench.do("create", "new")))
    monkeypatch.setattr("cowfs.disk.places.boot_id", lambda: b"another boot id!")
    bench.open()
    assert "went down" in bench.view.summary().rollback_guarantee
    bench.commit()
    assert bench.view.summary().rollback_guarantee.startswith("exact")


def test_a_store_deleted_under_an_open_view_is_reported(bench):
    shutil.rmtree(bench.store)
    with pytest.raises(DamagedStoreError, match="was deleted"):
        bench.view.summary()
    with pytest.raises(OSError, match="Read-only"):
        bench.do("create", "unprotected")


def test_git_clean_spares_a_store_inside_the_project(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    Store(str(tmp_path / "store"), create=True).close()
    subprocess.run(["git", "clean", "-fdxq"], cwd=tmp_path, check=True)
    Store(str(tmp_path / "store")).close()
