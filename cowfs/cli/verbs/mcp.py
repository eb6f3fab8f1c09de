"""`cowfs mcp`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, cast

import cowfs
from cowfs.cli.context import Context
from cowfs.cli.running import flags
from cowfs.cli.serving import unattended
from cowfs.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from cowfs.api.commands import Grants

_LEAST_OUTPUT = 1 << 10


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--mode", help="create or resume the view, in this mode")
    add("--allow-commit", action="store_true", help="let the model commit")
    add("--timeout", type=float, default=120, metavar="S", help="for a command; default: 120")
    add("--max-output", default="32K", metavar="SIZE", help="of one result; default: 32K")
    flags.configure_confinement(parser)


def run(context: Context, options: Namespace) -> None:
    from cowfs.api import commands
    from cowfs.api.mcp.tool import Bench
    from cowfs.api.twins import AsyncView

    commands.deadlines(options.timeout, None, None)
    if (most := flags.output_limit(options) or 0) < _LEAST_OUTPUT:
        raise UsageError("--max-output must be at least 1K")
    try:
        from cowfs.api.mcp.server import serve
    except ImportError as error:
        raise UnavailableError(
            f"`cowfs mcp` needs version 2 of the MCP SDK: {error}",
            hint="install `mcp>=2` beside cowfs, or cowfs with its `mcp` extra",
        ) from None
    with unattended(context):
        if options.mode is not None:
            name, state_dir = context.view_name, context.state_dir
            context.adopt(cowfs.mount(name=name, mode=options.mode, state_dir=state_dir))
        view = context.view()
        grants = flags.grants(context, options, (str(view.path), str(view.project)))
        bench = Bench(
            view=AsyncView(view), most=most, timeout=options.timeout, grants=cast("Grants", grants)
        )
        serve(bench, may_commit=options.allow_commit)
