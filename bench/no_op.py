"""What running a command through the API adds to the command."""

import subprocess
from collections.abc import Iterator

from bench.contenders import PLAIN, all_opened, views
from bench.measurement import Measurement, Setup, verify
from bench.sites import Site
from bench.turns import Samples, order

_COMMAND = ["bash", "-c", ":"]
_TARGET = 1 + 2
"""The command itself, and twice as much again."""
_WARM_UPS = 2


def measure(setup: Setup) -> Iterator[Measurement]:
    with all_opened(views(setup), setup.scratch) as sites:
        for isolation in ("none", "bubblewrap") if sites else ():
            samples = Samples(f"exec of a no-op, isolation {isolation}", sites.values(), setup)
            for number in range(-_WARM_UPS, 3 * setup.runs):
                for name in order([PLAIN, *sites], number):
                    site = sites.get(name)
                    with samples.taking(name, site or Site(setup.scratch), counted=number >= 0):
                        if site:
                            exit_code = site.view.exec(_COMMAND, isolation=isolation).exit_code
                        else:
                            exit_code = subprocess.run(_COMMAND).returncode
                    verify(exit_code == 0, f"the no-op succeeds in {name}")
            limit = _TARGET if isolation == "none" else None
            yield from samples.compared([PLAIN, *sites], PLAIN, limit)
