"""Run a command as `nobody`, able to use FUSE, without changing anything on the machine.

    unshare --mount python -m tests.support.unprivileged DIRECTORY COMMAND...

Root runs this. DIRECTORY becomes the user's. Every mount made here belongs to the new mount
namespace, and ends with it.
"""

import os
import pwd
import stat
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def mount(*arguments: str | Path, descriptors: tuple[int, ...] = ()) -> None:
    subprocess.run(["mount", "-n", "-c", *arguments], check=True, pass_fds=descriptors)


def open_up_fuse(scratch: Path) -> None:
    """Distributions ship /dev/fuse as 0666, but containers and small VMs often do not."""
    scratch.mkdir(exist_ok=True)
    mount("-t", "tmpfs", "-o", "dev", "tmpfs", scratch)
    os.mknod(scratch / "fuse", stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    (scratch / "fuse").chmod(0o666)
    mount("--bind", scratch / "fuse", "/dev/fuse")


def make_reachable(directories: set[Path]) -> None:
    """Cover each closed ancestor, such as a 0700 home, with one that holds only `directories`."""
    originals = {path: os.open(path, os.O_PATH) for path in sorted(directories)}
    for path, original in originals.items():
        for ancestor in reversed(path.parents):
            if ancestor.exists() and not ancestor.stat().st_mode & stat.S_IXOTH:
                mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", ancestor)
        if not path.exists():
            path.mkdir(parents=True)
            mount("--bind", f"/proc/self/fd/{original}", path, descriptors=(original,))


def main(directory: Path, command: list[str]) -> None:
    own, parents = (os.readlink(f"/proc/{pid}/ns/mnt") for pid in ("self", os.getppid()))
    if own == parents:
        sys.exit("start this through `unshare --mount`")
    user = pwd.getpwnam("nobody")
    os.umask(0o022)
    python = {Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parent}
    make_reachable({directory, CHECKOUT, *python})
    open_up_fuse(directory / "dev")
    os.chown(directory, user.pw_uid, user.pw_gid)
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.chdir(CHECKOUT)
    identity = {"HOME": str(directory), "USER": user.pw_name, "LOGNAME": user.pw_name}
    scratch = {"HYPOTHESIS_STORAGE_DIRECTORY": str(directory / "hypothesis")}
    os.execvpe(command[0], command, os.environ | identity | scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
