import ast
import errno
import os
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from cowfs import disk
from cowfs.disk import attributes, data, entries, places, removal
from tests.windows.others import failing_with, literal

FOLDER = stat.S_IFDIR | 0o755


@pytest.mark.parametrize("module", disk.PER_SYSTEM)
def test_each_module_has_all_that_linux_has(module):
    source = ast.parse(Path(disk.__file__).with_name(f"{module}.py").read_text())
    names = [node.name for node in source.body if hasattr(node, "name")]
    names += [node.targets[0].id for node in source.body if isinstance(node, ast.Assign)]
    imports = [node for node in source.body if isinstance(node, ast.ImportFrom)]
    names += [each.name for node in imports for each in node.names if each.asname == each.name]
    ours = getattr(disk, module)
    assert ours.__name__ == f"cowfs_windows.disk.{module}"
    assert [name for name in names if name[0] != "_" and not hasattr(ours, name)] == []


def test_what_is_made_is_listed(root, tmp_path):
    made = {f"{number} é 😀 {'x' * 200}".encode() for number in range(400)}  # Several pages.
    for name in made:
        entries.close(entries.create(root, name, 0o644))
    assert sorted(entries.names(root)) == sorted(made)
    assert {os.fsencode(name) for name in os.listdir(tmp_path)} == made


@pytest.mark.parametrize(
    ("code", "act"),
    [
        (errno.ENOENT, lambda root: entries.status(root, b"absent")),
        (errno.ENOENT, lambda root: entries.status(root, b"absent/file")),
        (errno.ENOTDIR, lambda root: entries.status(root, b"file/below")),
        (errno.EEXIST, lambda root: entries.create(root, b"file", 0o644)),
        (errno.EEXIST, lambda root: entries.create(root, b"full", 0o644)),
        (errno.EEXIST, lambda root: entries.make(root, b"file", FOLDER)),
        (errno.EPERM, lambda root: entries.make(root, b"fifo", stat.S_IFIFO)),
        (errno.EISDIR, lambda root: entries.unlink(root, b"full")),
        (errno.EISDIR, lambda root: entries.open_entry(root, b"full", entries.WRITE)),
        (errno.ENOTDIR, lambda root: entries.remove_directory(root, b"file")),
        (errno.ENOTEMPTY, lambda root: entries.remove_directory(root, b"full")),
        (errno.ENOTDIR, lambda r: entries.open_entry(r, b"file", entries.READ | entries.DIRECTORY)),
        (errno.EISDIR, lambda root: entries.rename(root, b"file", root, b"full")),
        (errno.ENOTDIR, lambda root: entries.rename(root, b"full", root, b"file")),
        (errno.EINVAL, lambda root: entries.rename(root, b"full", root, b"full/inside")),
        (errno.EEXIST, lambda r: entries.rename(r, b"file", r, b"full/a", entries.NOREPLACE)),
        (errno.EINVAL, lambda r: entries.rename(r, b"file", r, b"full/a", entries.EXCHANGE)),
        (errno.ENAMETOOLONG, lambda root: entries.create(root, b"x" * 256, 0o644)),
        (errno.ENAMETOOLONG, lambda root: entries.status(root, "語".encode() * 200)),
    ],
)
def test_a_refusal_has_the_errno_that_the_engine_knows(root, tmp_path, code, act):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/a").write_text("a")
    (tmp_path / "file").write_text("file")
    with failing_with(code):
        act(root)
    assert sorted(os.listdir(tmp_path)) == ["file", "full"]
    assert [(tmp_path / name).read_text() for name in ("file", "full/a")] == ["file", "a"]


@pytest.mark.parametrize("name", [b"sub\\a", b"sub:stream", b"*", b"a?", b"a\n", b"a\0b", b"\xff"])
def test_a_name_that_windows_cannot_spell_leads_nowhere(root, tmp_path, name):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a").touch()
    assert entries.lacks(root, name)
    with failing_with(errno.EINVAL) as caught:
        entries.create(root, name, 0o644)
    assert "a name on Windows" in caught.value.strerror


@pytest.mark.parametrize("name", [b"CON", b"nul", b"aux.txt", b"dot.", b"space "])
def test_a_reserved_name_is_an_ordinary_file(root, name):
    for each in (b"dot", b"space", name):
        fd = entries.create(root, each, 0o644)
        data.write(fd, 0, each)
        entries.close(fd)
    assert data.read_entry(root, name, 0, 100) == name
    entries.rename(root, name, root, b"other")
    entries.rename(root, b"other", root, name)
    assert name in entries.names(root)
    entries.unlink(root, name)
    assert sorted(entries.names(root)) == [b"dot", b"space"]


def test_only_the_listed_spelling_exists_and_the_others_are_taken(root, tmp_path, keep):
    (tmp_path / "Readme").write_text("mine")
    other = keep(entries.create(root, b"other", 0o644))
    for act in (entries.status, entries.unlink):
        with failing_with(errno.ENOENT):
            act(root, b"README")
    for act in (
        lambda: entries.create(root, b"README", 0o644),
        lambda: entries.make(root, b"README", FOLDER),
        lambda: entries.link(other, root, b"README"),
        lambda: entries.rename(root, b"other", root, b"README"),
    ):
        with failing_with(errno.EEXIST) as caught:
            act()
        assert "the same name as Readme" in caught.value.strerror
    assert (tmp_path / "Readme").read_text() == "mine"


@pytest.mark.parametrize("make", [Path.touch, Path.mkdir])
@pytest.mark.parametrize("flags", [0, entries.NOREPLACE])
def test_a_rename_may_change_only_the_case(root, tmp_path, keep, make, flags):
    make(tmp_path / "readme")
    fd = keep(entries.open_entry(root, b"readme", entries.LOCATE))
    entries.rename(root, b"readme", root, b"README", flags)
    assert os.listdir(tmp_path) == ["README"]
    assert attributes.status(fd).st_ino == entries.status(root, b"README").st_ino


def test_descriptors_survive_the_rename_of_a_directory_above_them(root, tmp_path, keep):
    (tmp_path / "old/inner").mkdir(parents=True)
    (tmp_path / "older").mkdir()
    inner = keep(entries.open_entry(root, b"old/inner", entries.LOCATE))
    beside = keep(entries.open_entry(root, b"older", entries.LOCATE))
    file = keep(entries.create(inner, b"file", 0o644))
    twin = keep(entries.duplicate(file))
    entries.rename(root, b"old", root, b"new")
    data.write(file, 0, b"kept")
    entries.rename(inner, b"file", beside, b"moved")
    entries.make(inner, b"made", FOLDER)
    assert data.read(twin, 0, 9) == (tmp_path / "older/moved").read_bytes() == b"kept"
    assert os.listdir(tmp_path / "new/inner") == ["made"]
    assert os.path.samefile(places.path_of(inner), tmp_path / "new/inner")


def replace(root, name):
    entries.close(entries.create(root, b"draft", 0o644))
    entries.rename(root, b"draft", root, name)
    entries.unlink(root, name)


@pytest.mark.parametrize("lose", [entries.unlink, replace])
@pytest.mark.parametrize("mode", [0o644, 0o444])
def test_an_open_file_outlives_its_name(root, tmp_path, keep, lose, mode):
    entries.make(root, b"sub", FOLDER)
    sub = keep(entries.open_entry(root, b"sub", entries.LOCATE))
    made = entries.create(sub, b"file", mode)
    data.write(made, 0, b"content")
    entries.close(made)
    fd = keep(entries.open_entry(sub, b"file", entries.LOCATE))
    lose(sub, b"file")
    entries.remove_directory(root, b"sub")
    assert os.listdir(tmp_path) == entries.names(sub) == []
    assert attributes.status(fd).st_nlink == attributes.status(sub).st_nlink == 0
    assert data.read(keep(entries.reopen(fd, entries.READ)), 0, 99) == b"content"
    with failing_with(errno.ENOENT):
        entries.create(sub, b"late", 0o644)


@pytest.mark.parametrize("lose", [entries.unlink, replace])
def test_the_other_link_of_a_deleted_read_only_file_stays_read_only(root, tmp_path, lose):
    fd = entries.create(root, b"file", 0o444)
    entries.link(fd, root, b"link")
    entries.close(fd)
    lose(root, b"file")
    status = entries.status(root, b"link")
    assert (status.st_nlink, stat.S_IMODE(status.st_mode)) == (1, 0o444)


def test_a_nameless_file_shows_only_once_it_is_linked(root, tmp_path):
    fd = entries.create_nameless(root, 0o644)
    data.write(fd, 0, b"draft")
    assert (os.listdir(tmp_path), attributes.status(fd).st_nlink) == ([], 0)
    entries.link(fd, root, b"final")
    entries.close(fd)
    assert (tmp_path / "final").read_bytes() == b"draft"
    assert entries.status(root, b"final").st_nlink == 1


def test_a_path_may_be_far_longer_than_260_characters(root, tmp_path, keep):
    fd, deep = root, tmp_path
    for _ in range(12):
        entries.make(fd, b"d" * 100, FOLDER)
        fd, deep = keep(entries.open_entry(fd, b"d" * 100, entries.LOCATE)), deep / ("d" * 100)
    data.write(keep(entries.create(fd, b"file", 0o444)), 0, b"deep")
    assert Path(literal(deep / "file")).read_bytes() == b"deep"
    assert entries.names(keep(entries.open_root(str(deep)))) == [b"file"]
    removal.remove_tree(str(tmp_path / ("d" * 100)))
    assert os.listdir(tmp_path) == []


def test_a_lock_keeps_others_waiting_until_its_holder_is_killed(root, tmp_path):
    script = (
        "import sys\nfrom cowfs.disk import entries\n"
        "with entries.locked(entries.open_root(sys.argv[1])): print(flush=True); input()"
    )
    entered = threading.Event()

    def enter():
        with entries.locked(root):
            entered.set()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as holder:
        assert holder.stdout.readline()
        (waiter := threading.Thread(target=enter)).start()
        assert not entered.wait(0.3)
        holder.kill()
    waiter.join()
    assert entered.is_set()
