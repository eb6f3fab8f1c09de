"""Parsing the command line: the options that every verb takes, and finding the verb."""

import argparse
import os
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from cowfs.cli import examples
from cowfs.cli.verbs import SUMMARIES
from cowfs.errors import UsageError

_TAKE_A_VALUE = ("-C", "--view", "--state-dir")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    """Each `add_argument` makes one, and argparse's own loads shutil to learn the width."""

    def __init__(self, prog: str) -> None:
        columns = 0
        with suppress(KeyError, ValueError):
            columns = int(os.environ["COLUMNS"])
        if columns <= 0:
            with suppress(OSError):
                columns = os.get_terminal_size().columns
        super().__init__(prog, width=(columns if columns > 0 else 80) - 2)


class Parser(argparse.ArgumentParser):
    def __init__(self, verb: str | None = None) -> None:
        if verb is None:
            verbs = "".join(f"  {name:12}{text}\n" for name, text in SUMMARIES.items())
            usage = "cowfs [options] COMMAND [arguments]"
            description = f"Work in a project, then commit or abort.\n\ncommands:\n{verbs}"
        else:
            usage = None
            description = f"{SUMMARIES[verb][0].upper()}{SUMMARIES[verb][1:]}."
        super().__init__(
            prog=f"cowfs {verb or ''}".strip(),
            usage=usage,
            description=description,
            epilog=examples.section(verb),
            formatter_class=_Formatter,
            # An abbreviation that works today would break when a flag is added.
            allow_abbrev=False,
        )
        common = self.add_argument_group("options of every command")
        common.add_argument(
            "-C", dest="directories", action="append", metavar="DIR", help="act as if run in DIR"
        )
        common.add_argument("--view", metavar="NAME", help="the view to use (COWFS_VIEW)")
        common.add_argument(
            "--state-dir", metavar="DIR", help="where views are kept (COWFS_STATE_DIR)"
        )
        common.add_argument("--json", action="store_true", help="print one JSON object")
        common.add_argument("--version", action="store_true", help="print the version")
        if verb is not None:
            import_module(f"cowfs.cli.verbs.{verb}").configure(self)
        for action in self.actions:
            if action.choices and action.type is None:
                action.type = str.lower

    @property
    def actions(self) -> list[argparse.Action]:
        return self._actions

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, hint=f"see `{self.prog} --help`")

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        if any(action.nargs == argparse.REMAINDER for action in self.actions):
            options = self.parse_args(arguments)
            options.argv = options.argv[options.argv[:1] == ["--"] :]
            return options
        # The intermixed parser allows `mount PROJECT --name N MOUNTPOINT`, but loses a `--`.
        if "--" in arguments or all(action.option_strings for action in self.actions):
            return self.parse_args(arguments)
        return self.parse_intermixed_args(arguments)


def wants_json(arguments: list[str]) -> bool:
    """Known before parsing, so that a usage error comes as JSON too."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return "--json" in arguments[:end]


def split_verb(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The verb, and all the other arguments."""
    index = 0
    while index < len(arguments):
        word = arguments[index]
        if not word.startswith("-"):
            rest = arguments[:index] + arguments[index + 1 :]
            if word == "help":
                return split_verb([*rest, "--help"])
            if word not in SUMMARIES:
                raise _unknown_verb(word)
            return word, rest
        index += 2 if word in _TAKE_A_VALUE else 1
    return None, arguments


def _unknown_verb(word: str) -> UsageError:
    from difflib import get_close_matches

    near = get_close_matches(word, SUMMARIES, n=1)
    hint = f"did you mean `cowfs {near[0]}`?" if near else "`cowfs --help` lists the commands"
    return UsageError(f"unknown command {word!r}", hint=hint)
