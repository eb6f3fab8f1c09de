"""`cowfs __complete SHELL ...`, which the scripts call."""

import os
import re
import sys
from argparse import Action
from collections.abc import Callable
from typing import TYPE_CHECKING

from cowfs.cli.completion import bash
from cowfs.cli.completion.position import Position, locate
from cowfs.cli.console import escape
from cowfs.errors import UsageError

if TYPE_CHECKING:
    from cowfs.cli.completion.lookups import Lookups

_SECONDS = 3
_LEFT_TO_THE_SHELL = {
    "DIR": "directories",
    "PROJECT": "directories",
    "MOUNTPOINT": "directories",
    "FILE": "files",
}


def answer(arguments: list[str]) -> None:
    """Bash gives the line and readline's word; the others give the words after `cowfs`."""
    match arguments:
        case ["bash", text, replaced]:
            kind, found = _complete(bash.split(text).words[1:] or [""])
            found = bash.insertions(found, text, replaced)
        case ["zsh" | "fish", *words] if words:
            kind, found = _complete(words)
        case _:
            raise UsageError("this is for the scripts of `cowfs completion` to call")
    sys.stdout.buffer.write(os.fsencode("".join(f"{line}\n" for line in (kind, *found))))


def _complete(words: list[str]) -> tuple[str, list[str]]:
    *before, word = words
    position = locate(before, word)
    action, lead = position.action, position.lead
    if action is not None and action.metavar in _LEFT_TO_THE_SHELL:
        return _LEFT_TO_THE_SHELL[str(action.metavar)], []
    found = position.names if action is None else _values(action, position, word.removeprefix(lead))
    # A shell would list a control character raw.
    whole = {lead + name for name in found if escape(name) == name}
    return "words", sorted(candidate for candidate in whole if candidate.startswith(word))


def _values(action: Action, position: Position, word: str) -> list[str]:
    if action.choices:
        return [str(choice) for choice in action.choices]
    if action.metavar == "PATH":
        return _look_up(position, lambda lookups: lookups.pending(word))
    if action.metavar == "CHECKPOINT":
        return _look_up(position, lambda lookups: lookups.checkpoints())
    if action.metavar == "VIEW[@CHECKPOINT]":
        return _look_up(position, lambda lookups: lookups.origins(word))
    if {"--view", "--name"} & set(action.option_strings):
        return _look_up(position, lambda lookups: lookups.views())
    from cowfs.service.config import keys
    from cowfs.service.config.values import Choice

    if action.metavar == "KEY":
        return list(keys.KEYS)
    for name, key in keys.KEYS.items():
        if keys.flag(name) in action.option_strings and isinstance(key.kind, Choice):
            return list(key.kind.choices)
    return []


def _look_up(position: Position, lookup: Callable[["Lookups"], list[str]]) -> list[str]:
    from cowfs.cli.completion.deadline import within
    from cowfs.cli.completion.lookups import Lookups

    patience = os.environ.get("COWFS_COMPLETION_SECONDS", "")
    seconds = float(patience) if re.fullmatch(r"\d{1,4}(\.\d+)?", patience) else _SECONDS
    return within(seconds, lambda: lookup(Lookups(position.values)))
