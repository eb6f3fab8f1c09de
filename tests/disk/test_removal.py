import os

from cowfs.disk import removal


def test_a_tree_deeper_than_any_limit_is_removed(tmp_path):
    fd = os.open(tmp_path, os.O_RDONLY)
    for _ in range(3000):
        os.mkdir("deep", dir_fd=fd)
        fd, above = os.open("deep", os.O_RDONLY, dir_fd=fd), fd
        os.close(above)
    os.close(fd)
    removal.remove_tree(str(tmp_path / "deep"))
    assert list(tmp_path.iterdir()) == []


def test_removal_opens_closed_directories_and_follows_no_symlink(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    (tmp_path / "tree/closed").mkdir(parents=True)
    (tmp_path / "tree/closed/link").symlink_to(tmp_path / "kept")
    (tmp_path / "tree/closed").chmod(0)
    removal.remove_tree(str(tmp_path / "tree"))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]
