"""The rules that cannot be enforced for a command. None is ever dropped in silence."""

import os
from collections.abc import Iterator

from msgspec import Struct

from cowfs.errors import UnavailableError, UsageError
from cowfs.sandbox import rules
from cowfs.sandbox.policy import Policy
from cowfs.service import stores
from cowfs.service.config import keys
from cowfs.service.config.rules import entries, has_wildcard
from cowfs.service.config.setting import Layer
from cowfs.service.locations import holds
from cowfs.service.registry import Record
from cowfs.service.running import isolations, planning
from cowfs.service.running.confinement import Confinement

_ISOLATE = isolations.REMEDY
_LIMITS = ("container.memory", "container.cpus", "container.pids")


class Shortfall(Struct, frozen=True):
    text: str
    remedy: str


def judge(found: list[Shortfall], settings: Layer) -> list[str]:
    """The warnings, if the user chose those."""
    if found and settings["unenforced"].value != "warn":
        remedies = "; ".join(dict.fromkeys(each.remedy for each in found))
        raise UnavailableError(
            "; ".join(each.text for each in found),
            hint=f"{remedies}. `--unenforced warn` runs the command without",
        )
    return [each.text for each in found]


def of_the_mount(settings: Layer, record: Record) -> Iterator[Shortfall]:
    lists = (entries(settings[key].value) for key in planning.FILESYSTEM)
    if rules.inside(record.project, planning.home(), *lists) != stores.rules_of(record):
        yield Shortfall(
            f"the rules inside the project differ from those that view {record.name} "
            "was mounted with, which hold for as long as the mount",
            "use `cowfs run`, or unmount the view and `cowfs mount --policy FILE`",
        )


def of_limits(settings: Layer) -> Iterator[Shortfall]:
    for key in _LIMITS if settings["isolation"].value != "container" else ():
        if settings[key].source == "flag":
            has_containers = "container" in isolations.CONFINING
            remedy = "add `--image IMAGE`" if has_containers else "only Linux's containers can"
            yield Shortfall(_cannot(settings, key), remedy)


def unconfined(settings: Layer, asked: Confinement, project: str) -> Iterator[Shortfall]:
    paths, mode = planning.outside(settings, project), settings["network.mode"]
    wanted = {
        "network.mode": mode.source != "default" and mode.value != "allow",
        "network.deny": settings["network.deny"].value,
        "filesystem.deny_read": paths.deny_read,
        "filesystem.deny_write": paths.deny_write,
    }
    for key in (key for key, is_wanted in wanted.items() if is_wanted):
        yield Shortfall(_cannot(settings, key), _ISOLATE)
    # A grant is no rule, but whoever gives one believes the rest to be closed.
    grants = {
        "--profile": asked.profile,
        "--publish": asked.publish,
        "--allow-env": asked.allow_env,
        "--allow-read": asked.allow_read and paths.allow_read,
        "--allow-write": asked.allow_write and paths.allow_write,
    }
    for flag in (flag for flag, given in grants.items() if given):
        yield Shortfall(f"{flag} is for an isolated command, and isolation is none", _ISOLATE)


def confined(
    settings: Layer, asked: Confinement, policy: Policy, project: str
) -> Iterator[Shortfall]:
    paths = planning.outside(settings, project)
    _check_grants(asked, paths)
    writable = [os.path.realpath(path) for path in policy.allow_write]
    for path in paths.deny_write:
        is_future = has_wildcard(path.removesuffix("/**")) or not os.path.lexists(_stem(path))
        if is_future and any(holds(grant, os.path.realpath(_stem(path))) for grant in writable):
            yield Shortfall(
                f"outside the project, deny_write covers only what exists, not {path}",
                "make it first, or narrow the grant above it",
            )
    ruled = {
        os.path.normpath(os.path.join(project, entry.replace("~", planning.home(), 1)))
        for key in ("filesystem.deny_read", "filesystem.allow_read")
        for entry in entries(settings[key].value)
    }
    for path in policy.deny_read:
        is_exposed = holds(project, path) and not any(holds(rule, path) for rule in ruled)
        if is_exposed and os.path.lexists(path):
            yield Shortfall(
                f"the secret path {path} lies inside the project",
                "list it in filesystem.deny_read, or in allow_read",
            )
    if policy.isolation == "container":
        from cowfs.service.running.enclosing import container_shortcomings

        yield from container_shortcomings(policy)


def _check_grants(asked: Confinement, paths: rules.Outside) -> None:
    if "/" in paths.allow_write:
        raise UsageError("`/` cannot be made writable", hint="use `--isolation none` for that")
    for path in (*paths.allow_read, *paths.allow_write):
        is_flag = path in (*asked.allow_read, *asked.allow_write)
        if is_flag and not has_wildcard(path) and not os.path.exists(path):
            raise UsageError(f"{path} cannot be granted: it does not exist", hint="make it first")


def _stem(path: str) -> str:
    names = path.split("/")
    fixed = next((index for index, name in enumerate(names) if has_wildcard(name)), len(names))
    return "/".join(names[:fixed]) or "/"


def _cannot(settings: Layer, key: str) -> str:
    setting = settings[key]
    rule = f"{key} = {keys.spell(key, setting.value)} ({setting.origin})"
    return f"isolation {settings['isolation'].value} cannot enforce {rule}"
