"""Watchers against the real kernel. Outside edits are made by a shell."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from cowfs.errors import UnavailableError
from cowfs_linux import watch
from cowfs_linux.watch import Event, Watcher

both_kinds = pytest.mark.parametrize("kind", ["fanotify", "inotify"])


def outside(directory, script):
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True)


def add(watcher, directory, token):
    fd = os.open(directory, os.O_PATH)
    try:
        return watcher.add(fd, token)
    finally:
        os.close(fd)


def heard(watcher):
    events, lost = watcher.drain()
    assert not lost
    names = {(event.directory, event.name): event.entry for event in events}
    assert len(names) == len(events)
    return names


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def watching(cleanup):
    def start(directory, kind=None, wake=lambda: None):
        fd = os.open(directory, os.O_PATH)
        cleanup.callback(os.close, fd)
        watcher = cleanup.enter_context(closing(Watcher(fd, wake, kind=kind)))
        assert watcher.add(fd, 1) == (watcher.kind != "none")
        return watcher

    return start


@pytest.fixture
def mounted(tmp_path, cleanup):
    """Run a script in a mount namespace, and return the way into that namespace's `tmp_path`."""

    def mount(script):
        holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", f"{script}; echo ready; exec cat"],
            cwd=tmp_path,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        cleanup.enter_context(holder)
        assert holder.stdout.readline() == b"ready\n"
        return Path(f"/proc/{holder.pid}/cwd")

    return mount


@both_kinds
def test_each_outside_change_is_reported_once_under_its_name(tmp_path, watching, kind):
    outside(tmp_path, "touch edited chmodded deleted moved read; mkdir emptied")
    watcher = watching(tmp_path, kind)
    outside(
        tmp_path,
        "echo 1 >> edited; echo 2 >> edited; chmod 600 chmodded; rm deleted; mv moved arrived;"
        "cat read; mkdir made; rmdir emptied; echo > \"$(printf 'odd\\377')\"; chmod 700 .",
    )
    changed = [b"edited", b"chmodded", b""]
    entries = [b"deleted", b"moved", b"arrived", b"made", b"emptied", b"odd\xff"]
    assert heard(watcher) == {(1, name): name in entries for name in changed + entries}
    assert heard(watcher) == {}


@both_kinds
def test_only_fanotify_knows_a_write_for_certain(tmp_path, watching, kind):
    outside(tmp_path, "touch written opened")
    watcher = watching(tmp_path, kind)
    outside(tmp_path, "echo >> written; chmod 600 written; : >> opened")
    assert watcher.drain()[0] == [
        Event(1, b"written", entry=False, written=kind == "fanotify"),
        Event(1, b"opened", entry=False, written=False),
    ]


def test_our_own_changes_neither_show_nor_hide_an_outside_one(tmp_path, watching):
    woken = threading.Event()
    watcher = watching(tmp_path, "fanotify", woken.set)
    writer = threading.Thread(target=(tmp_path / "file").write_text, args=["ours"])
    writer.start()
    writer.join()
    assert heard(watcher) == {}
    assert not woken.is_set()
    outside(tmp_path, "echo theirs >> file")
    (tmp_path / "file").write_text("ours again")
    assert watcher.drain() == ([Event(1, b"file", entry=False, written=True)], False)


@both_kinds
def test_wake_is_called_without_a_drain(tmp_path, watching, kind):
    woken = threading.Event()
    watcher = watching(tmp_path, kind, woken.set)
    outside(tmp_path, "mkdir made")
    assert woken.wait(30)
    assert heard(watcher) == {(1, b"made"): True}


@both_kinds
def test_a_watch_follows_its_directory_under_the_latest_token(tmp_path, watching, kind):
    outside(tmp_path, "mkdir sub")
    watcher = watching(tmp_path, kind)
    assert add(watcher, tmp_path / "sub", 2)
    assert add(watcher, tmp_path / "sub", 3)
    outside(tmp_path, "mv sub moved; touch moved/file")
    assert heard(watcher) == {(1, b"sub"): True, (1, b"moved"): True, (3, b"file"): True}


@both_kinds
def test_deleted_directories_are_heard_to_the_end_and_then_forgotten(tmp_path, watching, kind):
    outside(tmp_path, "mkdir ours theirs; touch theirs/file")
    watcher = watching(tmp_path, kind)
    assert add(watcher, tmp_path / "ours", 2)
    assert add(watcher, tmp_path / "theirs", 3)
    (tmp_path / "ours").rmdir()
    # One process and no reading meanwhile, so that the kernel merges the chmod and the deletion.
    script = "import os; os.chmod('theirs', 0o700); os.unlink('theirs/file'); os.rmdir('theirs')"
    with watcher._lock:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert {(3, b"file"), (1, b"theirs")} <= heard(watcher).keys()
    assert list(watcher._source._tokens.values()) == [1]


@both_kinds
def test_too_many_undrained_events_are_reported_as_lost(tmp_path, watching, kind, monkeypatch):
    monkeypatch.setattr(watch, "MAX_UNDRAINED", 3)
    watcher = watching(tmp_path, kind)
    outside(tmp_path, "touch a b c d e")
    events, lost = watcher.drain()
    assert (len(events), lost) == (3, True)
    assert watcher.drain() == ([], False)


@both_kinds
@pytest.mark.root
def test_an_overflow_in_the_kernel_is_reported_as_lost(mounted, watching, kind):
    root = mounted("mkdir m; mount -t tmpfs none m") / "m"
    limit = int(Path(f"/proc/sys/fs/{kind}/max_queued_events").read_text())
    watcher = watching(root, kind)
    with watcher._lock:
        outside(root, f"seq {limit + 1} | xargs touch")
    assert watcher.drain()[1]
    outside(root, "mkdir later")
    assert heard(watcher) == {(1, b"later"): True}


@pytest.mark.parametrize(
    "script",
    [
        "mount -t tmpfs none m; mkdir m/sub",
        "mount -t ramfs none m; mkdir m/sub",
        "mkdir t; mount -t tmpfs none t; mkdir -p t/low/sub t/up t/work;"
        "mount -t overlay -o lowerdir=t/low,upperdir=t/up,workdir=t/work none m",
    ],
    ids=["tmpfs", "ramfs", "overlay"],
)
@pytest.mark.root
def test_other_filesystems_get_a_watcher_that_works(mounted, watching, script):
    root = mounted(f"mkdir m; {script}") / "m"
    watcher = watching(root)
    assert add(watcher, root / "sub", 2)
    outside(root, "touch top sub/file")
    assert {(1, b"top"), (2, b"file")} <= heard(watcher).keys()


@pytest.mark.root
def test_a_fuse_filesystem_is_not_watched(mounted, watching, tmp_path):
    # The kernel answers statfs itself for anyone but the mount's owner, so no server is needed.
    options = "fd=3,rootmode=40000,user_id=65534,group_id=65534"
    root = mounted(f"mkdir m; mount -i -t fuse -o {options} none m 3<>/dev/fuse") / "m"
    watcher = watching(root)
    assert (watcher.kind, watcher.drain()) == ("none", ([], False))
    assert not add(watching(tmp_path), root, 2)
    with pytest.raises(UnavailableError, match="FUSE"):
        watching(root, "inotify")


@pytest.mark.root
def test_fanotify_needs_no_privilege_and_refuses_what_it_cannot_read(tmp_path):
    tmp_path.chmod(0o777)
    script = """if True:
        import os, subprocess
        from cowfs_linux.watch import Event, Watcher, available
        os.setresuid(65534, 65534, 65534)
        os.mkdir("closed", 0o300)
        root = os.open(".", os.O_PATH)
        watcher = Watcher(root, lambda: None)
        assert watcher.kind == available() == "fanotify"
        assert watcher.add(root, 1)
        assert not watcher.add(os.open("closed", os.O_PATH), 2)
        os.mkdir("ours")
        subprocess.run("echo > theirs", shell=True)
        assert watcher.drain() == ([Event(1, b"theirs", True, True)], False)
    """
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("kind", ["fanotify", "inotify", "none"])
def test_close_leaves_no_thread_or_descriptor(tmp_path, watching, kind):
    threads, descriptors = set(threading.enumerate()), len(os.listdir("/proc/self/fd"))
    watcher = watching(tmp_path, kind)
    watcher.close()
    watcher.close()
    assert set(threading.enumerate()) <= threads
    assert len(os.listdir("/proc/self/fd")) == descriptors + 1  # the fixture holds the root
    assert not add(watcher, tmp_path, 2)
    assert watcher.drain() == ([], False)
