"""The tools for commands and processes."""

from typing import Annotated

from msgspec import Meta

from cowfs import host
from cowfs.api.mcp import bounds, changes
from cowfs.api.mcp.tool import Bench, Tool
from cowfs.api.twins import AsyncProcess
from cowfs.errors import UsageError
from cowfs.results import Executed

_UNREAD = 1 << 20
_PAUSE_SECONDS = 0.05
_MOST_PIECES = 100

Seconds = Annotated[float, Meta(gt=0, le=86400)]


class Exec(Tool, frozen=True):
    """Run a shell command in the project, and wait for it. Whatever it leaves running is ended, so
    use `spawn` for a server. `timeout` is in seconds."""

    effect = "runs"
    command: str
    cwd: str = "."
    stdin: str = ""
    timeout: Seconds | None = None

    async def run(self, bench: Bench) -> str:
        output = bounds.Ends(bench.most)
        executed = await bench.view.exec(
            _in_a_shell(self.command),
            cwd=self.cwd,
            stdin=self.stdin.encode(),
            timeout=self.timeout or bench.timeout,
            max_output=None,
            on_stdout=output.write,
            on_stderr=output.write,
            **bench.grants,
        )
        return f"{output.text()}\n{_ending(executed, bench)}"


class Spawn(Tool, frozen=True):
    """Start a shell command that goes on running, with `pty` in a terminal. The result is its
    number, for the `process_` tools."""

    effect = "runs"
    command: str
    cwd: str = "."
    pty: bool = False

    async def run(self, bench: Bench) -> str:
        argv = _in_a_shell(self.command)
        bench.processes.append(
            await bench.view.spawn(
                argv, cwd=self.cwd, pty=self.pty, max_output=_UNREAD, **bench.grants
            )
        )
        return f"process {len(bench.processes)}"


class _OfAProcess(Tool, frozen=True):
    process: int

    def of(self, bench: Bench) -> AsyncProcess:
        if not 0 < self.process <= len(bench.processes):
            raise UsageError(f"there is no process {self.process}", hint="`spawn` starts one")
        return bench.processes[self.process - 1]


class ProcessRead(_OfAProcess, frozen=True):
    """Get a process's new output, waiting up to `wait` seconds for some."""

    effect = "reads"
    wait: Seconds = 5

    async def run(self, bench: Bench) -> str:
        process, output, patience = self.of(bench), bounds.Ends(bench.most), self.wait
        for _ in range(_MOST_PIECES):
            if (piece := await process.read(timeout=patience)) is None:
                break
            output.write(piece.data)
            while len(output) < _UNREAD and (piece := process.sync.read(timeout=0)):
                output.write(piece.data)
            patience = _PAUSE_SECONDS
        if (executed := await process.wait(0)) is None:
            return f"{output.text()}\n[still running]"
        while piece := process.sync.read(timeout=0):
            output.write(piece.data)
        return f"{output.text()}\n{_ending(executed, bench)}"


class ProcessWrite(_OfAProcess, frozen=True):
    """Send input to a process; end a line with a newline. `close` then ends its input."""

    effect = "runs"
    input: str = ""
    close: bool = False

    async def run(self, bench: Bench) -> str:
        await self.of(bench).write(self.input.encode())
        if self.close:
            await self.of(bench).close_stdin()
        return "done"


class ProcessResize(_OfAProcess, frozen=True):
    """Change the size of a process's terminal."""

    rows: int
    columns: int

    async def run(self, bench: Bench) -> str:
        await self.of(bench).resize(self.rows, self.columns)
        return "done"


class ProcessSignal(_OfAProcess, frozen=True):
    """Send a signal such as SIGINT to a process."""

    signal: str

    async def run(self, bench: Bench) -> str:
        await self.of(bench).signal(self.signal)
        return "done"


class ProcessEnd(_OfAProcess, frozen=True):
    """End a process and all that it started, and get its last output."""

    async def run(self, bench: Bench) -> str:
        await self.of(bench).close()
        return await ProcessRead(process=self.process).run(bench)


TOOLS: tuple[type[Tool], ...] = (
    Exec,
    Spawn,
    ProcessRead,
    ProcessWrite,
    ProcessResize,
    ProcessSignal,
    ProcessEnd,
)


def _in_a_shell(command: str) -> list[str]:
    if host.SYSTEM == "windows":
        return ["powershell", "-NoProfile", "-Command", command]
    # Models write for bash, which a container may lack.
    choice = 'command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1"'
    return ["sh", "-c", choice, "sh", command]


def _ending(executed: Executed, bench: Bench) -> str:
    cause = "timed out; " if executed.timed_out else "ended; " if executed.cancelled else ""
    notes = [
        f"[{cause}exit code {executed.exit_code}; checkpoint {executed.checkpoint} is before it]",
        *([executed.failure] if executed.failure else []),
        *(["[some older output was dropped]"] if executed.truncated else []),
        *(f"denied: {each.kind} {each.target}: {each.reason}" for each in executed.denials),
    ]
    room = bench.most // 16
    return f"{bounds.first(notes, 4 * room)}\n{changes.listed(executed.changes, room)}".rstrip()
