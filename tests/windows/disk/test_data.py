import errno
import os

import pytest

from cowfs import host
from cowfs.disk import attributes, data, entries, flushing
from cowfs_windows.disk import ntdll
from tests.windows.others import failing_with


@pytest.fixture
def fd(root, keep):
    return keep(entries.create(root, b"file", 0o644))


def test_bytes_go_to_their_offset_untranslated(fd, tmp_path):
    data.write(fd, 4, b"\r\n\x1a\n")
    data.write(fd, 0, b"ab")
    assert data.append(fd, memoryview(b"end")) == 3
    assert (tmp_path / "file").read_bytes() == b"ab\0\0\r\n\x1a\nend"
    assert [data.read(fd, *span) for span in [(5, 3), (9, 1 << 40), (11, 1), (99, 1), (0, 0)]] == [
        b"\n\x1a\n",
        b"nd",
        *[b""] * 3,
    ]


def test_an_offset_may_lie_beyond_four_gigabytes(fd):
    data.write(fd, 5 << 30, b"far")
    assert data.read(fd, (5 << 30) - 1, 9) == b"\0far"
    assert attributes.status(fd).st_blocks * 512 < 1 << 20
    data.truncate(fd, 1)
    assert attributes.status(fd).st_size == 1


def test_a_cleared_range_reads_as_zeros_and_keeps_the_size(fd):
    data.write(fd, 0, b"x" * 10)
    data.clear(fd, 6, 100)
    assert data.read(fd, 0, 99) == b"xxxxxx\0\0\0\0"
    data.allocate(fd, data.ZERO_RANGE, 2, 10)
    assert data.read(fd, 0, 99) == b"xx" + bytes(10)


def test_segments_cover_a_range_and_hide_no_data(fd):
    data.write(fd, 0, b"head")
    data.write(fd, 8 << 20, b"tail")
    runs = list(data.segments(fd, 2, 9 << 20))
    assert [start for start, _, _ in runs] + [9 << 20] == [2] + [end for _, end, _ in runs]
    found = b"".join(data.read(fd, low, high - low) for low, high, is_data in runs if is_data)
    assert (found.replace(b"\0", b""), runs[-1]) == (b"adtail", ((8 << 20) + 4, 9 << 20, False))
    assert data.seek(fd, 1, host.SEEK_DATA) == 1
    with failing_with(errno.ENXIO):
        data.seek(fd, 9 << 20, host.SEEK_DATA)


def test_a_copy_is_whole(fd, root, keep, tmp_path):
    content = os.urandom((2 << 20) + 5)
    data.write(fd, 0, content)
    data.copy_all(fd, keep(entries.create(root, b"copy", 0o644)))
    assert (tmp_path / "copy").read_bytes() == content


def test_a_mapping_can_be_outgrown(fd, tmp_path):
    with data.share(fd, 4096) as small, data.share(fd, 1 << 20) as large:
        small[:2], large[-2:] = b"ab", b"yz"
        data.sync(fd)
    assert (tmp_path / "file").read_bytes() == b"ab" + bytes((1 << 20) - 4) + b"yz"


@pytest.fixture
def flushed(monkeypatch):
    names, flush = [], ntdll.flush

    def note(handle):
        flush(handle)
        names.append(ntdll.query_name(handle, ntdll.NAME).rpartition("\\")[2])

    monkeypatch.setattr(ntdll, "flush", note)
    return names


def test_flushing_a_filesystem_reaches_every_file(root, tmp_path, flushed):
    (tmp_path / "a/b").mkdir(parents=True)
    for path in ("one", "a/two", "a/b/three"):
        (tmp_path / path).touch()
    flushing.flush_filesystem(root)
    assert {"one", "two", "three"} <= set(flushed)


def test_a_file_is_flushed_while_that_is_still_allowed(root, fd, flushed):
    entries.close(entries.create(root, b"writable", 0o644))
    entries.close(entries.create(root, b"read-only", 0o444))
    attributes.set_mode(fd, 0o444)
    assert flushed == ["read-only", "file"]
