"""Ownership and privilege bits, when root serves other users."""

import errno
import os
import stat
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.syscalls import fails_with, patch

pytestmark = pytest.mark.root
USER, GROUP, TEAM = 4242, 4343, 4444


@pytest.fixture
def layout() -> Callable[[Path], None]:
    return owned


def owned(root: Path) -> None:
    for name, group, mode in [("public", 0, 0o1777), ("team", TEAM, 0o2777), ("crew", TEAM, 0o770)]:
        (root / name).mkdir()
        os.chown(root / name, 0, group)
        (root / name).chmod(mode)
    for name, user, mode in [
        ("public/roots", 0, 0o644),
        ("public/theirs", USER, 0o644),
        ("secret", 0, 0o600),
        ("setuid", 0, 0o6777),
    ]:
        (root / name).write_text(name)
        os.chown(root / name, user, user and GROUP)
        (root / name).chmod(mode)
    (root / "link").symlink_to("secret")
    (root / "capable").write_text("capable")
    os.setxattr(root / "capable", "security.capability", struct.pack("<5I", 2 << 24, 1024, 0, 0, 0))


def as_user(tree: Path, script: str, *groups: int) -> str:
    """Run a script as another user, and return its complaints."""
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=tree,
        user=USER,
        group=GROUP,
        extra_groups=groups,
        env={"PATH": os.defpath},
        capture_output=True,
        text=True,
    )
    return done.stderr if done.returncode else ""


def owner(path: Path) -> tuple[int, int]:
    return path.lstat().st_uid, path.lstat().st_gid


def permissions(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def test_new_entries_belong_to_their_maker(tree: Path) -> None:
    assert not as_user(tree, "cd -P public; echo x >f; mkdir d; echo x >d/f; ln -s f l; mkfifo p")
    assert {owner(tree / "public" / n) for n in ("f", "d", "d/f", "l", "p")} == {(USER, GROUP)}


def test_setgid_directory_passes_on_its_group(tree: Path) -> None:
    assert not as_user(tree, "cd -P team; touch f; mkdir d; touch d/f; ln -s f l")
    assert {owner(tree / "team" / name) for name in ("f", "d", "d/f", "l")} == {(USER, TEAM)}
    assert [permissions(tree / "team" / name) for name in "fd"] == [0o644, 0o2755]


def test_supplementary_group_grants_access(tree: Path) -> None:
    assert "Permission denied" in as_user(tree, "touch crew/f")
    assert not as_user(tree, "touch crew/f", TEAM)
    assert owner(tree / "crew/f") == (USER, GROUP)


def test_permissions_bind_other_users(tree: Path) -> None:
    for script in ("cat secret", "echo x >>public/roots", "touch new", "rm -f secret"):
        assert "Permission denied" in as_user(tree, script)
    for script in ("rm -f public/roots", "chmod 666 secret", "chown 0 public/theirs"):
        assert "Operation not permitted" in as_user(tree, script)


def test_acl_grants_access(tree: Path) -> None:
    subprocess.run(["setfacl", "-m", f"u:{USER}:rw", tree / "secret"], check=True)
    assert not as_user(tree, "echo shared >secret")
    assert (tree / "secret").read_text() == "shared\n"


def test_file_keeps_its_owner_when_root_edits_it(tree: Path) -> None:
    (tree / "public/theirs").write_text("edited")
    assert owner(tree / "public/theirs") == (USER, GROUP)


def test_owner_can_delete_from_a_sticky_directory(tree: Path) -> None:
    assert not as_user(tree, "rm public/theirs")
    assert os.listdir(tree / "public") == ["roots"]


def test_chown_changes_only_what_it_names(tree: Path) -> None:
    os.chown(tree / "link", USER, -1, follow_symlinks=False)
    os.chown(tree / "team", -1, GROUP)
    found = [owner(tree / name) for name in ("link", "secret", "team")]
    assert found == [(USER, 0), (0, 0), (0, GROUP)]
    assert permissions(tree / "team") == 0o2777


@pytest.mark.parametrize(
    "script",
    ["echo x >>setuid", ": >setuid", "truncate -s 2 setuid", "fallocate -l 9000 setuid"],
    ids=["write", "o_trunc", "truncate", "fallocate"],
)
def test_unprivileged_change_clears_setuid_and_setgid(tree: Path, script: str) -> None:
    assert not as_user(tree, script)
    assert permissions(tree / "setuid") == 0o777


def test_root_keeps_setuid_by_writing_and_clears_it_by_chown(tree: Path) -> None:
    patch(tree / "setuid", 0, b"x")
    assert permissions(tree / "setuid") == 0o6777
    os.chown(tree / "setuid", USER, GROUP)
    assert permissions(tree / "setuid") == 0o777


def test_write_clears_capabilities(tree: Path) -> None:
    assert os.getxattr(tree / "capable", "security.capability")
    patch(tree / "capable", 0, b"x")
    with fails_with(errno.ENODATA):
        os.getxattr(tree / "capable", "security.capability")
