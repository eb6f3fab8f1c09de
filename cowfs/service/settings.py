"""What a view is asked to be, and whether that can be had."""

import os
import re
from collections.abc import Collection

from msgspec import Struct

from cowfs.errors import UnavailableError, UsageError
from cowfs.service.registry import Record
from cowfs.service.sizes import parse_size

MODES = ("auto", "through", "private", "copy", "git")
DURABILITIES = ("fast", "strict")
PROVIDERS = ("auto", "native", "pyfuse3", "refuse", "winfsp")
LONGEST_GROUP_COMMIT_MS = 1000
_MODE_ALIASES = {"cbcow-through": "through", "cbcow-private": "private", "copy-private": "copy"}


class Settings(Struct, frozen=True):
    requested_mode: str
    mode: str
    durability: str
    provider: str
    group_commit_ms: int
    quota: int | None


class Wishes(Struct, frozen=True, kw_only=True):
    """None leaves a choice open."""

    mode: str | None
    durability: str | None
    provider: str | None
    group_commit_ms: int | None = None
    quota: int | str | None = None


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name):
        raise UsageError(
            f"{name!r} cannot be a view's name",
            hint="use up to 64 letters, digits, `_`, `.` and `-`, not starting with `.` or `-`",
        )


def choose(existing: Record | None, wishes: Wishes, source: Record | None = None) -> Settings:
    """Arguments override COWFS_* variables. What cannot be had is an error, never a downgrade.

    What is left open stays as the view has it, or as the `source` of a fork does.
    """
    requested = requested_mode(wishes, forking=source is not None)
    provider = _setting("provider", wishes.provider, PROVIDERS)
    if existing is not None and requested not in ("auto", existing.mode):
        raise _unchangeable(existing, existing.mode, requested)
    _require("mode", requested, "through", "private")
    _require("provider", provider, "native")
    model = existing or source
    durability = _durability(wishes.durability, existing, model)
    return Settings(
        requested,
        "through" if requested == "auto" else requested,
        durability,
        "native",
        _patience(wishes.group_commit_ms, durability, model),
        _quota(wishes.quota, model),
    )


def requested_mode(wishes: Wishes, *, forking: bool) -> str:
    mode = "private" if forking and wishes.mode in (None, "auto") else wishes.mode
    requested = _setting("mode", mode, (*MODES, *_MODE_ALIASES))
    requested = _MODE_ALIASES.get(requested, requested)
    if forking and requested != "private":
        raise UsageError(f"--from makes a private view, not a {requested} one")
    return requested


def _unchangeable(view: Record, has: str, wanted: str) -> UsageError:
    return UsageError(
        f"view {view.name} is a {has} view, and cannot become {wanted}",
        hint="`cowfs drop` it first, or choose another --name",
    )


def _durability(given: str | None, existing: Record | None, model: Record | None) -> str:
    wanted = _setting("durability", given, DURABILITIES)
    if given is None and wanted != "strict":
        return model.durability if model else "fast"
    if existing is not None and wanted != existing.durability:
        raise _unchangeable(existing, existing.durability, wanted)
    return wanted


def _patience(given: int | None, durability: str, model: Record | None) -> int:
    if given is None:
        return model.group_commit_ms if model and durability == "strict" else 0
    if not isinstance(given, int) or not 0 <= given <= LONGEST_GROUP_COMMIT_MS:
        raise UsageError(f"--group-commit-ms takes 0 to {LONGEST_GROUP_COMMIT_MS}, not {given}")
    if given and durability != "strict":
        raise UsageError(
            "--group-commit-ms shares barriers, and a fast view waits for none",
            hint="add --strict",
        )
    return given


def _quota(given: int | str | None, model: Record | None) -> int | None:
    value = os.environ.get("COWFS_QUOTA") or None if given is None else given
    if value is None:
        return model.quota if model else None
    size = parse_size(str(value))
    if not size:
        raise UsageError(f"{value!r} cannot be a quota", hint="give a size, such as 500M or 20G")
    return size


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
