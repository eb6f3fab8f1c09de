"""Holes, fallocate and statfs."""

import errno
import os
from pathlib import Path

import pytest

from tests.support import syscalls
from tests.support.layouts import KIB, MIB, SMALL
from tests.support.snapshot import holes
from tests.support.syscalls import fails_with, fallocate, opened, patch

BLOCK = 4 * KIB


def test_seek_finds_holes_and_data(tree: Path) -> None:
    with opened(tree / "sparse") as file:
        assert holes(file) == ((BLOCK, MIB), (MIB + BLOCK, 2 * MIB))
        with fails_with(errno.ENXIO):
            os.lseek(file, 2 * MIB, os.SEEK_HOLE)
    assert (tree / "sparse").stat().st_blocks * 512 < 100 * KIB


def test_write_into_a_hole_fills_only_its_block(tree: Path) -> None:
    patch(tree / "sparse", 512 * KIB, SMALL[:BLOCK])
    with opened(tree / "sparse") as file:
        assert holes(file)[:2] == ((BLOCK, 512 * KIB), (512 * KIB + BLOCK, MIB))


def test_overwriting_a_sparse_file_leaves_no_hole(tree: Path) -> None:
    patch(tree / "sparse", 0, bytes(2 * MIB))
    with opened(tree / "sparse") as file:
        assert holes(file) == ()


def test_growing_by_truncate_makes_a_hole(file: Path, content: bytes) -> None:
    with opened(file) as descriptor:
        os.ftruncate(descriptor, 4 * MIB)
        assert holes(descriptor) == ((len(content), 4 * MIB),)


def test_fallocate_extends_with_zeros(file: Path, content: bytes) -> None:
    with opened(file) as descriptor:
        fallocate(descriptor, 0, 0, len(content) + 64 * KIB)
    assert file.read_bytes() == content + bytes(64 * KIB)


def test_fallocate_keep_size_reserves_blocks(file: Path, content: bytes) -> None:
    with opened(file) as descriptor:
        fallocate(descriptor, syscalls.KEEP_SIZE, len(content), 64 * KIB)
    assert file.stat().st_size == len(content)
    assert file.stat().st_blocks * 512 >= len(content) + 64 * KIB


def test_punched_hole_reads_as_zeros(file: Path, content: bytes) -> None:
    start, end = BLOCK - 10, 4 * BLOCK + 10
    with opened(file) as descriptor:
        fallocate(descriptor, syscalls.PUNCH_HOLE | syscalls.KEEP_SIZE, start, end - start)
    assert file.read_bytes() == content[:start] + bytes(end - start) + content[end:]


def test_punched_hole_is_found_by_seek(file: Path) -> None:
    with opened(file) as descriptor:
        fallocate(descriptor, syscalls.PUNCH_HOLE | syscalls.KEEP_SIZE, BLOCK - 10, 3 * BLOCK + 20)
        assert holes(descriptor) == ((BLOCK, 4 * BLOCK),)


def test_zeroed_range_may_extend_the_file(file: Path, content: bytes) -> None:
    with opened(file) as descriptor:
        fallocate(descriptor, syscalls.ZERO_RANGE, len(content) - 5000, 6000)
    assert file.read_bytes() == content[:-5000] + bytes(6000)


@pytest.mark.parametrize("flag", ["COLLAPSE_RANGE", "INSERT_RANGE"])
def test_shifting_a_range_works_or_changes_nothing(file: Path, content: bytes, flag: str) -> None:
    """The kernel passes neither flag to a FUSE filesystem today."""
    rest = content[2 * BLOCK :] if flag == "COLLAPSE_RANGE" else bytes(BLOCK) + content[BLOCK:]
    expected = content[:BLOCK] + rest
    with opened(file) as descriptor:
        try:
            fallocate(descriptor, getattr(syscalls, flag), BLOCK, BLOCK)
        except OSError as error:
            assert error.errno == errno.EOPNOTSUPP
            expected = content
    assert file.read_bytes() == expected


def test_statfs_describes_the_underlying_filesystem(tree: Path, tmp_path: Path) -> None:
    found, underlying = os.statvfs(tree), os.statvfs(tmp_path)
    assert found.f_blocks * found.f_frsize == underlying.f_blocks * underlying.f_frsize
    assert 0 < found.f_bavail <= found.f_bfree <= found.f_blocks
    assert found.f_namemax == 255
