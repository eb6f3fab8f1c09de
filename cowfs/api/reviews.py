"""A view's review scopes."""

from typing import get_args

from msgspec import convert

from cowfs.api.due import is_due
from cowfs.errors import UsageError
from cowfs.results import Review, ReviewKind
from cowfs.service import messages
from cowfs.service.session import Session


class Reviews:
    """`view.review`: scopes that decide how far a plain `abort` rewinds."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def begin(self, kind: ReviewKind | None = None, label: str | None = None) -> Review:
        """Open a review. If one is open already, its earlier checkpoint stays the anchor.

        The kind defaults to the view's review mode.
        """
        kind = self._session.current_record().review_mode if kind is None else kind
        if kind not in get_args(ReviewKind):
            choices = ", ".join(get_args(ReviewKind))
            raise UsageError(f"unknown kind of review {kind!r}", hint=f"choose from {choices}")
        return convert(self._session.call(messages.BeginReview(kind, label)), Review)

    def skip(self) -> Review | None:
        """Leave the open review undecided. None if there is none."""
        result = self._session.call(messages.SkipReview())
        return None if result is None else convert(result, Review)

    def due(self, tool: str | None = None) -> bool:
        """Whether to ask the person now: after a call of `tool`, or with None at a task's end.

        An open review's kind goes before the view's review mode. A call is taken to have started
        at the latest checkpoint, so `begin` before each.
        """
        return is_due(self._session, tool)
