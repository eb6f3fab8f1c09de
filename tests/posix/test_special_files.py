"""FIFOs, sockets and device nodes. Opening one to save it would hang, or worse."""

import os
import socket
import stat
from pathlib import Path

import pytest

from tests.support.syscalls import opened


def test_fifo_carries_data(tree: Path) -> None:
    with (
        opened(tree / "fifo", os.O_RDONLY | os.O_NONBLOCK) as reader,
        opened(tree / "fifo", os.O_WRONLY | os.O_TRUNC) as writer,
    ):
        os.write(writer, b"piped")
        assert os.read(reader, 10) == b"piped"


def test_socket_can_be_bound_in_place_of_a_stale_one(tree: Path) -> None:
    (tree / "socket").unlink()
    with (
        opened(tree, os.O_PATH) as directory,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client,
    ):
        address = f"/proc/self/fd/{directory}/socket"  # The full path may exceed 108 bytes.
        server.bind(address)
        client.sendto(b"hello", address)
        assert server.recv(10) == b"hello"
    assert (tree / "socket").is_socket()


@pytest.mark.parametrize("name", ["fifo", "socket"])
def test_special_file_can_be_changed_and_replaced(tree: Path, name: str) -> None:
    (tree / name).chmod(0o600)
    os.utime(tree / name, (5, 5))
    status = (tree / name).stat()
    assert (stat.S_IMODE(status.st_mode), status.st_mtime) == (0o600, 5)
    os.rename(tree / "a", tree / name)
    assert (tree / name).read_text() == "a"


def test_mknod_makes_a_regular_file(tree: Path) -> None:
    os.mknod(tree / "made", stat.S_IFREG | 0o666)
    assert (tree / "made").stat().st_mode == stat.S_IFREG | 0o644


@pytest.mark.root
def test_device_node_keeps_its_number(tree: Path) -> None:
    number = os.makedev(4000, 70_000)  # No driver's, and too large for the old 16-bit encoding.
    os.mknod(tree / "device", stat.S_IFCHR | 0o600, number)
    os.rename(tree / "device", tree / "a")
    assert (tree / "a").stat().st_rdev == number
