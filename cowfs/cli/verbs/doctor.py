"""`cowfs doctor`."""

import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace

from msgspec import Struct

import cowfs
from cowfs import host
from cowfs.cli.console import Stream
from cowfs.cli.context import Context
from cowfs.service.registry import Registry
from cowfs.service.running import abilities
from cowfs.service.system import mounts


class Finding(Struct, frozen=True):
    name: str
    ok: bool
    detail: str
    hint: str | None = None


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> None:
    console = context.console
    system = os.uname()
    versions = f"{cowfs.__version__}, Python {sys.version.split()[0]}, {system.sysname}"
    findings = [
        Finding("cowfs", True, f"{versions} {system.release}"),
        _mounting(),
        *([_watching()] if host.SYSTEM == "linux" else []),
        _state(context.state_dir),
    ]
    isolations = abilities.survey()
    if console.as_json:
        ok = all(finding.ok for finding in findings)
        console.json({"ok": ok, "checks": findings, "isolations": isolations})
        return
    for finding in findings:
        text = f"{finding.name:9} {finding.detail}"
        if finding.ok:
            console.out.labelled("ok     ", "green", text)
        else:
            console.out.labelled("problem", "red", text)
        if finding.hint:
            console.out.line(f"{'':18}{finding.hint}")
    _show(console.out, isolations)


def _show(out: Stream, isolations: list[abilities.Ability]) -> None:
    rows = [
        (text, *("yes" if each.enforces[rule] else "-" for each in isolations))
        for rule, text in abilities.RULES.items()
    ]
    out.line()
    out.table([("ISOLATION", *(each.isolation for each in isolations)), *rows], heading=True)
    for each in isolations:
        for note in each.notes:
            out.labelled(f"{each.isolation}:", "yellow", note)


def _mounting() -> Finding:
    """Only a mount tells: a container can have every part and still forbid the call."""
    try:
        mounts.require_fuse()
        with tempfile.TemporaryDirectory(prefix="cowfs-doctor-") as scratch:
            project, state = (os.path.join(scratch, name) for name in ("project", "state"))
            os.mkdir(project)
            view = cowfs.mount(project, name="doctor", from_=False, state_dir=state)
            try:
                os.listdir(view.path)
            finally:
                view.drop(force=True)
    except cowfs.Error as error:
        return Finding("mounting", False, error.message, error.hint)
    return Finding("mounting", True, "a trial mount worked")


def _watching() -> Finding:
    from cowfs_linux import watch

    watcher = watch.available()
    if watcher != "none":
        return Finding("watching", True, f"outside edits are followed with {watcher}")
    return Finding(
        "watching",
        False,
        "neither fanotify nor inotify works, so outside edits may show late in a mount",
        "raise fs.inotify.max_user_instances with sysctl",
    )


def _state(state_dir: str | None) -> Finding:
    registry = Registry(state_dir)
    try:
        unreadable = registry.read().unreadable
    except cowfs.Error as error:
        return Finding("state", False, error.message, error.hint)
    if unreadable:
        return Finding("state", False, unreadable[0].message, unreadable[0].hint)
    existing = registry.views
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    if not os.access(existing, os.W_OK | os.X_OK):
        hint = "choose a state directory with --state-dir or COWFS_STATE_DIR"
        return Finding("state", False, f"{existing} cannot be written to", hint)
    return Finding("state", True, registry.directory)
