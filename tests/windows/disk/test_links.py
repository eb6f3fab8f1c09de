import errno
import os
import stat
import struct

import pytest

from cowfs.disk import entries
from cowfs_windows.disk import links
from tests.windows.others import IS_WINE, failing_with


@pytest.mark.parametrize(
    "target",
    [b"a", b"../a/b", b"a/b/", b"C:/a", b"C:/", b"//host/share/a/", b"/a", rb"\??\C:\a"],
)
def test_a_target_is_read_as_it_was_written(target):
    to_directory = links.is_to_directory(target)
    assert links.target_of(links.point_for(target), to_directory=to_directory) == target


def test_a_symlink_is_laid_out_as_documented():
    """MS-FSCC 2.1.2.4."""
    names = "\\??\\C:\\a\0C:\\a\0".encode("utf-16-le")
    header = struct.pack("<IHH4HI", 0xA000000C, 12 + len(names), 0, 0, 16, 18, 8, 0)
    assert links.point_for(b"C:/a") == header + names


def test_a_junction_is_never_followed_or_else_is_not_made(root, tmp_path):
    """Wine makes none."""
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").touch()
    target = b"\\??\\" + os.fsencode(tmp_path / "outside")
    if IS_WINE:
        with failing_with(errno.ENOTSUP):
            entries.make(root, b"link", stat.S_IFLNK, target=target)
    else:
        entries.make(root, b"link", stat.S_IFLNK, target=target)
        assert os.listdir(tmp_path / "link") == ["file"]
        fd = entries.open_entry(root, b"link", entries.LOCATE)
        assert entries.read_link(fd) == target
        entries.close(fd)
        with failing_with(errno.ENOTDIR):
            entries.unlink(root, b"link/file")
        entries.unlink(root, b"link")
    assert (os.listdir(tmp_path), os.listdir(tmp_path / "outside")) == (["outside"], ["file"])
