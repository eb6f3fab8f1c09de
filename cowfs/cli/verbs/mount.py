"""`cowfs mount`."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import closing

from msgspec import convert, structs

from cowfs.cli import wishes
from cowfs.cli.console import Console
from cowfs.cli.context import Context
from cowfs.errors import UsageError
from cowfs.service import mounting
from cowfs.service.messages import Describe, Status
from cowfs.service.registry import Registry


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("project", nargs="?", default=".", metavar="PROJECT", help="default: the current directory")
    add("mountpoint", nargs="?", metavar="MOUNTPOINT", help="default: a path of the view's own")
    add("--name", help="the view's name; default: default")
    add("--in-place", action="store_true", help="mount over the project's own path")
    add("--foreground", action="store_true", help="serve from this process until unmounted")
    wishes.configure(parser)


def run(context: Context, options: Namespace) -> None:
    if len({options.name, context.view_name} - {None}) > 1:
        raise UsageError("--name and --view name different views")
    order = mounting.Order(
        project=context.resolve(options.project),
        mountpoint=None if options.mountpoint is None else context.resolve(options.mountpoint),
        name=mounting.view_name(context.view_name if options.name is None else options.name),
        in_place=options.in_place,
        **structs.asdict(wishes.read(options, context)),
    )
    console = context.console

    def ready(status: Status, warnings: list[str]) -> None:
        _announce(console, status.mountpoint, warnings)
        if console.as_json:
            console.json({**structs.asdict(status), "warnings": warnings})
        console.out.file.flush()

    registry = Registry(context.state_dir)
    if options.foreground:
        mounting.serve(registry, order, ready)
        return
    with closing(mounting.mount(registry, order)) as session:
        if console.as_json:
            ready(convert(session.call(Describe()), Status), session.warnings)
        else:
            _announce(console, session.record.mountpoint, session.warnings)


def _announce(console: Console, mountpoint: str, warnings: list[str]) -> None:
    for warning in warnings:
        console.warn(warning)
    if not console.as_json:
        _print_path(console, mountpoint)
    if console.out.is_terminal:
        console.hint("work there, then `cowfs diff`, and `cowfs commit` or `cowfs abort`")


def _print_path(console: Console, path: str) -> None:
    if console.out.is_terminal:
        console.out.line(path)
    else:
        # Exact, for `cd "$(cowfs mount)"`.
        console.out.file.buffer.write(os.fsencode(path) + b"\n")
