"""What becomes of the changes that `cowfs run` has made."""

import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from cowfs.api.view import View
from cowfs.cli import render
from cowfs.cli.arguments import Parser
from cowfs.cli.console import count
from cowfs.cli.context import Context
from cowfs.cli.hosting import Keyboard
from cowfs.cli.running.attending import Outcome
from cowfs.cli.verbs import commit, diff, review
from cowfs.errors import RefusedError
from cowfs.results import Change

Fate = Literal["committed", "aborted", "unchanged", "pending"]

_QUESTION = "Commit, abort, diff, review or leave pending [c,a,d,r,l]?"


class Settlement:
    def __init__(self, context: Context, options: Namespace, view: View) -> None:
        self._context = context
        self._console = context.console
        self._options = options
        self._view = view

    def settle(self, outcome: Outcome) -> Fate:
        """It leaves the view to be dropped, unless that is `pending`."""
        wish = self._options.settle
        # So ends a program that has caught Ctrl-C; but also a shell, which deserves the question.
        is_cut_short = wish is not None and outcome.exit_code == 128 + signal.SIGINT
        if outcome.is_interrupted or is_cut_short:
            return "pending" if self._changes() else "unchanged"
        if wish == "commit" or (wish == "commit-on-success" and not outcome.exit_code):
            return self._commit()
        if wish is not None:
            return self._abort()
        while changes := self._changes():
            if self._console.as_json or not (sys.stdin.isatty() and self._console.err.is_terminal):
                return "pending"
            try:
                if fate := self._ask(changes):
                    return fate
            except RefusedError as error:
                self._console.fail(error)
        return "unchanged"

    def _changes(self) -> list[Change]:
        """Of a fork, only its own."""
        return self._view.diff(review=True).changes or (
            self._view.diff().changes if self._view.status().review else []
        )

    def _ask(self, changes: list[Change]) -> Fate | None:
        err = self._console.err
        shown = [change for change in changes if not change.ignored or change.sensitive]
        rest = f", {len(changes) - len(shown):,} in .git or ignored" * (shown != changes)
        err.line(f"{count(len(changes), 'change')}{rest}", "bold")
        render.some_changes(err, shown, everything=False)
        while True:
            # Keys that were meant for the command must not answer.
            Keyboard(sys.stdin.fileno()).discard()
            err.prompt(_QUESTION)
            match (sys.stdin.readline() or "l").strip().lower():
                case "c" | "commit":
                    return self._commit()
                case "a" | "abort":
                    return self._abort()
                case "l" | "leave":
                    return "pending"
                case "d" | "diff":
                    diff.run(self._context, Parser("diff").parse([]))
                    self._console.out.file.flush()
                case "r" | "review" if self._console.out.is_terminal:
                    review.run(self._context, Parser("review").parse([]))
                    return None

    def _commit(self) -> Fate:
        with self._naming_the_view():
            committed = commit.perform(self._console, self._view, self._options)
        if not self._console.as_json:
            commit.describe(self._console.err, committed, self._options)
        return "committed"

    def _abort(self) -> Fate:
        with self._naming_the_view():
            aborted = self._view.abort(everything=True)
        for notice in aborted.notices:
            self._console.warn(notice)
        if not self._console.as_json:
            number = len(aborted.changes)
            self._console.err.line(f"aborted {count(number, 'change')}" if number else "no changes")
        return "aborted"

    @contextmanager
    def _naming_the_view(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if error.hint:
                options = shlex.join(self._context.options_for(self._view))
                error.hint = f"with `{options}`: {error.hint}"
            raise
