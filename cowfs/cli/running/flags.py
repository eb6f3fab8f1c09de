"""The flags of a command, and the job that they describe."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cowfs.cli.context import Context
from cowfs.errors import UsageError
from cowfs.service.locations import holds
from cowfs.service.sizes import parse_size

if TYPE_CHECKING:
    from cowfs.service.running.runner import Job


def configure(parser: ArgumentParser, *, has_policy: bool = True) -> None:
    add = parser.add_argument_group("the command").add_argument
    add("--timeout", type=float, metavar="S", help="end it after S seconds")
    add("--idle-timeout", type=float, metavar="S", help="end it after S seconds without output")
    add("--max-output", metavar="SIZE", help="drop what each stream prints beyond this")
    configure_confinement(parser, has_policy=has_policy)


def configure_confinement(parser: ArgumentParser, *, has_policy: bool = True) -> None:
    add = parser.add_argument_group("confinement").add_argument
    add("--isolation", help="none, bubblewrap, container or seatbelt (macOS); default: none")
    if has_policy:
        add("--policy", metavar="FILE", help="policy settings, over the view's")
    for flag, metavar, text in (
        ("--profile", "NAME", "isolate, with the grants for claude, codex, pi, npm or pip"),
        ("--allow-read", "DIR", "show this directory or file"),
        ("--allow-write", "DIR", "let it write there, beyond the reach of abort"),
        ("--allow-host", "HOST", "let it reach this host, or *.domain"),
        ("--allow-env", "NAME", "pass this variable on"),
        ("--publish", "PORT", "serve its PORT, or OUTER:INNER, on 127.0.0.1"),
    ):
        add(flag, action="append", default=[], metavar=metavar, help=text)
    add("--network", metavar="MODE", help="deny, allowlist or allow; default: deny")
    add("--image", help="run it in a container of this image")
    add("--memory", metavar="SIZE", help="a container's memory")
    add("--cpus", metavar="N", help="a container's processors")
    add("--pids", metavar="N", help="a container's processes")
    add("--unenforced", metavar="CHOICE", help="refuse or warn, if a rule cannot be enforced")
    add("--allow-bypass", action="store_true", help="with no namespace, accept a venv's way out")


def job(
    context: Context, options: Namespace, argv: Sequence[str] | None, roots: Sequence[str]
) -> "Job":
    """No `argv` means a shell. It starts where the user is, if that is below one of `roots`."""
    from cowfs.api import commands
    from cowfs.cli.hosting import shell
    from cowfs.service.running.runner import Job

    if argv is not None and not argv:
        raise UsageError("no command was given", hint="put it after `--`, as in `-- make test`")
    here = context.directory or ""
    root = next((root for root in roots if holds(root, here)), None)
    return Job(
        argv=commands.words(argv or [shell()]),
        argv_in_image=() if argv else ("sh",),
        directory="." if root is None else os.path.relpath(here, root),
        confinement=commands.confinement(grants(context, options, roots)),
        deadlines=commands.deadlines(options.timeout, options.idle_timeout, None),
        lists_changes=context.console.as_json,
    )


def grants(context: Context, options: Namespace, roots: Sequence[str]) -> dict[str, object]:
    from cowfs.api import commands

    here = context.directory or ""

    def located(path: str) -> str:
        if not path:
            raise UsageError("'' is not a path")
        path = os.path.normpath(os.path.join(here, os.path.expanduser(path)))
        inside = next((root for root in roots if holds(root, path)), None)
        return path if inside is None else os.path.relpath(path, inside)

    found = {name: getattr(options, name) for name in commands.Grants.__annotations__}
    for name in ("allow_read", "allow_write"):
        found[name] = list(map(located, found[name]))
    if options.policy is not None:
        found["policy"] = context.resolve(options.policy)
    return found


def output_limit(options: Namespace) -> int | None:
    if options.max_output is None:
        return None
    if (size := parse_size(options.max_output)) is None:
        raise UsageError(
            f"--max-output takes a size, not {options.max_output!r}", hint="give one such as 10M"
        )
    return size
