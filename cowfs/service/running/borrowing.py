"""Mounting a new view for one command."""

from cowfs.errors import BusyError, UnavailableError, UsageError
from cowfs.service import mounting, providers, settings, stores, tether
from cowfs.service.config import layers
from cowfs.service.config.keys import POLICY
from cowfs.service.config.setting import Setting
from cowfs.service.registry import Registry
from cowfs.service.running import confinement
from cowfs.service.running.confinement import Confinement
from cowfs.service.session import Session


def mount(registry: Registry, order: mounting.Order, asked: Confinement) -> tuple[Session, bool]:
    """The view, and whether the command is confined. It is served while this process lives."""
    settings.check_name(order.name)
    if registry.slot(order.project, order.name).find() is not None:
        raise UsageError(
            f"view {order.name} exists already, and `run` makes a new one",
            hint=f"`cowfs exec --view {order.name}` runs a command in it",
        )
    given = settings.given(order, registry)
    base = layers.overlay(layers.written(registry, order.project).settings, given)
    effective = confinement.settings(base, {}, asked, order.project)
    # The rules inside the project are the mount's, so grants there have to be known by now.
    extra = {key: effective[key] for key in POLICY if key.startswith("filesystem.allow")}
    extra = {key: setting for key, setting in extra.items() if setting != base[key]}
    if effective["unenforced"] != base["unenforced"]:
        extra["unenforced"] = effective["unenforced"]
    is_confined = effective["isolation"].value != "none"
    if is_confined and effective["mode"].value == "auto" and _can_mount():
        extra["mode"] = Setting("private", "flag", "--isolation")
    # Dropping the view will need the engine here, and a daemon that is split off then has it too.
    stores.load_engine(str((effective | extra)["mode"].value))
    try:
        return mounting.mount(registry, order, extra=extra, tether=tether.own()), is_confined
    except BusyError as error:
        if "through view" in error.message and "--mode private" not in (error.hint or ""):
            error.hint = "`cowfs exec` runs a command in that view; `--mode private` runs beside it"
        raise


def _can_mount() -> bool:
    """If not, `auto` gives a copy view, which is private too."""
    try:
        providers.choose("auto")
    except UnavailableError:
        return False
    return True
