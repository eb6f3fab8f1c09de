"""Find and remove the mounts and processes that belong to a test's directory."""

import os
import re
import signal
import subprocess
from pathlib import Path

# Every process that a test starts inherits this variable, set to the test's directory. That tells
# its daemons from all others on the machine, however they detached themselves.
MARK = "TEST_WORKSPACE"


def mounts_under(root: Path) -> list[Path]:
    """FUSE mountpoints at or below `root`, newest first. Touches none, so it cannot hang."""
    found = []
    for line in Path("/proc/self/mounts").read_bytes().split(b"\n")[:-1]:
        _, escaped, kind, *_ = line.split(b" ")
        if not kind.startswith(b"fuse"):
            continue
        name = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), escaped)
        path = Path(os.fsdecode(name))
        if path.is_relative_to(root):
            found.append(path)
    return found[::-1]


def processes_of(root: Path) -> dict[int, str]:
    """The command line of each process that was started for a directory at or below `root`."""
    marked = re.compile(rb"(?:^|\0)%s[/\0]" % re.escape(os.fsencode(f"{MARK}={root}")))
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
                environment = file.read()
            if MARK.encode() in environment and marked.search(environment):
                command = Path("/proc", pid, "cmdline").read_bytes().rstrip(b"\0")
                found[int(pid)] = os.fsdecode(command.replace(b"\0", b" "))
        except OSError:
            continue  # It has ended, or is another user's.
    return found


def clear(root: Path) -> None:
    """Kill the processes of `root`, which frees whoever waits on their mounts, and unmount."""
    for pid in processes_of(root):
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
    root_commands = [["umount", "-c", "-f"], ["umount", "-c", "-l"]]
    for command in root_commands if os.geteuid() == 0 else [["fusermount3", "-u", "-z"]]:
        for mountpoint in mounts_under(root):
            subprocess.run([*command, mountpoint], capture_output=True, timeout=30)
