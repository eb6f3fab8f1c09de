"""Making enclosures, and keeping them for the next command."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from cowfs.sandbox.enclosure import Enclosure, Place

if TYPE_CHECKING:
    from cowfs.sandbox.policy import Policy
    from cowfs.service.registry import Record
    from cowfs.service.running.shortfalls import Shortfall
    from cowfs_macos.running.seatbelt import Seatbelt

_MOST_KEPT = 4


class Enclosures:
    """Thread-safe."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._kept: dict[Hashable, Enclosure] = {}
        self._users = Counter[Hashable]()

    @contextmanager
    def using(self, key: Hashable, make: Callable[[], Enclosure]) -> Iterator[Enclosure]:
        with self._turn:
            enclosure = self._kept.pop(key, None)
            if enclosure is not None and not enclosure.usable:
                enclosure.close()
                enclosure = None
            enclosure = self._kept[key] = enclosure or make()
            self._users[key] += 1
            for old in list(self._kept)[:-_MOST_KEPT]:
                if not self._users[old]:
                    self._kept.pop(old).close()
        try:
            yield enclosure
        finally:
            with self._turn:
                self._users -= Counter([key])

    def close(self) -> None:
        with self._turn:
            while self._kept:
                self._kept.popitem()[1].close()


def shares_network(policy: "Policy") -> bool:
    return policy.network.mode == "allow" and not policy.network.deny


def confining(policy: "Policy", places: Sequence[Place], project: str) -> Enclosure:
    if policy.isolation == "container":
        from cowfs_linux.running.container import Containers

        return Containers(policy, places, project)
    from cowfs_linux.running.bubblewrap import enclose

    return enclose(places, shares_network=shares_network(policy), project=project)


def seatbelt(
    enclosures: Enclosures,
    policy: "Policy",
    places: Sequence[Place],
    record: "Record",
    proxy_port: int | None,
    stack: ExitStack,
) -> "Seatbelt":
    """It is for one command, since its profile names the port of that command's proxy."""
    from cowfs.service.running.hosting import Keeper
    from cowfs_macos.running.profile import Reach
    from cowfs_macos.running.seatbelt import Seatbelt

    reach = Reach(
        is_open=shares_network(policy),
        proxy=proxy_port,
        served=tuple(port.inner for port in policy.publish),
        checks_certificates=policy.network.mode != "deny",
    )
    keeper = stack.enter_context(enclosures.using(None, Keeper))
    return stack.enter_context(closing(Seatbelt(keeper, places, record.mountpoint, reach)))


def container_shortcomings(policy: "Policy") -> "list[Shortfall]":
    from cowfs.service.running.shortfalls import Shortfall
    from cowfs_linux.running.container import shortcomings

    reasons = (reason.rpartition("; ") for reason in shortcomings(policy).values())
    return list(dict.fromkeys(Shortfall(why, remedy) for why, _, remedy in reasons))
