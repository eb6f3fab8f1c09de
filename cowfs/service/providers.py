"""The ways to mount a view, and which of them a view gets."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from cowfs import host
from cowfs.errors import UnavailableError
from cowfs.service.system import mounts

if TYPE_CHECKING:
    from cowfs.engine.engine import Engine

NONE = "none"
"""The provider of a view that has no mount."""
BINDING = "COWFS_FUSE_BINDING"
"""It chooses among the modules that a provider can run on."""


class Mount(Protocol):
    """A provider's module has a class `Mount(engine, mountpoint, on_end)`, which returns once the
    mount serves, and calls `on_end` from a thread when the connection has ended."""

    @property
    def watching(self) -> str:
        """How outside edits are heard of, or `none`."""

    @property
    def requests(self) -> dict[str, int]: ...

    def settled(self) -> AbstractContextManager[None]:
        """Around a verb: takes in outside edits before it, and drops stale caches after it."""

    def unmount(self, *, force: bool = False) -> None:
        """Raises BusyError unless `force`."""

    def write_back(self) -> None:
        """Get whatever the kernel has yet to write."""

    def close(self) -> None: ...


class Provider(Struct, frozen=True):
    """It needs one of the modules in `needs`. The client looks for them, and loads none."""

    module: str
    systems: tuple[str, ...]
    needs: tuple[str, ...]
    lack: str
    remedy: str


def _extra(name: str) -> str:
    return f'in a clone of cowfs, run `pip install ".[{name}]"`'


PROVIDERS = {
    "native": Provider(
        "cowfs_linux.mount",
        ("linux",),
        ("cowfs_linux._native",),
        "cowfs was installed without its C extension",
        "install a C compiler and Python's headers (`apt install gcc python3-dev`), "
        "then install cowfs again",
    ),
    "pyfuse3": Provider(
        "cowfs_linux.pyfuse.mount",
        ("linux",),
        ("pyfuse3",),
        "pyfuse3 is not installed",
        _extra("pyfuse3"),
    ),
    "refuse": Provider(
        "cowfs_macos.fuse.mount",
        ("macos", "linux"),
        ("mfusepy", "refuse"),
        "neither mfusepy nor refuse is installed",
        _extra("macos"),
    ),
    "winfsp": Provider(
        "cowfs_windows.winfsp.mount",
        ("windows",),
        ("winfspy",),
        "winfspy is not installed",
        _extra("windows"),
    ),
}
_AUTOMATIC = {"linux": ("native", "pyfuse3"), "macos": ("refuse",), "windows": ("winfsp",)}


class Choice(Struct, frozen=True):
    name: str
    fallback_reason: str | None = None


def choose(wanted: str) -> Choice:
    """Only `auto` falls back. UnavailableError names what the best provider lacks."""
    names = _AUTOMATIC[host.SYSTEM] if wanted == "auto" else (wanted,)
    best = PROVIDERS[names[0]]
    if host.SYSTEM not in best.systems:
        raise UnavailableError(
            f"the provider {wanted} is for {best.systems[0]}, and this is {host.SYSTEM}",
            hint="leave out --provider",
        )
    mounts.require_fuse()
    binding = os.environ.get(BINDING)
    if binding is not None and binding in best.needs and not find_spec(binding):
        raise UnavailableError(
            f"{BINDING} asks for {binding}, which is not installed",
            hint=f"run `pip install {binding}`, or unset it",
        )
    for name in names:
        if is_installed(name):
            return Choice(name, None if name == names[0] else best.lack)
    raise UnavailableError(best.lack, hint=best.remedy)


def is_installed(name: str) -> bool:
    return any(find_spec(module) for module in PROVIDERS[name].needs)


def load(name: str) -> Callable[["Engine", str, Callable[[], None]], Mount]:
    provider = PROVIDERS[name]
    try:
        return import_module(provider.module).Mount  # type: ignore[no-any-return]
    except (ImportError, OSError) as error:
        raise UnavailableError(
            f"the provider {name} cannot be loaded: {error}", hint=provider.remedy
        ) from None
