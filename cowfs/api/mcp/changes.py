"""The tools for pending changes. None can force anything, or consent for the person."""

from collections.abc import Sequence

from cowfs.api.mcp import bounds
from cowfs.api.mcp.tool import Bench, Tool
from cowfs.results import Change


class Status(Tool, frozen=True):
    """Tell how many changes are pending, and list the latest checkpoints."""

    effect = "reads"

    async def run(self, bench: Bench) -> str:
        status = await bench.view.status()
        lines = [
            f"view {status.name} of {status.project}, mode {status.mode}",
            f"pending changes: {status.pending_changes}",
            *(f"also edited outside: {path}" for path in status.tainted_paths),
            *(
                f"checkpoint {each.id} {each.name or ''}".strip()
                for each in status.checkpoints[::-1]
            ),
        ]
        return bounds.first(lines, bench.most)


class Checkpoint(Tool, frozen=True):
    """Mark the present state of all files, for `diff` and `abort`."""

    effect = "adds"
    name: str | None = None

    async def run(self, bench: Bench) -> str:
        return f"checkpoint {(await bench.view.checkpoint(self.name)).id}"


class Diff(Tool, frozen=True):
    """Show the pending changes, or those since the checkpoint `start`, as a patch."""

    effect = "reads"
    start: int | str | None = None
    end: int | str | None = None
    paths: tuple[str, ...] = ()
    names_only: bool = False

    async def run(self, bench: Bench) -> str:
        view, start, end = bench.view, self.start, self.end
        if self.names_only:
            changes = (await view.diff(start=start, end=end, paths=self.paths)).changes
            return listed(changes, bench.most) or "[no changes]"
        patch = bounds.Ends(bench.most)
        await view.report(patch, start=start, end=end, paths=self.paths)
        return patch.text() or "[no changes]"


class Abort(Tool, frozen=True):
    """Rewind all files, or only `paths`, to the checkpoint `to`."""

    to: int | str
    paths: tuple[str, ...] = ()

    async def run(self, bench: Bench) -> str:
        aborted = await bench.view.abort(to=self.to, paths=self.paths or None)
        return f"taken back:\n{listed(aborted.changes, bench.most) or '[nothing]'}"


class Commit(Tool, frozen=True):
    """Keep the pending changes, or those under `paths`, in the user's project."""

    message: str | None = None
    paths: tuple[str, ...] = ()

    async def run(self, bench: Bench) -> str:
        committed = await bench.view.commit(self.message, paths=self.paths or None)
        return bounds.first(["committed", *committed.notices], bench.most)


TOOLS: tuple[type[Tool], ...] = (Status, Checkpoint, Diff, Abort)


def listed(changes: Sequence[Change], most: int) -> str:
    """What git ignores comes last."""
    lines = [
        f"{each.change} {each.path}" + (f" from {each.old_path}" if each.old_path else "")
        for each in sorted(changes, key=lambda change: change.ignored)
    ]
    return bounds.first(lines, most)
