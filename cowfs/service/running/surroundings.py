"""What of this machine a confined command is given, and what it must never reach."""

import functools
import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from cowfs.sandbox import toolchains
from cowfs.sandbox.layout import Site
from cowfs.sandbox.profiles import Profile
from cowfs.service import stores
from cowfs.service.locations import holds
from cowfs.service.registry import Record, Registry
from cowfs.service.running.planning import Plan, home
from cowfs.service.system import mounts, statefiles

# Unix sockets can be reached through a read-only mount, and these are where they lie.
_PRIVATE = ("/tmp", "/var/tmp", "/run", "/home", "/root")
_PRIVATE_ON_MACOS = ("/tmp", "/var/tmp", "/var/folders", "/var/root", "/Users", "/Volumes")
_TRUST_SECONDS = 5
_LARGEST_COPY = 64 << 20


class _Belongings(Struct, frozen=True):
    toolchains: tuple[str, ...]
    home_files: dict[str, bytes]


@functools.lru_cache(16)
def _belongings(
    program: str | None, project: str, variables: tuple[tuple[str, str], ...], _period: float
) -> _Belongings:
    """Finding these takes many times longer than a command's start. They only grant, so one that
    is a few seconds out of date closes nothing less."""
    environ = dict(variables)
    found = shutil.which(program, path=environ.get("PATH")) if program else None
    found = found if found and os.path.isabs(found) else None
    tools = toolchains.readable(home(), environ, found, project) if program else ()
    return _Belongings(tools, toolchains.home_files(home(), environ, project))


def site(
    plan: Plan, record: Record, registry: Registry, program: str, environ: Mapping[str, str]
) -> Site:
    isolation = plan.policy.isolation
    has_system = isolation != "container"
    states = {registry.directory, os.path.realpath(statefiles.default_directory())}
    period, variables = time.monotonic() // _TRUST_SECONDS, tuple(environ.items())
    users = _belongings(program if has_system else None, record.project, variables, period)
    files = {os.path.join(home(), name): content for name, content in users.home_files.items()}
    private = [*{"container": ("/tmp",), "seatbelt": _PRIVATE_ON_MACOS}.get(isolation, _PRIVATE)]
    private += [os.path.expanduser("~"), environ.get("XDG_RUNTIME_DIR", "")]
    for bundle in plan.profiles:
        _prepare(bundle)
        private += bundle.private
        files |= _copies(bundle)
    return Site(
        project=record.project,
        mountpoint=record.mountpoint,
        private=tuple(filter(os.path.isabs, private)),
        forbidden=(
            *filter(os.path.isdir, sorted(states)),
            *_aliases(isolation, [record.project, *states]),
            # Another view of the project may show what the rules of this one hide.
            *(path for path in mounts.mountpoints() if not holds(record.project, path)),
        ),
        exposed_stores=stores.exposed(record),
        toolchains=(*users.toolchains, *_own_needs(plan)) if has_system else (),
        files=files,
        has_system=has_system,
    )


def _aliases(isolation: str, directories: list[str]) -> list[str]:
    if isolation == "seatbelt":
        return []  # It knows a file by one path, however that was reached.
    from cowfs_linux.running import aliases

    return aliases.of(directories)


def _own_needs(plan: Plan) -> tuple[str, ...]:
    if plan.policy.isolation == "seatbelt":
        return ()
    from cowfs.posix.commands import interpreter

    of_the_keeper = (
        interpreter(),
        *(f"{sys.base_prefix}/{sub}" for sub in ("lib", "lib64")),
    )
    # Often a link into /run.
    resolver = ("/etc/resolv.conf",) if plan.policy.network.mode == "allow" else ()
    return (*of_the_keeper, *resolver)


def _prepare(bundle: Profile) -> None:
    for path, content in bundle.prepare.items():
        if os.path.lexists(path):
            continue
        os.makedirs(path if content is None else os.path.dirname(path), 0o700, exist_ok=True)
        if content is not None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with suppress(FileExistsError), open(os.open(path, flags, 0o600), "wb") as file:
                file.write(content)


def _copies(bundle: Profile) -> dict[str, bytes]:
    copies = {}
    for path in filter(os.path.isfile, bundle.copied):
        with open(path, "rb") as file:
            copies[path] = file.read(_LARGEST_COPY)
    return copies
