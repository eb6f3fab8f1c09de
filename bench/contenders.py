"""The things compared, by name."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from bench.measurement import BenchError, Setup
from bench.scratch import subdirectory
from bench.shell import run
from bench.sites import Flavour, FuseOverlay, KernelOverlay, Site
from cowfs.service.providers import is_installed

PROVIDERS = ("native", *filter(is_installed, ["pyfuse3"]))
"""The first is held to the targets. Each other one adds contenders such as `through-NAME`."""

PLAIN, OVERLAYFS, FUSE_OVERLAYFS, SHADOW_GIT = "plain", "overlayfs", "fuse-overlayfs", "shadow-git"
TARGETED = ("through", "private")


def _name(flavour: Flavour) -> str:
    words = (flavour.mode, flavour.durability, flavour.provider)
    return "-".join(str(word) for word in words if word not in ("fast", PROVIDERS[0]))


_FLAVOURS = [
    Flavour(mode, durability, provider)
    for provider in PROVIDERS
    for durability in ("fast", "strict")
    for mode in TARGETED
]
VIEWS = {_name(flavour): flavour for flavour in _FLAVOURS}
OVERLAYS = {OVERLAYFS: KernelOverlay, FUSE_OVERLAYFS: FuseOverlay}
FILESYSTEMS: dict[str, Callable[[Path], Site]] = {PLAIN: Site, **OVERLAYS, **VIEWS}
CONTENDERS = (*FILESYSTEMS, SHADOW_GIT)

_Site = TypeVar("_Site", bound=Site)


def fast_twin(name: str) -> str | None:
    """The contender that differs from a strict one in durability alone."""
    flavour = VIEWS.get(name)
    if flavour and flavour.durability == "strict":
        return _name(replace(flavour, durability="fast"))
    return None


def views(setup: Setup, mode: str | None = None) -> dict[str, Flavour]:
    """The chosen contenders that are views, in one mode or in both."""
    return {n: f for n, f in VIEWS.items() if n in setup.contenders and mode in (None, f.mode)}


def absences(names: Iterable[str], scratch: Path) -> dict[str, str]:
    """Which peers cannot be mounted here, and why. A view that cannot be is an error, later."""
    reasons = {}
    for name in (name for name in names if name in OVERLAYS):
        if name == FUSE_OVERLAYFS and not shutil.which(name):
            reasons[name] = "it is not installed"
            continue
        try:
            with opened(OVERLAYS[name], new_project(scratch, name)):
                continue
        except BenchError as error:
            reasons[name] = str(error).rpartition(f"{name}: ")[2].splitlines()[0]
    return reasons


def new_project(scratch: Path, name: str, template: Path | None = None) -> Path:
    """A copy of the template, in a directory of its own that has room for a store beside it."""
    project = subdirectory(scratch, name) / "project"
    if template:
        run("cp", "-a", template, project)
    else:
        project.mkdir()
    return project


@contextmanager
def opened(kind: Callable[[Path], _Site], project: Path) -> Iterator[_Site]:
    site = kind(project)
    try:
        site.open()
        yield site
    finally:
        site.close()


@contextmanager
def all_opened(
    kinds: Mapping[str, Callable[[Path], _Site]],
    scratch: Path,
    template: Path | None = None,
) -> Iterator[dict[str, _Site]]:
    """Each on its own copy of the template."""
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(opened(kind, new_project(scratch, name, template)))
            for name, kind in kinds.items()
        }
