"""Running git on the shadow repository, with nothing of the user's settings or variables."""

import contextlib
import os
import shutil
import subprocess

from cowfs.errors import Error, UnavailableError

_INHERITED = ("PATH", "SYSTEMROOT")


def locate() -> str:
    found = shutil.which("git")
    if found is None:
        raise UnavailableError(
            "a git view keeps its checkpoints with git, which is not on PATH",
            hint="install git; for a new view, `--mode copy` needs none",
        )
    return os.path.abspath(found)


class Git:
    def __init__(self, directory: str) -> None:
        self._program = locate()
        self._directory = directory
        self._env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "GIT_DIR": directory,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        self._reader: subprocess.Popen[bytes] | None = None

    def run(self, *arguments: str, feed: bytes = b"") -> bytes:
        with self._start(arguments, subprocess.PIPE) as process:
            output, errors = process.communicate(feed)
        if process.returncode:
            said = "; ".join(os.fsdecode(errors[:2000]).splitlines())
            raise Error(f"git failed in {self._directory}: {said or process.returncode}")
        return output

    def read(self, identity: bytes) -> bytes | None:
        """An object's content, unchecked. None if git cannot find or unpack it."""
        reader = self._reader = self._reader or self._start(
            ("cat-file", "--batch"), subprocess.DEVNULL
        )
        assert reader.stdin is not None
        assert reader.stdout is not None
        content = b""
        try:
            with contextlib.suppress(BrokenPipeError):
                reader.stdin.write(identity.hex().encode() + b"\n")
                reader.stdin.flush()
                size = b"".join(reader.stdout.readline().split()[2:])
                content = reader.stdout.read(int(size) + 1) if size.isdigit() else b""
        finally:
            if not content:
                self.close()  # It may have ended, or be in the middle of an answer.
        return content[:-1] if content else None

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            with contextlib.suppress(BrokenPipeError), reader:
                reader.kill()

    def _start(self, arguments: tuple[str, ...], errors: int) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [self._program, *arguments],
            cwd=self._directory,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,  # A Ctrl-C waits for the verb, and must not reach git first.
        )
