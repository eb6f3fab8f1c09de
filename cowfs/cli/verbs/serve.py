"""`cowfs serve`."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from cowfs.cli.context import Context
from cowfs.cli.serving import unattended


def configure(parser: ArgumentParser) -> None:
    pass


def run(context: Context, options: Namespace) -> None:
    from cowfs.api.rpc.server import Server

    with (
        unattended(context),
        suppress(BrokenPipeError),
        open(os.dup(0), "rb") as source,
        open(os.dup(1), "wb") as target,
    ):
        # No program that a verb starts can then take a request, or write among the replies.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        Server(source, target, context.view, context.state_dir).run()
