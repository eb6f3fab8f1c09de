"""What a benchmark is given, and what it yields."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Unit = Literal["seconds", "bytes"]


class WrongResultError(Exception):
    """A workload did not do its job, so its time means nothing."""


@dataclass(frozen=True)
class Setup:
    """`scratch` is an empty directory on the filesystem to be measured."""

    scratch: Path
    runs: int
    files: int
    large_bytes: int
    changes: int
    project_files: int
    forked_files: int


@dataclass(frozen=True)
class Measurement:
    """One contender's samples. `reference` holds those to compare with, taken in turn with them.

    `limit` is the target: for the ratio if there is a reference, else for the median.
    """

    name: str
    contender: str
    unit: Unit
    samples: list[float]
    reference: list[float] | None = None
    limit: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def reference_median(self) -> float | None:
        return statistics.median(self.reference) if self.reference else None

    @property
    def ratio(self) -> float | None:
        return self.median / self.reference_median if self.reference_median else None

    @property
    def met(self) -> bool | None:
        return None if self.limit is None else (self.ratio or self.median) <= self.limit


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def verify(condition: bool, expectation: str) -> None:
    if not condition:
        raise WrongResultError(f"expected that {expectation}")
