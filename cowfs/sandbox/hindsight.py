"""Which paths a confined command missed.

The kernel refuses them without telling anyone else, so they are read from the command's messages.
"""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from cowfs.results import Denial
from cowfs.sandbox.enclosure import Place
from cowfs.sandbox.layout import Site, access_at
from cowfs.sandbox.locations import within

_MOST = 20
_READ_ONLY = re.compile("read-only file system|EROFS", re.IGNORECASE)
_UNREADABLE = re.compile("no such file|not found|permission denied|ENOENT|EACCES", re.IGNORECASE)
_NOT_PERMITTED = re.compile("operation not permitted|EPERM", re.IGNORECASE)
_PATH = re.compile(r"""(?<![\w.:/~-])(?:(?<=['"‘`])/[^'"’`\0]+|/[^\s'"’`:,()\0]+)""")  # noqa: RUF001


def denials(
    tails: Iterable[bytes], places: Sequence[Place], site: Site, *, is_vague: bool = False
) -> list[Denial]:
    """A kernel that `is_vague` refuses reads and writes in the same words."""
    found: dict[str, Denial] = {}
    closed = (site.project, *site.forbidden, "/proc", "/dev")
    for line in dict.fromkeys(os.fsdecode(b"\n".join(tails)).splitlines()):
        writes = bool((_NOT_PERMITTED if is_vague else _READ_ONLY).search(line))
        if not writes and (is_vague or not _UNREADABLE.search(line)):
            continue
        # In `/bin/sh: cannot create /etc/x`, the first is only the program.
        for path in map(os.path.normpath, _PATH.findall(line)[-1:]):
            if len(found) >= _MOST or any(within(path, each) for each in closed):
                continue
            if is_vague:
                denial = _guess(path, access_at(places, os.path.realpath(path)), site)
            else:
                denial = _judge(path, access_at(places, path), site, writes=writes)
            if denial:
                found.setdefault(path, denial)
    return list(found.values())


def _guess(path: str, access: str | None, site: Site) -> Denial | None:
    """What exists and is hidden was to be read, and anything else to be written."""
    if access == "write":
        return None
    return _judge(path, access, site, writes=False) or _judge(path, "read", site, writes=True)


def _judge(path: str, access: str | None, site: Site, *, writes: bool) -> Denial | None:
    is_the_machines = access is not None or site.has_system
    if writes and is_the_machines and access in (None, "read", "blocked"):
        existing = path
        while not os.path.exists(existing):
            existing = os.path.dirname(existing)
        remedy = None if existing == "/" else f"--allow-write {shlex.quote(existing)}"
        return Denial("write", path, "it is read-only", remedy)
    is_hidden = access in ("scratch", "blocked") or not is_the_machines
    if not writes and is_hidden and os.path.exists(path) and path not in site.private:
        return Denial("read", path, "it is hidden", f"--allow-read {shlex.quote(path)}")
    return None
