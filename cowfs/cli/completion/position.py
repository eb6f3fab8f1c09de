"""What the word under the cursor is, by the verb's own parser."""

from argparse import SUPPRESS, Action

from msgspec import Struct

from cowfs.cli.arguments import Parser, split_verb
from cowfs.cli.verbs import SUMMARIES
from cowfs.errors import UsageError


class Position(Struct, frozen=True):
    """`action` takes the word, less `lead`, as its value. Without one, `names` are on offer."""

    action: Action | None
    names: list[str]
    lead: str
    values: dict[str, list[str]]
    """What the options before the cursor were given, by destination."""


def locate(before: list[str], word: str) -> Position:
    try:
        verb, rest = split_verb(before)
    except UsageError:
        return Position(None, [], "", {})
    actions = [action for action in Parser(verb).actions if action.help != SUPPRESS]
    options = {name: action for action in actions for name in action.option_strings}
    positionals = [action for action in actions if not action.option_strings]
    values: dict[str, list[str]] = {}
    waiting: Action | None = None
    ended = False
    for earlier in rest:
        name, equals, value = earlier.partition("=")
        if waiting is not None:
            values.setdefault(waiting.dest, []).append(earlier)
            waiting = None
        elif earlier == "--" and not ended:
            ended = True
        elif ended or not earlier.startswith("-"):
            if positionals and positionals[0].nargs in (None, "?"):
                values[positionals.pop(0).dest] = [earlier]
        elif name in options and equals:
            values.setdefault(options[name].dest, []).append(value)
        elif name in options and options[name].nargs != 0:
            waiting = options[name]
    if waiting is not None:
        return Position(waiting, [], "", values)
    name, equals, _ = word.partition("=")
    if word.startswith("-") and not ended:
        if equals and name in options:
            return Position(options[name], [], name + equals, values)
        return Position(None, list(options), "", values)
    if verb is None:
        return Position(None, list(SUMMARIES), "", values)
    if positionals:
        return Position(positionals[0], [], "", values)
    return Position(None, [] if ended else [name for name in options if name[1] == "-"], "", values)
