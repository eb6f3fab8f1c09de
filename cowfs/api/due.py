"""When each review mode wants the person asked."""

from msgspec import convert

from cowfs.service import messages
from cowfs.service.session import Session

RISKY_TOOLS = ("bash", "write", "edit")


def is_due(session: Session, tool: str | None) -> bool:
    """After a call of `tool`, or with None at the end of a task."""
    status = convert(session.call(messages.Describe()), messages.Status)
    mode = status.review.kind if status.review else status.review_mode
    if mode == "tool" and tool is not None and status.checkpoints:
        # An open review's anchor may be older than this call, after a skip.
        return bool(session.call(messages.Diff(start=str(status.checkpoints[-1].id))))
    if tool is None:
        wanted = mode == "task"
    else:
        wanted = mode == "tool" or (mode == "risky" and tool.lower() in RISKY_TOOLS)
    return wanted and bool(session.call(messages.Diff(review=True)))
