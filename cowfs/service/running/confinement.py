"""What the flags of one command ask for, and the settings that result."""

import os
from collections.abc import Iterable

from msgspec import Struct

from cowfs.service.config import layers
from cowfs.service.config.keys import KEYS, POLICY
from cowfs.service.config.rules import entries, path_covers
from cowfs.service.config.setting import Layer, Setting
from cowfs.service.running import isolations


class Confinement(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the settings. The `allow_` lists add to theirs."""

    isolation: str | None = None
    policy: str | None = None
    """The absolute path of a file of policy settings."""
    profile: tuple[str, ...] = ()
    allow_read: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()
    allow_env: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()
    network: str | None = None
    image: str | None = None
    memory: int | str | None = None
    cpus: float | str | None = None
    pids: int | str | None = None
    unenforced: str | None = None
    allow_bypass: bool = False


def settings(base: Layer, from_file: Layer, asked: Confinement, project: str) -> Layer:
    """Flags over the policy file over variables over `base`."""
    result = base
    for layer in (layers.environment(POLICY), from_file, _flags(asked)):
        result = layers.overlay(result, layer)
    if asked.profile and asked.isolation is None and result["isolation"].value == "none":
        result["isolation"] = Setting(isolations.USUAL, "flag", "--profile")
    for key, flag, granted in (
        ("filesystem.allow_read", "--allow-read", asked.allow_read),
        ("filesystem.allow_write", "--allow-write", asked.allow_write),
    ):
        present = entries(result[key].value)
        paths = (_from_project(path, project) for path in granted)
        new = [path for path in paths if not any(path_covers(wide, path) for wide in present)]
        _grant(result, key, flag, new)
    _grant(result, "env.allow", "--allow-env", asked.allow_env)
    grant_hosts(result, "--allow-host", asked.allow_host)
    return result


def grant_hosts(layer: Layer, origin: str, hosts: Iterable[str]) -> None:
    """That opens a closed network for these hosts alone, unless a flag has closed it."""
    mode = layer["network.mode"]
    if hosts and mode.value == "deny" and mode.origin != "--network":
        layer["network.mode"] = Setting("allowlist", "flag", origin)
        if mode.source != "default":
            layer["network.allow"] = Setting(())
    _grant(layer, "network.allow", origin, hosts)


def _flags(asked: Confinement) -> Layer:
    given = {
        "isolation": ("--isolation", asked.isolation or (asked.image and "container")),
        "network.mode": ("--network", asked.network),
        "container.image": ("--image", asked.image),
        "container.memory": ("--memory", asked.memory),
        "container.cpus": ("--cpus", asked.cpus),
        "container.pids": ("--pids", asked.pids),
        "unenforced": ("--unenforced", asked.unenforced),
    }
    return {
        key: Setting(KEYS[key].kind.read(flag, raw), "flag", flag)
        for key, (flag, raw) in given.items()
        if raw is not None
    }


def _grant(layer: Layer, key: str, origin: str, granted: Iterable[str]) -> None:
    if added := list(granted):
        value = (*entries(layer[key].value), *entries(KEYS[key].kind.read(origin, added)))
        layer[key] = Setting(value, "flag", origin)


def _from_project(path: str, project: str) -> str:
    inside = os.path.isabs(path) and os.path.commonpath([path, project]) == project
    return os.path.relpath(path, project) if inside else path
