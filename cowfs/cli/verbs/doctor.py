"""`cowfs doctor`."""

import os
import platform
import shutil
import sys
import tempfile
import textwrap
from argparse import ArgumentParser, Namespace

from msgspec import Struct

import cowfs
from cowfs import host
from cowfs.cli.console import Stream
from cowfs.cli.context import Context
from cowfs.service import provenance, providers
from cowfs.service.registry import Registry
from cowfs.service.running import abilities


class Finding(Struct, frozen=True):
    name: str
    ok: bool
    detail: str
    hint: str | None = None


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> None:
    console = context.console
    versions = f"{cowfs.__version__}, Python {sys.version.split()[0]}, {platform.system()}"
    trials = [
        _trial(name) for name, each in providers.PROVIDERS.items() if host.SYSTEM in each.systems
    ]
    findings = [
        Finding("cowfs", True, f"{versions} {platform.release()}"),
        _mounting(trials),
        *([_watching()] if host.SYSTEM == "linux" else []),
        _state(context.state_dir),
    ]
    ways, isolations = [*trials, *_modes_without_a_mount()], abilities.survey()
    if console.as_json:
        ok = all(finding.ok for finding in findings)
        found = {"checks": findings, "ways": ways, "isolations": isolations}
        console.json({"ok": ok, **found, "platforms": provenance.SYSTEMS})
        return
    for finding in findings:
        text = f"{finding.name:9} {finding.detail}"
        if finding.ok:
            console.out.labelled("ok     ", "green", text)
        else:
            console.out.labelled("problem", "red", text)
        if finding.hint:
            console.out.line(f"{'':18}{finding.hint}")
    console.out.line()
    rows = [(way.name, "yes" if way.ok else "-", way.detail) for way in ways]
    console.out.table([("WAY", "HERE", ""), *rows], heading=True)
    _show(console.out, isolations)
    if not any(trial.ok for trial in trials):
        console.out.labelled("all:", "yellow", "rules inside the project need a mount")
    _show_provenance(console.out)


def _show_provenance(out: Stream) -> None:
    out.line()
    out.line("WHAT THE TESTS OF COWFS HAVE RUN", "bold")
    for each in provenance.SYSTEMS:
        for label, text in (
            (f"{each.system:8} run:", each.run),
            (f"{'':8} not run:", each.not_run),
        ):
            for line in textwrap.wrap(f"{label:18}{text}", 100, subsequent_indent=" " * 18):
                out.line(line)
    if host.SYSTEM == "windows":
        out.line()
        out.line(provenance.WINFSP_NOTICE)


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


def _trial(provider: str) -> Finding:
    """Only a mount tells: a container can have every part and still forbid the call."""
    name = f"--provider {provider}"
    try:
        with tempfile.TemporaryDirectory(prefix="cowfs-doctor-") as scratch:
            project, state = (os.path.join(scratch, name) for name in ("project", "state"))
            os.mkdir(project)
            view = cowfs.mount(
                project,
                name="doctor",
                mode="through",
                provider=provider,
                from_=False,
                state_dir=state,
            )
            try:
                os.listdir(view.path)
            finally:
                view.drop(force=True)
    except cowfs.Error as error:
        return Finding(name, False, error.message, error.hint)
    return Finding(name, True, "")


def _mounting(trials: list[Finding]) -> Finding:
    if working := [trial.name for trial in trials if trial.ok]:
        return Finding("mounting", True, f"a trial mount worked, with {working[0]}")
    detail = f"{trials[0].detail}; `--mode copy` and `--mode git` need no mount"
    return Finding("mounting", False, detail, trials[0].hint)


def _modes_without_a_mount() -> list[Finding]:
    has_git = shutil.which("git") is not None
    git = Finding("--mode git", has_git, "" if has_git else "git is not installed")
    return [Finding("--mode copy", True, ""), git]


def _watching() -> Finding:
    from cowfs_linux import watch

    watcher = watch.available()
    if watcher != "none":
        return Finding("watching", True, f"native and pyfuse3 follow outside edits with {watcher}")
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
