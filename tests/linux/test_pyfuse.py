"""What the pyfuse3 provider has to infer or work around. The contract suite covers the rest."""

import fcntl
import mmap
import os
import subprocess
import sys

import pytest

from cowfs_linux.pyfuse.inodes import Inodes, show
from tests.support.snapshot import snapshot

PAGE = mmap.PAGESIZE
# The second wait ends with nothing to read, as it does when the caller has been killed meanwhile.
WITHDRAWING = """
import itertools, sys, trio
from cowfs.review.through import ThroughWorkspace
from cowfs_linux.pyfuse.mount import Mount
waits, wait = itertools.count(1), trio.lowlevel.wait_readable
async def wait_readable(fd):
    turn = next(waits) if isinstance(fd, int) else 0
    if turn == 3:
        print("withdrawn", flush=True)
    if turn != 2:
        await wait(fd)
trio.lowlevel.wait_readable = wait_readable
view = ThroughWorkspace(sys.argv[1], sys.argv[2], create=True)
mount = Mount(view.engine, sys.argv[3], lambda: print("ended", flush=True))
try:
    sys.stdin.read()
finally:
    mount.close()
    mount.unmount()
    view.close()
"""


@pytest.fixture
def mount(workspace, project, mode):
    workspace.mode = mode
    return lambda *options, **named: workspace.mount("--provider", "pyfuse3", *options, **named)


def test_inode_numbers_are_the_projects_in_listings_too(mount, project):
    view = mount()
    assert view.status()["provider"] == "pyfuse3"
    for name in ("", "src"):
        assert (view.path / name).stat().st_ino == (project / name).stat().st_ino
        shown, real = (
            {entry.name: entry.inode() for entry in os.scandir(root / name)}
            for root in (view.path, project)
        )
        assert shown == real


def test_a_reused_inode_number_gets_a_spare_id_until_the_kernel_forgets_the_first(project):
    inodes, status = Inodes(), (project / "README.md").stat()
    first, second = (inodes.hand_out((number, status, 1000)) for number in (7, 8))
    assert (first.st_ino, first.attr_timeout) == (status.st_ino, 1)
    assert second.st_ino != status.st_ino
    assert (second.attr_timeout, second.entry_timeout) == (0, 1)
    assert show(inodes.by_id[second.st_ino], status, 1000).st_ino == status.st_ino
    assert inodes.forget([(first.st_ino, 1)]) == [(7, 1)]
    assert inodes.hand_out((9, status, 1000)).st_ino == status.st_ino


def test_a_mapping_of_a_file_opened_to_append_is_written_in_place(mount):
    view = mount()
    with open(view.path / "log", "a+b", buffering=0) as file:
        file.write(bytes(2 * PAGE))
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[:3] = b"new"
            mapping.flush()
        file.write(b"end")
    view.cowfs("commit")
    assert (view.project / "log").read_bytes() == b"new" + bytes(2 * PAGE - 3) + b"end"


def test_a_write_goes_to_its_offset_once_the_append_flag_is_cleared(mount):
    view = mount()
    with open(view.path / "README.md", "ab", buffering=0) as file:
        file.write(b"more\n")
        fcntl.fcntl(file, fcntl.F_SETFL, 0)
        os.pwrite(file.fileno(), b"R", 0)
    view.cowfs("commit")
    assert (view.project / "README.md").read_text() == "Readme\nmore\n"


def test_a_verb_fetches_more_dirty_pages_than_libfuse_lets_the_kernel_queue(mount, project):
    names = [f"file{index}" for index in range(100)]
    for name in names:
        (project / name).write_bytes(bytes(PAGE))
    baseline, view, mappings = snapshot(project), mount(), []
    try:
        for name in names:
            with open(view.path / name, "r+b") as file:
                mappings.append(mmap.mmap(file.fileno(), 0))
            mappings[-1][0] = 1
        assert view.changes() == dict.fromkeys(names, "modified")
        for mapping in mappings:
            mapping[1] = 2
        view.assert_abort_restores(baseline)
        assert {mapping[:2] for mapping in mappings} == {b"\0\0"}
    finally:
        for mapping in mappings:
            mapping.close()


def test_the_mount_outlives_a_request_that_is_withdrawn_before_it_is_read(tmp_path, project):
    (mountpoint := tmp_path / "served").mkdir()
    command = [sys.executable, "-c", WITHDRAWING, project, tmp_path / "store", mountpoint]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
        assert server.stdout.readline() == "withdrawn\n"
        assert (mountpoint / "README.md").read_text() == "readme\n"
        assert server.communicate(timeout=30)[0] == ""
    assert server.returncode == 0


def test_a_command_runs_at_the_projects_path_under_its_rules(cowfs, project, mode):
    script = "echo new >new.txt; pwd; cat src/lib.py || echo denied; echo no >README.md"
    rules = '[filesystem]\ndeny_read = ["src/lib.py"]\ndeny_write = ["README.md"]\n'
    (project / "cowfs.toml").write_text(rules)
    options = ["--mode", mode, "--commit"]
    done = cowfs(
        "run", *options, "--", "sh", "-c", f"{script}; true", env={"COWFS_PROVIDER": "pyfuse3"}
    )
    assert done.stdout.splitlines()[:2] == [str(project), "denied"]
    assert (project / "new.txt").read_text() == "new\n"
    assert (project / "README.md").read_text() == "readme\n"
