"""What of this machine a confined command is given, and what it must never reach."""

import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress

from cowfs.sandbox import toolchains
from cowfs.sandbox.layout import Site
from cowfs.sandbox.profiles import Profile
from cowfs.service.locations import holds
from cowfs.service.registry import Record, Registry, default_directory
from cowfs.service.running.planning import Plan, home
from cowfs_linux.running import aliases, keeper

# Unix sockets can be reached through a read-only mount, and these are where they lie.
_PRIVATE = ("/tmp", "/var/tmp", "/run", "/home", "/root")
_LARGEST_COPY = 64 << 20


def site(
    plan: Plan, record: Record, registry: Registry, program: str, environ: Mapping[str, str]
) -> Site:
    has_system = plan.policy.isolation == "bubblewrap"
    states = {registry.directory, os.path.realpath(default_directory())}
    files = {
        os.path.join(home(), name): content
        for name, content in toolchains.home_files(home(), environ, record.project).items()
    }
    private = [*_PRIVATE] if has_system else ["/tmp"]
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
            *aliases.of([record.project, *states]),
            *(path for path in aliases.views() if not holds(record.project, path)),
        ),
        toolchains=_toolchains(plan, record, program, environ) if has_system else (),
        files=files,
        has_system=has_system,
    )


def _toolchains(
    plan: Plan, record: Record, program: str, environ: Mapping[str, str]
) -> tuple[str, ...]:
    found = shutil.which(program, path=environ.get("PATH"))
    found = found if found and os.path.isabs(found) else None
    of_the_keeper = (
        keeper.interpreter(),
        *(f"{sys.base_prefix}/{sub}" for sub in ("lib", "lib64")),
    )
    # Often a link into /run.
    resolver = ("/etc/resolv.conf",) if plan.policy.network.mode == "allow" else ()
    users = toolchains.readable(home(), environ, found, record.project)
    return (*users, *of_the_keeper, *resolver)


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
