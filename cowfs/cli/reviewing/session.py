"""One interactive review, from the first question to the report."""

import sys

from cowfs.cli.console import Console, count
from cowfs.cli.context import Context
from cowfs.cli.hosting import Keyboard
from cowfs.cli.reviewing.dialogue import Dialogue, QuitError
from cowfs.cli.reviewing.items import gather
from cowfs.cli.reviewing.settling import Outcome, Settlement
from cowfs.errors import Error, RefusedError, UsageError


def run(context: Context) -> int:
    console, out = context.console, context.console.out
    if console.as_json or not (out.is_terminal and sys.stdin.isatty()):
        raise UsageError(
            "an interactive review needs a terminal, and has no JSON",
            hint="`cowfs diff --review` shows the changes; "
            "`cowfs commit PATH...` and `cowfs abort PATH...` settle some of them",
        )
    view = context.view()
    keyboard = Keyboard(sys.stdin.fileno())
    items = gather(view.excerpts.inventory("review"), view.excerpts.inventory("earlier"))
    if not items:
        out.line("nothing to review")
        return 0
    try:
        with keyboard.taken():
            Dialogue(out, keyboard, view.excerpts, items).run()
    except (QuitError, EOFError):
        items = []
    if all(item.is_all("skip") for item in items):
        out.line("nothing changed")
        return 0
    settlement = Settlement(view, items)
    try:
        settlement.run()
    finally:
        _report(console, settlement.outcome)
    if not settlement.outcome.held:
        return 0
    return Error.exit_code if settlement.outcome.verbs else RefusedError.exit_code


def _report(console: Console, outcome: Outcome) -> None:
    done = {"kept": outcome.kept, "dropped": outcome.dropped}
    said = [f"{word} {count(len(items), 'change')}" for word, items in done.items() if items]
    console.out.line(", ".join(said) or "nothing changed")
    for notice in outcome.notices:
        console.out.labelled("note:", "cyan", notice)
    for item, reason in outcome.held.items():
        console.warn(f"{item.name} stays pending: {reason}")
    if outcome.verbs:
        times = f", run {outcome.verbs} times," if outcome.verbs > 1 else ""
        console.hint(f"`cowfs undo`{times} takes this back")
