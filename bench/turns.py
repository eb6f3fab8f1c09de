"""Taking samples in turn, with nobody charged for another's work."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from bench.contenders import TARGETED
from bench.measurement import Measurement, Setup, verify
from bench.meters import cpu_seconds, is_busy
from bench.shell import run
from bench.sites import Site

_QUIET = 0.01
_QUIET_AFTER_VERB = 1.1
"""A daemon starts sealing when it has had no verb for a second."""
_PATIENCE = 300

_Name = TypeVar("_Name")


def settle(sites: Iterable[Site], setup: Setup, *, after_verb: bool = False) -> None:
    """Wait until no site's server works in the background, and flush what they wrote if we may.

    `after_verb` also waits for the sealing of whatever is pending a second after a verb.
    """
    pids = [site.pid for site in sites if site.pid]
    quiet = _QUIET_AFTER_VERB if after_verb else _QUIET
    start = since = time.monotonic()
    used = sum(map(cpu_seconds, pids))
    while pids and time.monotonic() - since < quiet:
        time.sleep(_QUIET)
        before, used = used, sum(map(cpu_seconds, pids))
        if used != before or any(map(is_busy, pids)):
            since = time.monotonic()
            verify(since - start < _PATIENCE, "every daemon comes to rest")
    if setup.own_filesystem:
        run("sync", "--file-system", setup.scratch)


def order(names: Iterable[_Name], number: int) -> list[_Name]:
    """Who goes first and who follows whom changes, so that drift in the machine favours nobody."""
    names = list(names)
    shift = number // 2 % len(names) if names else 0
    rotated = names[shift:] + names[:shift]
    return rotated[::-1] if number % 2 else rotated


def long_order(setup: Setup, names: Iterable[str], number: int, *references: str) -> list[str]:
    """As `order`, but those who have no part in a target take a single sample."""
    needed = (*TARGETED, *references)
    return order((n for n in names if number == 0 or setup.singled_out or n in needed), number)


class Samples:
    """The times and requests of one workload, by contender."""

    def __init__(self, name: str, sites: Collection[Site], setup: Setup) -> None:
        self._name = name
        self._sites = sites
        self._setup = setup
        self.seconds = defaultdict[str, list[float]](list)
        self._requests = defaultdict[str, list[Counter[str]]](list)

    @contextmanager
    def taking(self, contender: str, site: Site, *, counted: bool = True) -> Iterator[None]:
        """Time the body, once all sites are at rest. A warm-up is not `counted`."""
        settle(self._sites, self._setup)
        before = site.requests()
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        if counted:
            self.seconds[contender].append(seconds)
            if before is not None:
                self._requests[contender].append(Counter(site.requests()) - Counter(before))

    def measurement(
        self, contender: str, against: str | None = None, limit: float | None = None
    ) -> Measurement:
        by_total = sorted(self._requests[contender], key=Counter.total)
        return Measurement(
            self._name,
            contender,
            "seconds",
            self.seconds[contender],
            self.seconds.get(against) if against else None,
            limit,
            against=against,
            requests=dict(by_total[len(by_total) // 2].most_common()) if by_total else None,
        )

    def compared(
        self, contenders: Iterable[str], against: str, limit: float | None
    ) -> Iterator[Measurement]:
        """Everybody against one of them. The limit is for the views in fast durability."""
        for name in contenders:
            if name == against:
                yield self.measurement(name)
            else:
                yield self.measurement(name, against, limit if name in TARGETED else None)
