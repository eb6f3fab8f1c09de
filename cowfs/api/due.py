"""When each review mode wants the person asked."""

from collections.abc import Callable

from cowfs.results import ReviewKind

RISKY_TOOLS = ("bash", "write", "edit")


def is_due(
    mode: ReviewKind,
    tool: str | None,
    *,
    call_changed: Callable[[], bool],
    undecided: Callable[[], bool],
) -> bool:
    """After a call of `tool`, or with None at a task's end. The two questions cost a diff each."""
    if tool is None:
        return mode == "task" and undecided()
    if mode == "tool":
        return call_changed()
    return mode == "risky" and tool.lower() in RISKY_TOOLS and undecided()
