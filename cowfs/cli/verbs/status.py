"""`cowfs status`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli import render
from cowfs.cli.console import count
from cowfs.cli.context import Context

_NAMED = 10
_VISIBILITIES = {
    "immediate": "writes reach the project at once",
    "on-commit": "writes stay in the view until `cowfs commit`",
}
_REVIEW_MODES = {
    "task": "due at the end of a task",
    "tool": "due after every call that changed something",
    "risky": "due after bash, write and edit calls",
}


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> None:
    console = context.console
    status = context.view().status()
    if console.as_json:
        console.json(status)
        return
    serving = f"mounted, pid {status.pid}" if status.mounted else "not mounted"
    if status.provider == "none":
        serving = "a plain directory"
    rows = [
        ("view", status.name),
        ("project", status.project),
        ("mountpoint", f"{status.mountpoint} ({serving})"),
        ("mode", f"{status.mode}, {status.durability} durability, {status.provider} provider"),
        ("visibility", f"{status.visibility}: {_VISIBILITIES[status.visibility]}"),
        ("rollback", status.rollback_guarantee),
        ("store", f"{render.size(status.store_bytes)}; quota {render.size(status.quota)}"),
        ("pending", count(status.pending_changes, "change") if status.pending_changes else "none"),
    ]
    if status.fallback_reason:
        rows.insert(4, ("fallback", status.fallback_reason))
    if status.checkpoints:
        latest = render.checkpoint(status.checkpoints[-1])
        rows.append(("checkpoints", f"{len(status.checkpoints):,}, the latest being {latest}"))
    rows.append(("review mode", f"{status.review_mode}: {_REVIEW_MODES[status.review_mode]}"))
    if status.review:
        rows.append(("review", render.review(status.review)))
    tainted = status.tainted_paths
    if tainted:
        rows.append(("tainted", f"{count(len(tainted), 'path')} also edited outside this view"))
        rows += [("", path) for path in tainted[:_NAMED]]
        if len(tainted) > _NAMED:
            rows.append(("", f"and {len(tainted) - _NAMED:,} more; --json lists all"))
    console.out.table(rows)
    if status.watching == "none":
        console.warn("the project cannot be watched, so outside edits may show late in the mount")
