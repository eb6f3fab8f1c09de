"""Asking for a decision on each item. Nothing here changes the view."""

from dataclasses import dataclass

from cowfs.api.excerpts import Excerpts
from cowfs.cli.console import Stream
from cowfs.cli.hosting import Keyboard
from cowfs.cli.reviewing import display, texts
from cowfs.cli.reviewing.items import Decision, Item

_DECISIONS: dict[str, Decision] = {"k": "keep", "d": "drop", "s": "skip"}
_HELP = """\
k  keep this: it will be committed
d  drop this: it will be aborted
s  skip this: it stays pending
K, D, S  the same for the rest of this file
a  then k, d or s: the same for all the rest; what is sensitive is still asked about before a keep
b  back: decide the last one again
q  quit, and change nothing
Nothing changes until you have confirmed the summary at the end."""


class QuitError(Exception):
    """The user wants nothing changed."""


@dataclass(frozen=True)
class _Place:
    item: Item
    index: int


class Dialogue:
    def __init__(
        self, out: Stream, keyboard: Keyboard, excerpts: Excerpts, items: list[Item]
    ) -> None:
        self._out = out
        self._keyboard = keyboard
        self._excerpts = excerpts
        self._items = items
        self._answers: list[list[_Place]] = []
        self._on_screen: Item | None = None

    def run(self) -> None:
        """Returns once every decision is made and confirmed."""
        while True:
            number = next((n for n, item in enumerate(self._items) if None in item.decisions), None)
            if number is not None:
                self._ask(number)
            elif all(item.is_all("skip") for item in self._items) or self._confirm():
                return

    def _ask(self, number: int) -> None:
        item, out = self._items[number], self._out
        texts.load(self._excerpts, item)
        index = item.decisions.index(None)
        progress = f"({number + 1}/{len(self._items)})"
        if item is not self._on_screen:
            display.heading(out, self._excerpts, item, progress)
            self._on_screen = item
        display.body(out, item, index)
        what = f"hunk {index + 1}/{len(item.hunks)}" if item.hunks else "this change"
        what = f"{what}, which is sensitive" if item.sensitive else what
        while not self._obey(
            self._prompt(f"{progress} Keep, drop or skip {what} [k,d,s,K,D,S,a,b,q,?]?"),
            _Place(item, index),
        ):
            pass

    def _obey(self, key: str, here: _Place) -> bool:
        """False if the question still stands."""
        if key in _DECISIONS:
            self._decide([here], _DECISIONS[key])
        elif key.lower() in _DECISIONS:
            self._decide(_undecided([here.item]), _DECISIONS[key.lower()])
        elif key == "a":
            return self._decide_the_rest()
        elif key == "b":
            return self._back()
        else:
            self._out.line(_HELP, "dim", keep="\n")
            return False
        return True

    def _decide_the_rest(self) -> bool:
        decision = _DECISIONS.get(self._prompt("Keep, drop or skip all the rest [k,d,s]?"))
        if decision is None:
            return False
        items = [item for item in self._items if decision != "keep" or not item.needs_own_yes]
        if places := _undecided(items):
            self._decide(places, decision)
        if _undecided(self._items):
            self._out.line("the remaining changes each need a yes of their own", "yellow")
        return bool(places)

    def _decide(self, places: list[_Place], decision: Decision) -> None:
        for place in places:
            place.item.decisions[place.index] = decision
        self._answers.append(places)

    def _back(self) -> bool:
        if not self._answers:
            self._out.line("there is no decision to go back to", "dim")
            return False
        for place in self._answers.pop():
            place.item.decisions[place.index] = None
        self._on_screen = None
        return True

    def _confirm(self) -> bool:
        display.summary(self._out, self._items)
        while True:
            key = self._prompt("Apply these decisions: yes, no or back [y,n,b]?")
            if key == "n":
                raise QuitError
            if key == "y":
                return True
            if key == "b" and self._back():
                return False

    def _prompt(self, question: str) -> str:
        self._out.prompt(question)
        key = ""
        try:
            while not key.strip():
                key = self._keyboard.key()
        finally:
            self._out.line(key.strip())
        if key == "q":
            raise QuitError
        return key


def _undecided(items: list[Item]) -> list[_Place]:
    return [
        _Place(item, index)
        for item in items
        for index, decision in enumerate(item.decisions)
        if decision is None
    ]
