"""An agent's steps through the Python API, against a shadow git repository."""

import random
from collections.abc import Iterator

from bench.checkpointers import Checkpointer, checkpointers
from bench.contenders import SHADOW_GIT, all_opened
from bench.measurement import Measurement, Setup, verify
from bench.sources import make_small_files
from bench.turns import Samples, order

_STEP_TARGET = 1 / 15
_EDIT_TARGET = 1 / 2


def measure(setup: Setup) -> Iterator[Measurement]:
    template = setup.scratch / "template"
    names = make_small_files(template, setup.size(quick=100, usual=2500))
    with all_opened(checkpointers(setup), setup.scratch, template) as sites:
        if "step" in setup.names:
            yield from _steps(sites, names, setup).compared(sites, SHADOW_GIT, _STEP_TARGET)
        if "edit" in setup.names:
            yield from _edits(sites, names, setup).compared(sites, SHADOW_GIT, _EDIT_TARGET)


def _steps(sites: dict[str, Checkpointer], names: list[str], setup: Setup) -> Samples:
    samples = Samples(f"agent step in {len(names):,} files", sites.values(), setup)
    for number in range(-2, 3 * setup.runs):
        chance = random.Random(str(number))
        path, data = chance.choice(names), chance.randbytes(512).hex().encode()
        for name in order(sites, number):
            site = sites[name]
            original = (site.project / path).read_bytes()
            with samples.taking(name, site, counted=number >= 0):
                site.begin()
                site.write(path, data)
                read = site.read(path)
                exit_code = site.execute(["bash", "-c", ":"])
                changed = site.changed_paths()
                site.abort()
            verify((read, exit_code, changed) == (data, 0, [path]), f"the step is done in {name}")
            for root in (site.path, site.project):
                verify((root / path).read_bytes() == original, f"{name} takes the step back")
    return samples


def _edits(sites: dict[str, Checkpointer], names: list[str], setup: Setup) -> Samples:
    """The edits are timed too, and made as a tool makes them: through the mount."""
    count = setup.size(quick=10, usual=100)
    samples = Samples(f"{count} files edited, text diff, commit", sites.values(), setup)
    for number in range(-1, 2 * setup.runs):
        paths = random.Random(str(number)).sample(names, count)
        line = f"# edited in round {number}\n".encode()
        for name in order(sites, number):
            site = sites[name]
            with samples.taking(name, site, counted=number >= 0):
                for path in paths:
                    file = site.path / path
                    file.write_bytes(line + file.read_bytes())
                patch = site.patch()
                site.keep()
            verify(patch.count(b"\n+" + line) == count, f"the diff of {name} has every edit")
            site.abort()
            kept = all((site.project / path).read_bytes().startswith(line) for path in paths)
            verify(kept, f"what {name} committed outlasts an abort")
    return samples
