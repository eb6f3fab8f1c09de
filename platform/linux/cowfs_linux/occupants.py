"""Which processes keep a mount busy."""

import os
from collections.abc import Iterator
from contextlib import suppress


def occupants(mountpoint: str) -> dict[int, str]:
    """The name, by pid, of each process that we may inspect and that uses the mount."""
    try:
        device = os.stat(mountpoint).st_dev
    except OSError:
        return {}
    found = {}
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        # Processes come and go, and most belong to others.
        with suppress(OSError):
            if _has_open(pid, mountpoint, device) or _has_mapped(pid, device):
                with open(f"/proc/{pid}/comm", errors="surrogateescape") as file:
                    found[pid] = file.read().strip()
    return found


def runs_from(mountpoint: str) -> bool:
    """Whether this process has code or data mapped from the mount."""
    try:
        return _has_mapped(os.getpid(), os.stat(mountpoint).st_dev)
    except OSError:
        return False


def _has_open(pid: int, mountpoint: str, device: int) -> bool:
    for link in _links(pid):
        with suppress(OSError):
            # The path first, so as not to stat other filesystems, which may hang. Then the device,
            # since the directory hidden under an in-place mount has the same path.
            is_below = f"{os.readlink(link)}/".startswith(f"{mountpoint}/")
            if is_below and os.stat(link).st_dev == device:
                return True
    return False


def _links(pid: int) -> Iterator[str]:
    yield from (f"/proc/{pid}/{name}" for name in ("cwd", "root", "exe"))
    yield from (f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd"))


def _has_mapped(pid: int, device: int) -> bool:
    wanted = f"{os.major(device):02x}:{os.minor(device):02x}".encode()
    with open(f"/proc/{pid}/maps", "rb") as file:
        return any(line.split()[3] == wanted for line in file)
