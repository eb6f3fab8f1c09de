"""Reading, writing, appending and truncating."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.layouts import KIB, LARGE, MIB
from tests.support.syscalls import fails_with, opened, patch


def test_overlapping_unaligned_writes_land_in_order(file: Path, content: bytes) -> None:
    expected = bytearray(content)
    writes = [(4090, 12), (0, 1), (4000, 9000), (len(content) // 2, 7), (len(content) - 3, 10)]
    for number, (offset, length) in enumerate(writes):
        expected[offset : offset + length] = data = bytes([number + 1]) * length
        patch(file, offset, data)
    assert file.read_bytes() == expected


def test_write_larger_than_one_request_is_whole(file: Path, content: bytes) -> None:
    patch(file, 100, LARGE[::-1] + b"tail")
    assert file.read_bytes() == content[:100] + LARGE[::-1] + b"tail"


def test_write_beyond_the_end_leaves_zeros(file: Path, content: bytes) -> None:
    patch(file, len(content) + 10_000, b"end")
    assert file.read_bytes() == content + bytes(10_000) + b"end"


def test_o_trunc_empties_the_file_and_keeps_its_inode(file: Path) -> None:
    inode = file.stat().st_ino
    with opened(file, os.O_WRONLY | os.O_TRUNC) as descriptor:
        assert os.fstat(descriptor).st_size == 0
        os.write(descriptor, b"short")
    assert (file.read_bytes(), file.stat().st_ino) == (b"short", inode)


def test_shrinking_then_growing_does_not_bring_bytes_back(file: Path, content: bytes) -> None:
    patch(file, 6000, b"edited")
    os.truncate(file, 5000)
    os.truncate(file, len(content) + 1)
    assert file.read_bytes() == content[:5000] + bytes(len(content) - 4999)


def test_o_append_writes_at_the_end_whatever_the_offset(file: Path, content: bytes) -> None:
    with (
        opened(file, os.O_WRONLY | os.O_APPEND) as one,
        opened(file, os.O_RDWR | os.O_APPEND) as two,
    ):
        os.write(one, b"1")
        os.write(two, b"2")
        os.lseek(one, 0, os.SEEK_SET)
        os.write(one, b"3")
    assert file.read_bytes() == content + b"123"


def test_open_appender_does_not_redirect_other_writes(file: Path, content: bytes) -> None:
    with opened(file, os.O_WRONLY | os.O_APPEND) as appender:
        os.write(appender, b"end")
        patch(file, 0, b"start")
    assert file.read_bytes() == b"start" + content[5:] + b"end"


def test_concurrent_appenders_lose_nothing(tree: Path) -> None:
    def append(letter: bytes) -> None:
        with opened(tree / "a", os.O_WRONLY | os.O_APPEND) as descriptor:
            for _ in range(100):
                os.write(descriptor, letter)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, [b"w", b"x", b"y", b"z"]))
    assert sorted((tree / "a").read_text()) == sorted("a" + "wxyz" * 100)


def test_reader_sees_a_later_write(file: Path, content: bytes) -> None:
    with opened(file, os.O_RDONLY) as reader:
        assert os.pread(reader, 4, 0) == content[:4]
        patch(file, 0, b"news")
        assert os.pread(reader, 4, 0) == b"news"
        assert os.pread(reader, 4, len(content)) == b""


def test_written_data_survives_fsync_and_a_dropped_cache(file: Path, content: bytes) -> None:
    with opened(file, os.O_RDWR | os.O_SYNC) as descriptor:
        os.write(descriptor, b"synced")
        os.fsync(descriptor)
        os.fdatasync(descriptor)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    with opened(file.parent, os.O_RDONLY) as directory:
        os.fsync(directory)
    assert file.read_bytes() == b"synced" + content[6:]


def test_copy_file_range_overwrites_part_of_a_file(tree: Path, file: Path, content: bytes) -> None:
    with opened(tree / "twin", os.O_RDONLY) as source, opened(file) as target:
        assert os.copy_file_range(source, target, 100, 1, 5000) == 3
    assert file.read_bytes() == content[:5000] + b"win" + content[5003:]


def test_copy_file_range_copies_to_a_new_file(tree: Path, file: Path, content: bytes) -> None:
    with opened(file) as source, opened(tree / "copy", os.O_WRONLY | os.O_CREAT) as target:
        while os.copy_file_range(source, target, 2 * MIB):
            pass
    assert (tree / "copy").read_bytes() == content


def test_copy_file_range_works_within_one_file(file: Path, content: bytes) -> None:
    with opened(file) as descriptor:
        assert os.copy_file_range(descriptor, descriptor, 8 * KIB, 16 * KIB, 0) == 8 * KIB
    assert file.read_bytes() == content[16 * KIB : 24 * KIB] + content[8 * KIB :]


def test_sendfile_overwrites_a_file(tree: Path, file: Path, content: bytes) -> None:
    with opened(tree / "twin") as source, opened(file) as target:
        assert os.sendfile(target, source, 0, 4) == 4
    assert file.read_bytes() == b"twin" + content[4:]


def test_exclusive_creation_fails_on_any_existing_name(tree: Path) -> None:
    for name in ("a", "dangling", "dir"):
        with fails_with(errno.EEXIST):
            os.open(tree / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    assert (tree / "a").read_text() == "a"


def test_offsets_beyond_four_gibibytes_work(file: Path, content: bytes) -> None:
    patch(file, 5 << 30, b"far")
    with opened(file) as descriptor:
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(descriptor, 10, (5 << 30) - 1) == b"\0far"
        assert os.fstat(descriptor).st_size == (5 << 30) + 3
        os.ftruncate(descriptor, len(content))
    assert file.read_bytes() == content
