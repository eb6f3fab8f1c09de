"""Shared mappings and locks, alone and as SQLite combines them."""

import errno
import fcntl
import mmap
import os
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.syscalls import fails_with, opened, patch


def test_mapping_and_descriptor_see_each_others_writes(file: Path, content: bytes) -> None:
    with opened(file) as descriptor, mmap.mmap(descriptor, 0) as mapping:
        mapping[4094:4100] = b"mapped"
        assert os.pread(descriptor, 6, 4094) == b"mapped"
        patch(file, 0, b"written")
        assert mapping[:7] == b"written"
        mapping.flush()
    assert file.read_bytes() == b"written" + content[7:4094] + b"mapped" + content[4100:]


def test_unmapping_without_msync_keeps_the_writes(file: Path, content: bytes) -> None:
    with opened(file) as descriptor, mmap.mmap(descriptor, 0) as mapping:
        mapping[-4:] = b"last"
    assert file.read_bytes() == content[:-4] + b"last"


def test_mapping_of_an_append_mode_descriptor_writes_in_place(file: Path, content: bytes) -> None:
    with opened(file, os.O_RDWR | os.O_APPEND) as descriptor, mmap.mmap(descriptor, 0) as mapping:
        mapping[:5] = b"first"
        mapping.flush()
    assert file.read_bytes() == b"first" + content[5:]


def test_private_mapping_changes_nothing(file: Path, content: bytes) -> None:
    with opened(file) as descriptor, mmap.mmap(descriptor, 0, mmap.MAP_PRIVATE) as mapping:
        mapping[:7] = b"private"
    assert file.read_bytes() == content


def test_mapping_outlives_the_name(file: Path, content: bytes) -> None:
    with opened(file) as descriptor, mmap.mmap(descriptor, 0) as mapping:
        file.unlink()
        mapping[:5] = b"ghost"
        mapping.flush()
        assert mapping[:] == b"ghost" + content[5:]


def test_mapping_can_grow_with_its_file(file: Path, content: bytes) -> None:
    with opened(file) as descriptor, mmap.mmap(descriptor, 0) as mapping:
        mapping.resize(len(content) + 5000)
        mapping[-3:] = b"end"
    assert file.read_bytes() == content + bytes(4997) + b"end"


def test_flock_excludes_across_hard_links_writes_and_renames(tree: Path) -> None:
    with opened(tree / "twin") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        os.write(holder, b"edit")
        os.rename(tree / "dir/twin", tree / "moved")
        with opened(tree / "moved") as rival:
            with fails_with(errno.EAGAIN):
                fcntl.flock(rival, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(holder, fcntl.LOCK_SH)
            fcntl.flock(rival, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_flock_on_a_directory_ends_with_its_descriptor(tree: Path) -> None:
    with opened(tree / "dir", os.O_RDONLY) as rival:
        with opened(tree / "dir", os.O_RDONLY) as holder:
            fcntl.flock(holder, fcntl.LOCK_EX)
            with fails_with(errno.EAGAIN):
                fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_posix_lock_excludes_only_its_range(tree: Path) -> None:
    def lock_description(descriptor: int, start: int) -> None:
        # Unlike a second lockf, this conflicts with a lock of the same process.
        request = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, start, 10, 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)

    with opened(tree / "small") as rival:
        with opened(tree / "small") as holder:
            fcntl.lockf(holder, fcntl.LOCK_EX, 100, 0)
            lock_description(rival, 100)
            with fails_with(errno.EAGAIN, errno.EACCES):
                lock_description(rival, 50)
        lock_description(rival, 50)


def test_sqlite_in_wal_mode_is_shared_between_processes(tree: Path) -> None:
    writer = (
        "import sqlite3; db = sqlite3.connect('data.db', isolation_level=None, timeout=60)\n"
        "for n in range(20): db.execute('insert into numbers values (?)', (n,))"
    )
    with closing(sqlite3.connect(tree / "data.db", isolation_level=None)) as database:
        assert database.execute("pragma journal_mode=wal").fetchone() == ("wal",)
        database.execute("create table numbers (n)")
        writers = [subprocess.Popen([sys.executable, "-Sc", writer], cwd=tree) for _ in range(2)]
        assert [process.wait() for process in writers] == [0, 0]
        assert database.execute("select count(*) from numbers").fetchone() == (40,)
        assert database.execute("pragma integrity_check").fetchone() == ("ok",)
