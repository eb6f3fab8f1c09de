"""`cowfs check`."""

from argparse import ArgumentParser, Namespace

from cowfs.cli.console import count
from cowfs.cli.context import Context
from cowfs.errors import DamagedStoreError


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> int:
    console = context.console
    problems = context.view().check()
    if not problems:
        if console.as_json:
            console.json({"ok": True, "problems": []})
        else:
            console.out.line("the store is sound")
        return 0
    if not console.as_json:
        for problem in problems:
            console.out.line(f"{problem.file}: {problem.message}")
    error = DamagedStoreError(
        f"the store has {count(len(problems), 'problem')}",
        hint="`cowfs abort PATH...` and `cowfs commit PATH...` settle the paths that are sound",
        paths=dict.fromkeys(problem.path for problem in problems if problem.path),
    )
    return console.fail(error, ok=False, problems=problems)
