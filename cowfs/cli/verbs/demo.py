"""`cowfs demo`: real commands on a real view, in a scratch directory that it removes."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cowfs
from cowfs import host
from cowfs.cli.console import Console
from cowfs.cli.context import Context

_FILES = {
    "README.md": "# Greeter\n",
    "notes.txt": "The only copy of these notes.\n",
    "src/greet.py": 'def greet(name):\n    return f"Hello, {name}"\n',
}
_FOR_CMD = {
    "echo 'def greet(name): pass' > src/greet.py": r"echo def greet(name): pass> src\greet.py",
    "rm notes.txt": "del notes.txt",
    "rm -rf ./*": "rmdir /s /q src && del /q *",
    "ls -A": "for %f in (*) do @echo %f",
    "ls -A ../project": r"for %f in (..\project\*) do @echo %f",
    "cat notes.txt": "type notes.txt",
    "echo 'Says hello.' >> README.md": "echo Says hello.>> README.md",
    "cat project/README.md": r"type project\README.md",
}


def configure(parser: ArgumentParser) -> None:
    """It has only the options of every command."""


def run(context: Context, options: Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="cowfs-demo-") as scratch:
        tour = _Tour(context.console, Path(scratch))
        try:
            tour.take()
        finally:
            # Before the directory goes, or its removal would run through the mount.
            for view in cowfs.views(state_dir=tour.state):
                cowfs.open(view.project, name=view.name, state_dir=tour.state).drop(force=True)
    if context.console.as_json:
        context.console.json({"ok": True, "commands": tour.commands})
    else:
        context.console.out.line()
        context.console.out.line('Now on a project of your own: cd "$(cowfs mount)"', "bold")


def _invocation(command: str) -> list[str] | str:
    if command.startswith("cowfs "):
        return [sys.executable, "-P", "-m", *command.split()]
    if host.SYSTEM == "windows":
        return f'"{os.environ["COMSPEC"]}" /d /s /c "{command}"'
    return ["sh", "-c", command]


class _Tour:
    def __init__(self, console: Console, scratch: Path) -> None:
        self._console = console
        self._scratch = scratch
        self.state = scratch / "state"
        self.commands: list[str] = []

    def take(self) -> None:
        project, view = self._scratch / "project", self._scratch / "view"
        for name, text in _FILES.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text, newline="")

        self._say("Mount a view of a small project.")
        self._run(self._scratch, "cowfs mount project view")
        with cowfs.open(project, name="default", state_dir=self.state) as handle:
            status = handle.status()
        is_copy = status.mode == "copy"
        if is_copy:
            self._say(f"The view is a private copy, since {status.fallback_reason}.")
        self._say("Work in the view with any tool. Here the work goes wrong.")
        self._run(view, "echo 'def greet(name): pass' > src/greet.py", "rm notes.txt", "cowfs diff")
        self._say("And then it goes very wrong.")
        self._run(view, "rm -rf ./*", "ls -A" if is_copy else "ls -A ../project")
        self._expect(project, _FILES if is_copy else {})
        self._say("Abort brings everything back.")
        self._run(view, "cowfs abort", "cat notes.txt")
        self._expect(view if is_copy else project, _FILES)
        how = "publishes it" if is_copy else "copies nothing"
        self._say(f"Good work is kept with a commit, which {how}.")
        self._run(view, "echo 'Says hello.' >> README.md", "cowfs diff --stat", "cowfs commit")
        self._say("Drop the view. The project has the work.")
        self._run(self._scratch, "cowfs -C project drop", "cat project/README.md")
        self._expect(project, _FILES | {"README.md": "# Greeter\nSays hello.\n"})

    def _say(self, text: str) -> None:
        if not self._console.as_json:
            if self.commands:
                self._console.out.line()
            self._console.out.line(f"# {text}", "cyan")

    def _run(self, directory: Path, *commands: str) -> None:
        quiet = self._console.as_json
        # The user's settings could point the commands at a real view.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("COWFS_")}
        if host.SYSTEM == "windows":
            commands = tuple(_FOR_CMD.get(command, command) for command in commands)
        for command in commands:
            self.commands.append(command)
            if not quiet:
                self._console.out.line(f"$ {command}", "bold")
                self._console.out.file.flush()
            done = subprocess.run(
                _invocation(command),
                cwd=directory,
                env={
                    **environment,
                    "COWFS_STATE_DIR": str(self.state),
                    "XDG_CONFIG_HOME": str(self.state),
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if quiet else None,
                stderr=subprocess.PIPE,
            )
            if done.returncode:
                reason = os.fsdecode(done.stderr).strip().replace("\n", "; ")
                unavailable = done.returncode == cowfs.UnavailableError.exit_code
                kind = cowfs.UnavailableError if unavailable else cowfs.Error
                raise kind(f"`{command}` failed: {reason}", hint="`cowfs doctor` may tell why")

    def _expect(self, project: Path, files: dict[str, str]) -> None:
        paths = (path for path in project.rglob("*") if path.is_file())
        if {path.relative_to(project).as_posix(): path.read_text() for path in paths} != files:
            raise cowfs.Error("the scratch project is not as it should be after that step")
