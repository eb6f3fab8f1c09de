"""Which rule each isolation enforces on this machine, found by trying."""

import os
import tempfile

from msgspec import Struct

from cowfs.errors import Error
from cowfs.sandbox import layout
from cowfs.sandbox.policy import Container, Policy
from cowfs.service.running import isolations
from cowfs.service.running.hosting import Keeper

RULES = {
    "own_path": "the view at the project's own path",
    "project": "rules inside the project",
    "files": "rules on other files, secret paths",
    "environment": "environment allow-list",
    "processes": "private processes",
    "network": "network deny and allowlist, --publish",
    "memory": "memory limit",
    "cpus": "CPU limit",
    "pids": "process limit",
}
_LIMITS = ("memory", "cpus", "pids")


class Ability(Struct, frozen=True):
    """`enforces` is by the names in RULES. `notes` say why one is missing, and what would help."""

    isolation: str
    available: bool
    enforces: dict[str, bool]
    notes: list[str]


def survey() -> list[Ability]:
    with tempfile.TemporaryDirectory(prefix="cowfs-doctor-") as made:
        scratch = os.path.realpath(made)
        trials = {"bubblewrap": _bubblewrap, "seatbelt": _seatbelt, "container": _container}
        return [_none(scratch), *(trials[name](scratch) for name in isolations.CONFINING)]


def _none(scratch: str) -> Ability:
    try:
        Keeper(cover=(scratch, scratch)).close()
    except Error as error:
        return _ability("none", {"project"}, _told(error))
    return _ability("none", {"own_path", "project"}, [])


def _bubblewrap(scratch: str) -> Ability:
    from cowfs_linux.running import bubblewrap

    site = layout.Site(project=scratch, mountpoint=scratch, private=())
    try:
        bubblewrap.enclose(layout.places(Policy(), site), shares_network=False).close()
    except Error as error:
        return _ability("bubblewrap", set(), _told(error))
    return _ability("bubblewrap", RULES.keys() - set(_LIMITS), [])


def _seatbelt(scratch: str) -> Ability:
    from cowfs_macos.running.profile import Reach
    from cowfs_macos.running.seatbelt import Seatbelt

    try:
        with Keeper() as keeper:
            Seatbelt(keeper, [], scratch, Reach()).close()
    except Error as error:
        return _ability("seatbelt", set(), _told(error))
    return _ability("seatbelt", {"project", "files", "environment", "network"}, [])


def _container(_: str) -> Ability:
    from cowfs_linux.running import container

    limits = Container(memory=1 << 30, cpus=1, pids=100)
    missing = container.shortcomings(Policy(isolation="container", container=limits))
    enforced = set() if "isolation" in missing else RULES.keys() - missing.keys()
    return _ability("container", enforced, list(dict.fromkeys(missing.values())))


def _ability(isolation: str, enforced: set[str], notes: list[str]) -> Ability:
    return Ability(isolation, bool(enforced), {rule: rule in enforced for rule in RULES}, notes)


def _told(error: Error) -> list[str]:
    return ["; ".join(filter(None, (error.message, error.hint)))]
