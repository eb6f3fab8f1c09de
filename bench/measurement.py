"""What a benchmark is given, and what it yields."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal

Unit = Literal["seconds", "bytes"]
Scale = Literal["quick", "usual", "large"]


class BenchError(Exception):
    """Something that keeps a benchmark from giving figures."""


class WrongResultError(BenchError):
    """A workload did not do its job, so its time means nothing."""


@dataclass(frozen=True)
class Setup:
    """`scratch` is an empty directory on the filesystem to be measured.

    `names` are the chosen benchmarks, and `contenders` those who may take part. If `singled_out`,
    the user named the contenders, and each gets every sample whether or not it has a target.
    `own_filesystem` says that it holds nothing of anybody else's, and so may be flushed.
    """

    scratch: Path
    runs: int
    scale: Scale
    names: tuple[str, ...]
    contenders: tuple[str, ...]
    singled_out: bool = False
    own_filesystem: bool = False

    def size(self, *, quick: int, usual: int, large: int | None = None) -> int:
        return {"quick": quick, "usual": usual, "large": large or usual}[self.scale]

    @property
    def long_runs(self) -> int:
        """Samples of what takes seconds."""
        return (self.runs + 1) // 2

    @property
    def large_bytes(self) -> int:
        return self.size(quick=16 << 20, usual=1 << 30)


@dataclass(frozen=True)
class Measurement:
    """One contender's samples. `reference` holds those of `against`, taken in turn with them.

    `limit` is the target: for the ratio if there is an `against`, else for the median. `requests`
    are the FUSE requests of one sample, by kind.
    """

    name: str
    contender: str
    unit: Unit
    samples: list[float]
    reference: list[float] | None = None
    limit: float | None = None
    _: KW_ONLY
    against: str | None = None
    requests: Mapping[str, int] | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float | None:
        """The interquartile range, as a share of the median."""
        if len(self.samples) < 2 or not self.median:
            return None
        lower, _, upper = statistics.quantiles(self.samples, method="inclusive")
        return (upper - lower) / abs(self.median)

    @property
    def reference_median(self) -> float | None:
        return statistics.median(self.reference) if self.reference else None

    @property
    def ratio(self) -> float | None:
        return self.median / self.reference_median if self.reference_median else None

    @property
    def met(self) -> bool | None:
        """None without a target, and where the target's reference did not take part."""
        judged = self.median if self.against is None else self.ratio
        return None if self.limit is None or judged is None else judged <= self.limit


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def verify(condition: bool, expectation: str) -> None:
    if not condition:
        raise WrongResultError(f"expected that {expectation}")
