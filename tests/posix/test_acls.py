"""POSIX access control lists, which are tied to the mode bits and override the umask."""

import os
import stat
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.syscalls import link_descriptor, opened, umask


def setfacl(path: Path, *options: str) -> None:
    subprocess.run(["setfacl", *options, path], check=True)


def getfacl(path: Path) -> list[str]:
    return subprocess.check_output(["getfacl", "-cnpE", path], text=True).split()


def permissions(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def layout() -> Callable[[Path], None]:
    return with_acls


def with_acls(root: Path) -> None:
    for name in ("bare", "granted"):
        (root / name).write_text(name)
    for name in ("ordinary", "inheriting"):
        (root / name).mkdir()
    (root / "inheriting/earlier").write_text("made before the default ACL")
    (root / "inheriting/earlierdir").mkdir()
    setfacl(root / "granted", "-m", "u:4242:rw")
    setfacl(root / "inheriting", "-d", "-m", "u::rwx,u:4242:rwx,g::r-x,o::r-x")


def test_setting_an_acl_changes_the_group_bits(tree: Path) -> None:
    setfacl(tree / "bare", "-m", "u:4242:rwx")
    assert "user:4242:rwx" in getfacl(tree / "bare")
    assert permissions(tree / "bare") == 0o674


def test_chmod_changes_the_mask(tree: Path) -> None:
    (tree / "granted").chmod(0o640)
    assert {"user:4242:rw-", "mask::r--"} <= set(getfacl(tree / "granted"))


def test_acls_can_be_removed(tree: Path) -> None:
    setfacl(tree / "granted", "-b")
    setfacl(tree / "inheriting", "-k")
    assert getfacl(tree / "granted") == ["user::rw-", "group::r--", "other::r--"]
    assert getfacl(tree / "inheriting") == ["user::rwx", "group::r-x", "other::r-x"]


@pytest.mark.parametrize("name", ["inheriting", "ordinary"])
def test_default_acl_overrides_the_umask(tree: Path, name: str) -> None:
    parent = tree / name
    if name == "ordinary":
        setfacl(parent, "-d", "-m", "u:4242:rwx")
    with umask(0o077):
        (parent / "file").touch(0o666)
        os.mkfifo(parent / "fifo", 0o666)
        (parent / "directory").mkdir(0o777)
        with opened(parent, os.O_TMPFILE | os.O_RDWR, 0o666) as descriptor:
            link_descriptor(descriptor, parent / "tmpfile")
    found = [permissions(parent / child) for child in ("file", "fifo", "tmpfile", "directory")]
    assert found == [0o664, 0o664, 0o664, 0o775]
    assert "user:4242:rwx" in getfacl(parent / "file")
    assert "default:user:4242:rwx" in getfacl(parent / "directory")


def test_umask_applies_again_once_the_default_acl_is_gone(tree: Path) -> None:
    (tree / "inheriting/first").touch()
    setfacl(tree / "inheriting", "-k")
    with umask(0o077):
        (tree / "inheriting/second").touch(0o666)
    assert permissions(tree / "inheriting/second") == 0o600


def test_only_new_entries_inherit(tree: Path) -> None:
    """The abort that follows must not let the restored entries inherit either."""
    (tree / "inheriting/earlier").unlink()
    (tree / "inheriting/earlierdir").rmdir()
    os.rename(tree / "bare", tree / "inheriting/moved")
    assert getfacl(tree / "inheriting/moved") == ["user::rw-", "group::r--", "other::r--"]
