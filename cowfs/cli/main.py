"""The entry point: finds the verb, runs it, and turns every failure into a message and a status."""

import io
import os
import sys
from contextlib import closing, suppress
from importlib import import_module

from cowfs import __version__, host
from cowfs.cli.arguments import Parser, split_verb, wants_json
from cowfs.cli.attendant import Attendant
from cowfs.cli.console import Console
from cowfs.cli.context import Context
from cowfs.cli.verbs import RUNNING
from cowfs.errors import Error, PathError, UnavailableError, UsageError

# What a shell reports of a command that SIGPIPE ended.
_PIPE_CLOSED = 141
_FAILED_TO_RUN = 125


def main(arguments: list[str] | None = None, *, exiting: bool = False) -> int:
    """`exiting` says that the process ends with this call."""
    arguments = sys.argv[1:] if arguments is None else arguments
    _prepare_streams()
    console = Console(as_json=wants_json(arguments))
    attendant = Attendant(console)
    with attendant.installed(exiting=exiting):
        try:
            with attendant.listening():
                status = _report(console, attendant, arguments)
                sys.stdout.flush()
        except KeyboardInterrupt as interrupt:
            status = attendant.report(interrupt.__context__)
        except BrokenPipeError:
            status = attendant.report() if attendant.presses else _PIPE_CLOSED
        except OSError as error:
            status = _FAILED_TO_RUN if attendant.verb in RUNNING else 1
            with suppress(OSError):
                console.err.labelled("error:", "red", f"cannot write the output: {error.strerror}")
        else:
            return attendant.report() if attendant.presses else status
        _discard_output()
        return status


def _discard_output() -> None:
    """Python would try the buffered output again as it exits, and change the status to 120."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    try:
        sys.stderr.flush()
    except OSError:
        os.dup2(nowhere, sys.stderr.fileno())


def _report(console: Console, attendant: Attendant, arguments: list[str]) -> int:
    def fail(error: Error) -> int:
        status = console.fail(error)
        # The other statuses could be the command's own.
        is_own = attendant.verb in RUNNING and not isinstance(error, UnavailableError)
        return _FAILED_TO_RUN if is_own else status

    try:
        return _run(console, attendant, arguments)
    except Error as error:
        return fail(error)
    except BrokenPipeError:
        raise
    except OSError as error:
        return fail(Error(str(error)))
    except Exception as error:
        if attendant.presses:
            # An import, or a lock, may make another exception of it.
            raise KeyboardInterrupt from None
        if os.environ.get("COWFS_TRACEBACK"):
            raise
        hint = "this is a bug in cowfs; COWFS_TRACEBACK=1 shows where"
        return fail(Error(f"internal error: {error!r}", hint=hint))


def _run(console: Console, attendant: Attendant, arguments: list[str]) -> int:
    if arguments[:1] == ["__complete"]:
        from cowfs.cli.completion.answering import answer

        answer(arguments[1:])
        return 0
    name, rest = split_verb(arguments)
    attendant.verb = name or ""
    parser = Parser(name)
    verb = None if name is None else import_module(f"cowfs.cli.verbs.{name}")
    options = parser.parse(rest)
    console.as_json = options.json  # Without a `--`, it may have been a command's own flag.
    if options.version:
        if console.as_json:
            console.json({"version": __version__})
        else:
            console.out.line(f"cowfs {__version__}")
        return 0
    if verb is None:
        if not console.as_json:
            console.err.line(parser.format_help(), keep="\n")
        raise UsageError("no command was given", hint="`cowfs demo` shows cowfs at work")
    with closing(Context(console, options)) as context:
        try:
            return verb.run(context, options) or 0
        except PathError as error:
            if getattr(options, "paths", None):
                error.exit_code = UsageError.exit_code
            raise


def _prepare_streams() -> None:
    """A closed descriptor's number would go to the next file opened, and get our output."""
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif name != "stdin" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if host.SYSTEM == "windows":
        host.part("console").prepare()
