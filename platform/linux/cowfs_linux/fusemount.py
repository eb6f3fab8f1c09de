"""Attach and detach the daemon's mount, without ever sending that mount a request."""

import errno
import os
import stat

from cowfs.errors import BusyError, Error, UnavailableError, UsageError
from cowfs_linux import mounts

_MS_NOSUID = 2
_MS_NODEV = 4


def attach(mountpoint: str, source: str = mounts.SOURCE) -> int:
    """Mount, and return the blocking, close-on-exec descriptor on which requests arrive."""
    path = mounts.resolve(mountpoint)
    if mounts.find(path) is not None:
        raise BusyError(
            f"a view is already mounted at {path}",
            hint="unmount it with `cowfs unmount`, or choose another mountpoint",
        )
    _require_directory(path)
    return (_attach_as_root if os.geteuid() == 0 else _attach_as_user)(path, source)


def detach(mountpoint: str, *, force: bool = False) -> None:
    """Unmount, or raise BusyError. With `force`, those inside keep the mount until they leave."""
    mount = mounts.find(mountpoint)
    if mount is not None:
        mounts.unmount(mount, lazy=force)


def _require_directory(path: str) -> None:
    try:
        os.close(os.open(path, os.O_PATH | os.O_DIRECTORY))
    except OSError as error:
        raise UsageError(
            f"cannot mount at {path}: {error.strerror}",
            hint="the mountpoint must be a directory that you can write to",
        ) from None


def _attach_as_root(path: str, source: str) -> int:
    import ctypes

    fd = mounts.open_device()
    options = (
        f"fd={fd},rootmode={stat.S_IFDIR:o},user_id=0,group_id={os.getegid()},"
        "default_permissions,allow_other"
    )
    failed = ctypes.CDLL(None, use_errno=True).mount(
        source.encode(),
        os.fsencode(path),
        mounts.FILESYSTEM_TYPE.encode(),
        ctypes.c_ulong(_MS_NOSUID | _MS_NODEV),
        options.encode(),
    )
    if not failed:
        return fd
    code = ctypes.get_errno()
    os.close(fd)
    message = f"cannot mount at {path}: {os.strerror(code)}"
    if code in (errno.EPERM, errno.EACCES):
        raise UnavailableError(
            message,
            hint="a container needs CAP_SYS_ADMIN to mount: start it with `--cap-add SYS_ADMIN`, "
            "and under AppArmor with `--security-opt apparmor=unconfined`",
        )
    if code == errno.ENODEV:
        raise UnavailableError(message, hint="run `sudo modprobe fuse`")
    raise Error(message, hint="`cowfs doctor` shows what this machine can do")


def _attach_as_user(path: str, source: str) -> int:
    import socket
    import subprocess

    program = mounts.find_fusermount()
    # fusermount3 opens the device with the user's rights, and explains a refusal less well.
    os.close(mounts.open_device())
    options = f"fsname={source},subtype=cowfs,default_permissions,nosuid,nodev"
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            done = subprocess.run(
                [program, "-o", options, "--", path],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd="/",
                env={"LC_ALL": "C", "_FUSE_COMMFD": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                check=False,
            )
        _, fds, _, _ = socket.recv_fds(ours, 1, 1)
    if fds:
        os.set_inheritable(fds[0], False)
        return fds[0]
    reason = os.fsdecode(done.stderr).strip() or f"fusermount3 exited with {done.returncode}"
    message = f"cannot mount at {path}: {reason}"
    if not os.access(path, os.W_OK | os.X_OK):
        raise UsageError(message, hint="the mountpoint must be a directory that you can write to")
    raise UnavailableError(
        message,
        hint="fusermount3 must run setuid root, which no-new-privileges prevents, and a container "
        "needs CAP_SYS_ADMIN; under AppArmor, try a mountpoint in your home directory",
    )
