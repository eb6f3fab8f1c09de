"""What a view is asked to be, and whether that can be had."""

import os
import re
from collections.abc import Collection

from msgspec import Struct

from cowfs.errors import UnavailableError, UsageError
from cowfs.service.registry import Record

MODES = ("auto", "through", "private", "copy", "git")
DURABILITIES = ("fast", "strict")
PROVIDERS = ("auto", "native", "pyfuse3", "refuse", "winfsp")
_MODE_ALIASES = {"cbcow-through": "through", "cbcow-private": "private", "copy-private": "copy"}


class Settings(Struct, frozen=True):
    requested_mode: str
    mode: str
    durability: str
    provider: str


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot be a view's name",
            hint="use up to 64 letters, digits, `_`, `.` and `-`, not starting with `.` or `-`",
        )


def choose(
    existing: Record | None,
    mode: str | None,
    durability: str | None,
    provider: str | None,
    *,
    forking: bool = False,
) -> Settings:
    """Arguments override COWFS_* variables. What cannot be had is an error, never a downgrade."""
    if forking and mode in (None, "auto"):
        mode = "private"
    requested = _setting("mode", mode, (*MODES, *_MODE_ALIASES))
    requested = _MODE_ALIASES.get(requested, requested)
    if forking and requested != "private":
        raise UsageError(f"--from makes a private view, not a {requested} one")
    durability = _setting("durability", durability, DURABILITIES)
    provider = _setting("provider", provider, PROVIDERS)
    if existing is not None and requested not in ("auto", existing.mode):
        raise UsageError(
            f"view {existing.name} is a {existing.mode} view, and cannot become {requested}",
            hint="`cowfs drop` it first, or choose another --name",
        )
    _require("mode", requested, "through", "private")
    _require("durability", durability, "fast")
    _require("provider", provider, "native")
    return Settings(requested, "through" if requested == "auto" else requested, "fast", "native")


def _setting(key: str, given: str | None, choices: Collection[str]) -> str:
    value = os.environ.get(f"COWFS_{key.upper()}") or None if given is None else given
    if value is None:
        return "auto"
    if value not in choices:
        raise UsageError(f"unknown {key} {value!r}", hint=f"choose from {', '.join(choices)}")
    return value


def _require(key: str, wanted: str, *available: str) -> None:
    if wanted not in ("auto", *available):
        raise UnavailableError(
            f"{key} {wanted} is not available in this release",
            hint=f"use --{key} {' or '.join(available)}",
        )
