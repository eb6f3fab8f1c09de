"""Making this process fit to serve a mount."""

import importlib
import os
import sys

from cowfs.service.locations import holds
from cowfs.service.registry import Record
from cowfs.service.system import processes

_ENGINE_PACKAGES = ("cowfs.disk", "cowfs.store", "cowfs.engine", "cowfs.review")
_NOT_EVERYWHERE = ("cowfs.disk.libc", "cowfs.disk.posix")
"""The disk layer has imported these, on the systems that use them."""


def prepare(record: Record) -> None:
    os.chdir("/")
    processes.allow_many_files()
    if record.in_place or _runs_from(record.project):
        _import_everything()
    _stay_out_of(record.mountpoint)
    # Each request carries its own process's umask. Under none, a late import would leave a
    # __pycache__ that everybody can write to.
    sys.dont_write_bytecode = True
    os.umask(0)


def _runs_from(project: str) -> bool:
    return any(holds(project, os.path.realpath(path)) for path in (__file__, *sys.path) if path)


def _import_everything() -> None:
    """Once the mount serves, code in the project may be covered by it, or deleted through it."""
    import pkgutil

    importlib.import_module("cowfs.service.daemon")
    for name in _ENGINE_PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if module.name not in _NOT_EVERYWHERE:
                importlib.import_module(module.name)


def _stay_out_of(mountpoint: str) -> None:
    """A daemon that is killed inside a call to its own mount can never exit."""

    def elsewhere(entry: str) -> bool:
        return os.path.isabs(entry) and not holds(mountpoint, os.path.realpath(entry))

    sys.path[:] = filter(elsewhere, sys.path)
    programs = os.environ.get("PATH", os.defpath).split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(filter(elsewhere, programs))
