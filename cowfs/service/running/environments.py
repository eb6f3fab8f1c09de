"""Virtual environments that name the project's own path, which only a namespace can cover."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from cowfs import host
from cowfs.service.locations import holds

_DEEPEST = 2
_SCRIPTS = ("activate", "pip")
_SCRIPT_SIZE = 1 << 16


def leading_back(mountpoint: str, project: str, environ: Mapping[str, str]) -> str | None:
    """The first one, relative to the project: one that is active, or lies near the top."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        active = environ.get(variable)
        if active and holds(project, real := os.path.realpath(active)):
            return os.path.relpath(real, project)
    for directory in _environments(mountpoint, _DEEPEST):
        for name in _SCRIPTS:
            script = os.path.join(directory, "bin", name)
            with suppress(OSError), open(os.open(script, host.NO_WAIT), "rb") as file:
                if os.fsencode(project) + b"/" in (file.read(_SCRIPT_SIZE) or b""):
                    return os.path.relpath(directory, mountpoint)
    return None


def _environments(directory: str, depth: int) -> Iterator[str]:
    if os.path.lexists(os.path.join(directory, "pyvenv.cfg")):
        yield directory
    elif depth:
        with suppress(OSError), os.scandir(directory) as listing:
            for entry in listing:
                if entry.name not in (".git", "node_modules") and entry.is_dir(
                    follow_symlinks=False
                ):
                    yield from _environments(entry.path, depth - 1)
