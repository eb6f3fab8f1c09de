"""Real mounts that nobody serves, so that a call which touched one would hang its test."""

import errno
import importlib.machinery
import os
import select
import stat
import struct
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import pytest

from cowfs.errors import BusyError, UnavailableError, UsageError
from cowfs.service import providers
from cowfs_linux import fusemount, mounts

pytestmark = pytest.mark.root

NOBODY = 65534
FUSE_INIT = 26
RUN_BODY = "import runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]].body(*sys.argv[3:])"


def isolated(*users):
    """Run a test once per user, in a mount namespace that takes its mounts with it."""

    def decorate(function):
        def body(user, scratch):
            os.chmod(scratch, 0o755)
            run("mount", "-t", "tmpfs", "-o", "mode=755", "scratch", scratch)
            os.mknod(f"{scratch}/fuse", stat.S_IFCHR, os.makedev(10, 229))
            os.chmod(f"{scratch}/fuse", 0o666)
            run("mount", "--bind", f"{scratch}/fuse", "/dev/fuse")
            place = Path(scratch, "place")
            place.mkdir()
            if user == "user":
                os.chown(place, NOBODY, NOBODY)
                become_nobody()
            function(place)

        @pytest.mark.parametrize("user", users)
        def test(user):
            with tempfile.TemporaryDirectory() as scratch:
                python = [sys.executable, "-c", RUN_BODY, __file__, function.__name__]
                done = subprocess.run(
                    ["unshare", "--mount", *python, user, os.path.realpath(scratch)],
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                    capture_output=True,
                    timeout=30,
                    check=False,
                )
            assert done.returncode == 0, done.stderr.decode(errors="replace")

        test.body = body
        return test

    return decorate


def run(*argv, **options):
    return subprocess.run(argv, check=True, **options)


def become_nobody():
    # The interpreter's library may lie where only root can read.
    for module in ("ctypes", "fcntl", "socket", "array", "shutil"):
        importlib.import_module(module)
    os.setgroups([])
    os.setresgid(NOBODY, NOBODY, NOBODY)
    os.setresuid(NOBODY, NOBODY, NOBODY)


def table_line(place):
    lines = Path("/proc/self/mounts").read_text().splitlines()
    return [line.split() for line in lines if line.split()[1] == str(place)]


def mounted_under(place):
    return [path for path in mounts.mountpoints() if path.startswith(str(place))]


@isolated("root", "user")
def test_attach_returns_the_descriptor_on_which_the_kernel_speaks(place):
    fd = fusemount.attach(str(place))
    assert os.get_blocking(fd)
    assert not os.get_inheritable(fd)
    assert struct.unpack_from("II", os.read(fd, 1 << 21))[1] == FUSE_INIT
    [[source, _, kind, options, *_]] = table_line(place)
    assert (source, kind) == ("cowfs", "fuse.cowfs")
    assert {"nosuid", "nodev", "default_permissions"} <= set(options.split(","))
    assert ("allow_other" in options) == (os.geteuid() == 0)


@isolated("root", "user")
def test_odd_names_and_symlinks_lead_to_the_mount(place):
    odd = place / os.fsdecode(b"a b\t\n\r\\040,\xff - x")
    odd.mkdir()
    (place / "link").symlink_to(odd.name)
    fusemount.attach(f"{place}/link/")
    assert mounted_under(place) == [str(odd)]
    fusemount.detach(f"{place}/link")
    assert mounted_under(place) == []


@isolated("root", "user")
def test_a_mount_in_use_is_detached_only_by_force(place):
    fusemount.attach(str(place))
    os.open(place, os.O_PATH)
    with pytest.raises(BusyError):
        fusemount.detach(str(place))
    assert mounted_under(place) == [str(place)]
    fusemount.detach(str(place), force=True)
    assert mounted_under(place) == []


@isolated("root", "user")
def test_a_dead_mount_blocks_the_next_until_it_is_cleared(place):
    os.close(fusemount.attach(str(place)))
    with pytest.raises(OSError, match="not connected"):
        os.listdir(place)
    mounts.flush(str(place))
    with pytest.raises(BusyError):
        fusemount.attach(str(place))
    mounts.clear(str(place))
    mounts.clear(str(place))
    assert os.listdir(place) == []


@isolated("root")
def test_clear_aborts_its_own_connection_and_no_other(place):
    if not os.path.ismount("/sys/fs/fuse/connections"):
        run("mount", "-t", "fusectl", "none", "/sys/fs/fuse/connections")
    (place / "hung").mkdir()
    (place / "other").mkdir()
    hung = fusemount.attach(f"{place}/hung")
    other = fusemount.attach(f"{place}/other")
    # Held open, the mount outlives its detachment, so only an abort ends the connection.
    os.open(place / "hung", os.O_PATH)
    mounts.clear(f"{place}/hung")
    with pytest.raises(OSError, match=os.strerror(errno.ENODEV)):
        os.read(hung, 1 << 21)
    poll = select.poll()
    poll.register(other, select.POLLIN)
    assert poll.poll(0) == [(other, select.POLLIN)]


@isolated("root")
def test_other_filesystems_are_never_unmounted(place):
    inner = place / "inner"
    inner.mkdir()
    fusemount.attach(str(inner))
    run("mount", "-t", "tmpfs", "cover", place)
    inner.mkdir()
    run("mount", "-t", "tmpfs", "lookalike", inner)
    for path in (place, inner, place / "absent"):
        mounts.clear(str(path))
        fusemount.detach(str(path), force=True)
    assert [line[0] for line in table_line(place)] == ["cover"]
    assert [line[0] for line in table_line(inner)] == ["cowfs", "lookalike"]


@isolated("root")
def test_clear_uncovers_the_filesystem_below(place):
    run("mount", "-t", "tmpfs", "below", place)
    os.close(fusemount.attach(str(place)))
    mounts.clear(str(place))
    mounts.clear(str(place))
    assert [line[0] for line in table_line(place)] == ["below"]


@isolated("user")
def test_an_unfit_mountpoint_is_a_usage_error(place):
    (place / "file").touch()
    for path in (place / "absent", place / "file", place.parent):
        with pytest.raises(UsageError, match="cannot mount at"):
            fusemount.attach(str(path))


@isolated("root")
def test_root_without_the_capability_is_told_which(place):
    attempt = (
        "import sys, cowfs.errors, cowfs_linux.fusemount as f\n"
        "try: f.attach(sys.argv[1])\n"
        "except cowfs.errors.UnavailableError as error: print(error.hint)"
    )
    python = [sys.executable, "-c", attempt, place]
    done = run("setpriv", "--bounding-set=-sys_admin", *python, capture_output=True)
    assert b"CAP_SYS_ADMIN" in done.stdout


def hint_of_require_fuse():
    with pytest.raises(UnavailableError) as caught:
        mounts.require_fuse()
    return caught.value.hint


@isolated("root")
def test_a_missing_device_names_the_module_and_the_container_flag(place):
    run("mount", "-t", "tmpfs", "empty", "/dev")
    assert "modprobe" in hint_of_require_fuse()
    assert "--device" in hint_of_require_fuse()


@isolated("root")
def test_a_forbidden_device_names_its_usual_mode(place):
    (place.parent / "fuse").chmod(0o600)
    become_nobody()
    assert "chmod 666" in hint_of_require_fuse()


@isolated("user")
def test_a_missing_fusermount_names_its_package(place):
    os.environ["PATH"] = str(place)
    assert "apt install fuse3" in hint_of_require_fuse()


@isolated("root")
def test_the_native_provider_needs_the_extension(place):
    name = "cowfs_linux._native"
    sys.modules[name] = None
    with pytest.raises(UnavailableError) as caught:
        providers.choose("native")
    assert "compiler" in caught.value.hint
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__spec__ = importlib.machinery.ModuleSpec(name, None)
    assert providers.choose("auto") == providers.Choice("native")
