"""macFUSE's calls, made by hand on the real engine. Nothing here is macOS."""

import contextlib
import ctypes
import errno
import os
from importlib import import_module
from types import SimpleNamespace

import pytest

from cowfs.engine.bypath import Paths
from cowfs.engine.rules.statement import Rules
from cowfs.engine.terms import Terms
from cowfs.errors import UsageError
from cowfs_macos.fuse import binding, operations
from cowfs_macos.fuse.dialects import DARWIN
from tests.engine.acts import PID
from tests.engine.conftest import Bench, PrivateBench
from tests.support import folding as stand_in

CREATE, REPLACE, NO_FOLLOW, ENOATTR = 2, 4, 1, 93
FORK = "user.ResourceFork"
HIDDEN = "/.fuse_hidden0000000200000001"


@contextlib.contextmanager
def fails_with(code):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno == code


def info(flags=0):
    return SimpleNamespace(flags=flags, writepage=0, direct_io=0, fh=0)


@pytest.fixture
def bench(tmp_path, mode, monkeypatch):
    """Linux stores only `user.` xattrs, so the resource fork goes by such a name."""
    for module in (operations, binding):
        monkeypatch.setattr(module, "RESOURCE_FORK", FORK)
    monkeypatch.setattr(Bench, "terms", Terms(rules=Rules(deny_write=("d",))))
    stand_in.install(monkeypatch)
    kind = PrivateBench if mode == "private" else Bench
    with contextlib.closing(kind(tmp_path / "project", tmp_path / "store")) as bench:
        yield bench


@pytest.fixture
def calls(bench):
    with contextlib.closing(Paths(bench.view.engine)) as paths:
        yield operations.Operations(paths, DARWIN, lambda: (os.geteuid(), os.getegid(), PID))


@pytest.fixture(params=["mfusepy", "refuse.high"])
def server(request, calls):
    """The binding's own class with Darwin's amendments, not mounted."""
    made = object.__new__(binding.server(import_module(request.param), DARWIN, 1 << 29))
    made.operations = binding.Callbacks(calls, lambda: None)
    return made


def names(calls, path="/"):
    handle = calls.opendir(path)
    listed = sorted(name for name, _, _ in calls.readdir(path, handle))
    calls.releasedir(path, handle)
    return listed[2:]


def content(calls, path):
    calls.open(path, opened := info())
    read = calls.read(path, 1 << 16, 0, opened)
    calls.release(path, opened)
    return read


def test_xattr_flags_and_errors_are_darwins(calls):
    calls.setxattr("/b", "user.new", b"1", NO_FOLLOW | CREATE)
    calls.setxattr("/b", "user.new", b"2", NO_FOLLOW | REPLACE)
    assert calls.getxattr("/B", "user.new", 0) == b"2"
    with fails_with(errno.EEXIST):
        calls.setxattr("/b", "user.new", b"3", CREATE)
    with fails_with(ENOATTR):
        calls.setxattr("/b", "user.absent", b"", REPLACE)
    with fails_with(ENOATTR):
        calls.getxattr("/b", "user.absent")
    with fails_with(ENOATTR):
        calls.removexattr("/b", "user.absent")
    with fails_with(errno.EINVAL):
        calls.setxattr("/b", "user.new", b"", 0, 1)


def test_a_resource_fork_is_written_and_read_in_pieces(calls, server, bench):
    for piece, position in ((b"abcd", 0), (b"gh", 6), (b"A", 0)):
        calls.setxattr("/b", FORK, piece, 0, position)
    buffer = ctypes.create_string_buffer(3)
    assert server.getxattr(b"/b", FORK.encode(), None, 0, 0) == 8
    assert server.getxattr(b"/b", FORK.encode(), buffer, 3, 3) == 3
    assert buffer.raw == b"d\0\0"
    assert server.getxattr(b"/b", b"user.a", buffer, 0, 0) == -errno.ERANGE
    bench.commit()
    assert os.getxattr(bench.project / "b", FORK) == b"Abcd\0\0gh"


def test_darwins_structures_are_filled_where_darwin_has_them(server, bench):
    room = ctypes.create_string_buffer(b"\xaa" * 88)
    server.statfs(b"/", room)
    space = os.statvfs(bench.project)
    assert int.from_bytes(room.raw[16:20], "little") == space.f_blocks
    assert room.raw[56:88] == space.f_namemax.to_bytes(8, "little") + b"\xaa" * 24
    connection = (ctypes.c_uint * 8)(0, 0, 0, 0, 0, 0, 0xFFFFFFFF, 1)
    (getattr(server, "init_fuse_2", None) or server.init)(connection)
    assert connection[7] == 1 << 29 | 1


def test_finders_files_are_ordinary_but_never_in_the_way(calls, bench):
    for name in ("._b", ".DS_Store"):
        calls.create(f"/{name}", 0o644, made := info())
        calls.write(None, b"view", 0, made)
        calls.release(None, made)
    (bench.project / ".DS_Store").write_text("the Finder")
    assert {"._b", ".DS_Store"} < set(names(calls))
    bench.commit()
    assert (bench.project / "._b").read_text() == "view"


def test_an_open_file_is_deleted_at_once_and_its_hidden_name_is_nowhere(calls, bench):
    calls.open("/b", opened := info())
    calls.rename("/b", HIDDEN)
    assert (names(calls), bench.changes()) == (["a", "c", "d"], {"b": "deleted"})
    assert calls.getattr(HIDDEN)["st_nlink"] == 0
    assert calls.read(None, 3, 0, opened) == b"top"
    calls.release(None, opened)
    calls.unlink(HIDDEN)
    assert [node.number for node in bench.view.engine.nodes.by_number.values() if node.lookups] == [
        1
    ]


def test_a_failed_rename_over_an_open_file_leaves_that_file(calls):
    before = calls.getattr("/b"), content(calls, "/b"), calls.listxattr("/b")
    calls.open("/b", info())
    calls.rename("/b", HIDDEN)
    with fails_with(errno.EACCES):
        calls.rename("/d", "/b")
    assert (content(calls, "/b"), calls.listxattr("/b")) == before[1:]
    assert all(calls.getattr("/b")[key] == before[0][key] for key in ("st_mode", "st_mtime"))


def test_a_failed_rename_does_not_bring_back_a_file_deleted_earlier(calls):
    calls.open("/b", info())
    calls.rename("/b", HIDDEN)
    with fails_with(errno.ENOENT):
        calls.getattr("/b")
    with fails_with(errno.EACCES):
        calls.rename("/d", "/b")
    assert "b" not in names(calls)


def test_a_rename_onto_an_open_spelling_or_link_of_itself_loses_nothing(calls):
    calls.open("/B", info())
    calls.rename("/B", HIDDEN)
    calls.rename("/b", "/B")
    assert (names(calls), content(calls, "/b")[:3]) == (["B", "a", "c", "d"], b"top")
    calls.rename("/c/a", f"/c{HIDDEN[:-1]}2")
    calls.rename("/a/c", "/c/a")
    assert calls.getattr("/a/c")["st_ino"] == calls.getattr("/c/a")["st_ino"]


def test_a_volume_name_cannot_add_a_mount_option():
    options = DARWIN.options("/Volumes/a,allow_other\\é")
    assert options["volname"] == "a_allow_other__"
    assert options["nolocalcaches"] and not {"noappledouble", "local"} & options.keys()


def test_an_unknown_binding_is_refused(monkeypatch):
    monkeypatch.setenv(binding.VARIABLE, "fusepy")
    with pytest.raises(UsageError, match="fusepy"):
        binding.load()
