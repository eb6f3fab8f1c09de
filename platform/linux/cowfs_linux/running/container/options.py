"""A policy and its places, as the options of `podman run` or `docker run`."""

import os
import resource
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from cowfs.errors import UnavailableError
from cowfs.sandbox.enclosure import Place
from cowfs.sandbox.policy import Container, Policy
from cowfs_linux.running.container.engine import Engine

# The keeper and a monitor, which are not the command's to pay for.
_OWN_PROCESSES = 2
_PODMAN_DESCRIPTORS = 1 << 20
_COMMON = (
    "--rm",
    "--pull=never",
    "--label=cowfs",
    "--read-only",
    "--cap-drop=all",
    "--security-opt=no-new-privileges",
    # A view cannot be labelled for SELinux, and the user's own files must not be.
    "--security-opt=label=disable",
    # The engine's root is the user. Under any other mapping, keep-id included, the runtime
    # sets up as a stranger to the view, and FUSE refuses it.
    "--userns=host",
    "--user=0:0",
    "--ipc=private",
    "--init=false",
    "--no-healthcheck",
    "--log-driver=none",
    "--workdir=/",
)
_PODMAN = (
    "--pid=private",
    "--env-host=false",
    "--http-proxy=false",
    "--image-volume=ignore",
    "--systemd=false",
    "--sdnotify=ignore",
)
# Docker would fill these in from its own configuration, passwords and all.
_DOCKER = tuple(
    f"--env={spell(f'{kind}_proxy')}="
    for kind in ("http", "https", "ftp", "all", "no")
    for spell in (str.lower, str.upper)
)


def run_options(engine: Engine, policy: Policy, places: Sequence[Place]) -> list[str]:
    """Each place is a mount: of its source, or without one of an empty filesystem."""
    is_open = policy.network.mode == "allow" and not policy.network.deny
    options = [*_COMMON, *(_PODMAN if engine.name == "podman" else _DOCKER)]
    options.append(f"--network={'host' if is_open else 'none'}")
    options += _limits(engine, policy.container)
    if engine.name == "podman" and not engine.is_rootless:
        options += _inherited_ulimits()
    return options + [_mount(engine, place) for place in places]


def uncovered(places: Sequence[Place]) -> list[Place]:
    """Engines mount by depth, not in order, so what a later place covers has to be left out."""
    kept: list[Place] = []
    for place in places:
        kept = [each for each in kept if not PurePath(each.path).is_relative_to(place.path)]
        kept.append(place)
    return kept


def _limits(engine: Engine, limits: Container) -> Iterator[str]:
    if limits.memory is not None and "memory" not in engine.ignored:
        yield from (f"--memory={limits.memory}", f"--memory-swap={limits.memory}")
    if limits.cpus is not None and "cpus" not in engine.ignored:
        yield f"--cpus={limits.cpus:f}"
    if "pids" not in engine.ignored:  # Podman has a limit of its own by default.
        yield f"--pids-limit={-1 if limits.pids is None else limits.pids + _OWN_PROCESSES}"


def _inherited_ulimits() -> Iterator[str]:
    """As root podman would raise these, and fail where root may not. It first caps its own."""
    for name, kind, cap in (
        ("nofile", resource.RLIMIT_NOFILE, _PODMAN_DESCRIPTORS),
        ("nproc", resource.RLIMIT_NPROC, int(Path("/proc/sys/kernel/pid_max").read_text())),
    ):
        soft, hard = (each if 0 <= each < cap else cap for each in resource.getrlimit(kind))
        yield f"--ulimit={name}={soft}:{hard}"


def _mount(engine: Engine, place: Place) -> str:
    for path in (place.path, place.source):
        # Engines keep their mounts as JSON, and parse them as CSV, which drops a return.
        if "\r\n" in path or os.fsencode(path).decode(errors="replace") != path:
            raise _unmountable(engine, path)
    target = f"target={place.path}"
    is_writable = place.access in ("write", "scratch")
    if place.source:
        fields = ["type=bind", f"source={place.source}", target]
    elif engine.name == "podman":
        fields = ["type=tmpfs", target, "exec", "notmpcopyup"]
    elif ":" in place.path:
        raise _unmountable(engine, place.path)
    else:  # With --mount, docker forbids programs there.
        return f"--tmpfs={place.path}:{'exec' if is_writable else 'ro'}"
    fields += [] if is_writable else ["ro"]
    return "--mount=" + ",".join('"' + field.replace('"', '""') + '"' for field in fields)


def _unmountable(engine: Engine, path: str) -> UnavailableError:
    return UnavailableError(
        f"{engine.name} cannot mount a path with this name",
        paths=[path],
        hint="rename it, or use isolation bubblewrap",
    )
