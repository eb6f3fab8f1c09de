"""Running a job in the foreground, and telling what became of it."""

import os
import signal
from argparse import Namespace

from msgspec import Struct, structs

from cowfs.api.running import MOST_OUTPUT
from cowfs.api.view import View
from cowfs.cli.console import Console, count
from cowfs.cli.hosting import Foreground
from cowfs.cli.running.flags import output_limit
from cowfs.results import Denial, Executed
from cowfs.service.running.runner import Job

_VERBS = {"read": "read", "write": "write", "network": "reach"}
_MOST_SHOWN = 20


class Outcome(Struct, frozen=True):
    result: Executed
    is_interrupted: bool
    exit_code: int

    def fields(self) -> dict[str, object]:
        """For JSON, where output is text as paths are."""
        result = self.result
        texts = {"stdout": os.fsdecode(result.stdout), "stderr": os.fsdecode(result.stderr)}
        return structs.asdict(result) | texts


def attend(console: Console, options: Namespace, view: View, job: Job) -> Outcome:
    limit = output_limit(options)
    if limit is None and console.as_json:
        limit = MOST_OUTPUT
    attachment = Foreground(keeps_output=console.as_json, limit=limit)

    def warn(text: str) -> None:
        console.warn(text)
        console.err.file.flush()

    result = view.runner.run(job, attachment, warn)
    if not console.as_json:
        _report(console, options, result)
    asked = attachment.interrupted_by
    is_interrupted = asked is not None or result.signal == signal.SIGINT
    return Outcome(result, is_interrupted, result.exit_code)


def _report(console: Console, options: Namespace, result: Executed) -> None:
    if result.failure:
        console.err.labelled("error:", "red", result.failure)
    if result.timed_out:
        is_wall = options.timeout is not None and result.duration >= options.timeout
        when = f"{options.timeout:g} s" if is_wall else f"{options.idle_timeout:g} s of silence"
        console.err.labelled("timed out:", "yellow", f"the command was ended after {when}")
    if result.truncated:
        console.warn(f"output beyond {options.max_output} was dropped")
    _denials(console, result.denials)


def _denials(console: Console, denials: list[Denial]) -> None:
    acts = [denial for denial in denials if denial.kind != "env"]
    for denial in acts[:_MOST_SHOWN]:
        text = f"{_VERBS[denial.kind]} {denial.target}: {denial.reason}"
        console.err.labelled("denied:", "yellow", text)
        if denial.remedy:
            console.err.line(f"        to allow it: {denial.remedy}", "dim")
    if len(acts) > _MOST_SHOWN:
        console.err.line(f"        and {count(len(acts) - _MOST_SHOWN, 'other')}; --json lists all")
    if names := [denial.target for denial in denials if denial.kind == "env"]:
        console.err.labelled(
            "withheld:", "dim", f"{', '.join(names)} (--allow-env NAME passes one)"
        )
