"""Hard links and symlinks."""

import errno
import os
from pathlib import Path

from tests.support.syscalls import fails_with, patch


def links(*paths: Path) -> list[int]:
    return [path.lstat().st_nlink for path in paths]


def test_link_count_follows_each_link_and_unlink(tree: Path) -> None:
    assert links(tree / "twin", tree / "dir/twin") == [2, 2]
    os.link(tree / "twin", tree / "third")
    assert links(tree / "twin", tree / "dir/twin", tree / "third") == [3, 3, 3]
    (tree / "twin").unlink()
    assert links(tree / "dir/twin", tree / "third") == [2, 2]
    (tree / "third").unlink()
    assert links(tree / "dir/twin") == [1]


def test_links_share_size_content_and_metadata(tree: Path) -> None:
    assert (tree / "dir/twin").read_text() == "twin"
    patch(tree / "twin", 4, b" and more")
    (tree / "twin").chmod(0o600)
    assert (tree / "dir/twin").read_text() == "twin and more"
    assert (tree / "dir/twin").stat() == (tree / "twin").stat()


def test_file_lives_on_under_a_new_link(tree: Path, file: Path, content: bytes) -> None:
    os.link(file, tree / "dir/alias")
    file.unlink()
    patch(tree / "dir/alias", 0, b"edited")
    assert (tree / "dir/alias").read_bytes() == b"edited" + content[6:]
    assert links(tree / "dir/alias") == [1]


def test_file_can_be_linked_back_to_its_old_name(tree: Path) -> None:
    (tree / "twin").unlink()
    os.link(tree / "dir/twin", tree / "twin")
    assert links(tree / "twin") == [2]
    assert (tree / "twin").samefile(tree / "dir/twin")


def test_replacing_one_link_leaves_the_other(tree: Path) -> None:
    os.rename(tree / "a", tree / "twin")
    assert [(tree / name).read_text() for name in ("twin", "dir/twin")] == ["a", "twin"]
    assert links(tree / "twin", tree / "dir/twin") == [1, 1]


def test_rename_between_links_of_one_file_does_nothing(tree: Path) -> None:
    os.rename(tree / "twin", tree / "dir/twin")
    assert links(tree / "twin", tree / "dir/twin") == [2, 2]


def test_every_link_of_an_edited_file_can_be_removed(tree: Path) -> None:
    (tree / "twin").unlink()
    (tree / "dir/twin").write_text("edited")
    (tree / "dir/twin").unlink()
    assert list(tree.rglob("twin")) == []


def test_symlinks_and_fifos_can_be_hard_linked(tree: Path) -> None:
    for name in ("dangling", "fifo"):
        os.link(tree / name, tree / f"{name}2", follow_symlinks=False)
        assert (tree / name).lstat() == (tree / f"{name}2").lstat()
        assert links(tree / name) == [2]


def test_link_refuses_directories_and_existing_names(tree: Path) -> None:
    with fails_with(errno.EPERM):
        os.link(tree / "dir", tree / "alias")
    with fails_with(errno.EEXIST):
        os.link(tree / "a", tree / "b")
    assert links(tree / "a", tree / "b") == [1, 1]


def test_symlink_keeps_its_target_verbatim(tree: Path) -> None:
    for number, target in enumerate([b"/absolute/../x//", b"\xff\n", b"t/" * 2047 + b"t"]):
        link = bytes(tree / f"link{number}")
        os.symlink(target, link)
        assert (os.readlink(link), os.lstat(link).st_size) == (target, len(target))


def test_replaced_symlink_leads_to_its_new_target(tree: Path) -> None:
    assert (tree / "link").read_text() == "a"
    (tree / "link").unlink()
    (tree / "link").symlink_to("b")
    assert (tree / "link").read_text() == "b"


def test_writes_through_symlinks_reach_their_targets(tree: Path) -> None:
    for name, target in {"link": "a", "dirlink/c": "dir/c", "dangling": "nowhere"}.items():
        (tree / name).write_text("through")
        assert (tree / target).read_text() == "through"


def test_removing_a_symlink_spares_its_target(tree: Path) -> None:
    (tree / "dirlink").unlink()
    assert (tree / "dir/c").read_text() == "dir/c"


def test_directory_can_be_replaced_by_a_symlink_to_another(tree: Path) -> None:
    (tree / "dir/c").write_text("edited")
    os.rename(tree / "dir", tree / "moved")
    (tree / "dir").symlink_to("other")
    (tree / "dir/c").write_text("second")
    assert [(tree / name).read_text() for name in ("moved/c", "other/c")] == ["edited", "second"]


def test_symlink_loop_and_o_nofollow_give_eloop(tree: Path) -> None:
    (tree / "loop").symlink_to("loop")
    with fails_with(errno.ELOOP):
        (tree / "loop").stat()
    with fails_with(errno.ELOOP):
        os.open(tree / "link", os.O_RDONLY | os.O_NOFOLLOW)
