"""The commands and processes of a `View`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

from cowfs.api.handle import Handle, as_bytes
from cowfs.results import Executed, Output, TerminalSize
from cowfs.service.locations import StrPath
from cowfs.service.session import Session

if TYPE_CHECKING:
    from cowfs.api.commands import Grants
    from cowfs.api.process import Process
    from cowfs.service.running.runner import Job, Runner

MOST_OUTPUT = 16 << 20


class CommandTools(Handle):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._processes: set[Process] = set()

    def exec(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath = ".",
        env: Mapping[str, str | None] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
        idle_timeout: float | None = None,
        cancel: threading.Event | None = None,
        max_output: int | None = MOST_OUTPUT,
        on_stdout: Callable[[bytes], object] | None = None,
        on_stderr: Callable[[bytes], object] | None = None,
        on_line: Callable[[Output], object] | None = None,
        **grants: "Unpack[Grants]",
    ) -> Executed:
        """Run a command that sees the view at the project's own path, after a checkpoint.

        `env` adds variables, or with None removes them. A timeout, `cancel` or an exception ends
        every process of the command. A stream that is given to a function is not kept as well;
        `on_line` gets those that have no function of their own.
        """
        from cowfs.api import commands
        from cowfs.sandbox.attachment import Attachment

        commands.check_output_limit(max_output)
        job = self._job(argv, cwd, env or {}, grants, (timeout, idle_timeout, cancel))
        sinks = commands.sinks(on_stdout, on_stderr, on_line)
        attachment = Attachment(as_bytes(stdin), (sinks.stdout, sinks.stderr), max_output)
        executed = self.runner.run(job, attachment)
        sinks.finish()
        return executed

    def spawn(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath = ".",
        env: Mapping[str, str | None] | None = None,
        pty: TerminalSize | bool = False,
        takes_input: bool = True,
        timeout: float | None = None,
        idle_timeout: float | None = None,
        max_output: int | None = MOST_OUTPUT,
        on_stdout: Callable[[bytes], object] | None = None,
        on_stderr: Callable[[bytes], object] | None = None,
        on_line: Callable[[Output], object] | None = None,
        **grants: "Unpack[Grants]",
    ) -> "Process":
        """Start a command as `exec` does, and return while it runs. It ends with this handle.

        With `pty` it has a terminal. Output that goes to no function waits for `Process.read`;
        beyond `max_output` bytes, the oldest is dropped.
        """
        from cowfs.api import commands
        from cowfs.api.process import Process

        commands.check_output_limit(max_output)
        size = TerminalSize() if pty is True else pty or None
        env = {**({"TERM": "xterm-256color"} if size else {}), **(env or {})}
        job = self._job(argv, cwd, env, grants, (timeout, idle_timeout, threading.Event()))
        sinks = commands.sinks(on_stdout, on_stderr, on_line)
        return Process(
            self.runner, job, size, sinks, max_output, self._processes, takes_input=takes_input
        )

    @cached_property
    def runner(self) -> "Runner":
        from cowfs.service.running.runner import Runner

        return Runner(self._session)

    def _job(
        self,
        argv: Sequence[StrPath],
        cwd: StrPath,
        env: Mapping[str, str | None],
        grants: Mapping[str, object],
        ends: tuple[float | None, float | None, threading.Event | None],
    ) -> "Job":
        from cowfs.api import commands
        from cowfs.service.running.runner import Job

        return Job(
            argv=commands.words(argv),
            directory=self._relative(cwd),
            environment=commands.variables(env),
            confinement=commands.confinement(grants),
            deadlines=commands.deadlines(*ends),
        )

    def _end_processes(self) -> None:
        running = list(self._processes)
        for process in running:
            process.end()
        for process in running:
            process.close()

    def _end_commands(self) -> None:
        self._end_processes()
        if "runner" in vars(self):
            self.runner.close()
