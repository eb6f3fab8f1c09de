"""Run the `cowfs` command as a user would."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from tests.support import forking

Argument = str | os.PathLike[str]


def start_on(terminal: int, argv, cwd: Path, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    return subprocess.Popen(["setsid", "--ctty", *argv], cwd=cwd, env=env, **streams)


@dataclass(frozen=True)
class Cli:
    """`cowfs("diff", "--stat")` runs the command and insists on its exit status."""

    cwd: Path
    env: Mapping[str, str]
    options: tuple[Argument, ...] = ()
    wrapper: tuple[Argument, ...] = ()
    forks: ClassVar[bool] = True
    """Off, every command starts an interpreter of its own."""

    def __call__(
        self,
        *arguments: Argument,
        code: int | None = 0,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """`code=None` accepts any exit status. `env` adds to the environment."""
        __tracebackhide__ = True
        cwd, env, done = cwd or self.cwd, {**self.env, **(env or {})}, None
        if self._may_fork:
            done = forking.run([*self.options, *arguments], cwd, env, timeout=120)
        done = done or subprocess.run(
            self.argv(*arguments),
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=120,
        )
        command = " ".join(map(str, arguments))
        report = f"`cowfs {command}` exited with {done.returncode}\n{done.stdout}{done.stderr}"
        assert code in (None, done.returncode), report
        assert "Traceback (most recent call last)" not in done.stderr, report
        return done

    def json(self, *arguments: Argument, code: int = 0, cwd: Path | None = None) -> Any:
        """Run with --json, and return the object printed."""
        __tracebackhide__ = True
        return json.loads(self("--json", *arguments, code=code, cwd=cwd).stdout)

    def start(self, *arguments: Argument) -> "forking.Fork | subprocess.Popen[bytes]":
        """In the background, with this process's standard streams."""
        words = [*self.options, *arguments]
        fork = self._may_fork and forking.start(words, self.cwd, self.env, [0, 1, 2])
        return fork or subprocess.Popen(self.argv(*arguments), cwd=self.cwd, env=self.env)

    def start_on(self, terminal: int, *arguments: Argument, env: Mapping[str, str]):
        """In the background, with that as its controlling terminal, so that Ctrl-C is a signal."""
        words, streams = [*self.options, *arguments], [terminal] * 3
        fork = self._may_fork and forking.start(words, self.cwd, env, streams, session=True)
        return fork or start_on(terminal, self.argv(*arguments), self.cwd, env)

    @property
    def _may_fork(self) -> bool:
        return Cli.forks and not self.wrapper

    def argv(self, *arguments: Argument) -> list[Argument]:
        return [*self.wrapper, sys.executable, "-m", "cowfs", *self.options, *arguments]

    def with_options(self, *options: Argument) -> "Cli":
        return replace(self, options=(*self.options, *options))
