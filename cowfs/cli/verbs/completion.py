"""`cowfs completion`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli.completion.scripts import SCRIPTS
from cowfs.cli.context import Context


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=tuple(SCRIPTS), help="the shell that is to load it")


def run(context: Context, options: Namespace) -> None:
    console, script = context.console, SCRIPTS[options.shell]
    if console.as_json:
        console.json({"shell": options.shell, "script": script})
        return
    console.out.file.write(script)
    if console.out.is_terminal:
        console.hint("`cowfs completion --help` shows how to load this")
