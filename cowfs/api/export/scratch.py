"""A scratch git directory that borrows a repository's objects, and none of its settings."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from msgspec import Struct

from cowfs.api.export.repository import Repository
from cowfs.errors import Error, UnavailableError

_IDENTITY_SETTINGS = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_")
_IDENTITY_SECONDS = 20


class Blob(Struct, frozen=True):
    """An entry of a git tree."""

    mode: bytes
    id: str


class Scratch:
    def __init__(self, directory: Path, repository: Repository) -> None:
        if shutil.which("git") is None:
            raise UnavailableError("git is not installed", hint="`--patch FILE` needs no git")
        self.directory = directory
        self._repository = repository
        self._env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(directory),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (directory / "refs").mkdir()
        (directory / "HEAD").write_text("ref: refs/heads/export\n")
        (directory / "config").write_text(
            "[core]\nrepositoryformatversion = 1\nbare = true\nbigFileThreshold = 16m\n"
            f"commitGraph = false\n[extensions]\nobjectformat = {repository.hash_name}\n"
            # Writing a loose object would renew the mtime of the project's copy.
            "[fastimport]\nunpackLimit = 0\n"
        )
        # A link spares us git's quoting of odd names.
        (directory / "borrowed").symlink_to(repository.common / "objects")
        for objects in ("objects", "checked"):
            (directory / objects / "pack").mkdir(parents=True)
            (directory / objects / "info").mkdir()
            (directory / objects / "info/alternates").write_text("../borrowed\n")
        if (repository.common / "shallow").is_file():
            shutil.copyfile(repository.common / "shallow", directory / "shallow")

    def git(
        self,
        *arguments: str,
        feed: Iterable[bytes] = (),
        out: BinaryIO | None = None,
        objects: str = "objects",
    ) -> bytes:
        """Its output, unless that goes to `out`."""
        env = {**self._env, "GIT_OBJECT_DIRECTORY": str(self.directory / objects)}
        with (
            TemporaryFile(dir=self.directory) as output,
            TemporaryFile(dir=self.directory) as errors,
        ):
            with (
                suppress(BrokenPipeError),  # Its status and message say why.
                subprocess.Popen(
                    ["git", *arguments],
                    cwd=self.directory,
                    env=env,
                    stdin=subprocess.PIPE,
                    stdout=out or output,
                    stderr=errors,
                ) as process,
            ):
                assert process.stdin is not None
                process.stdin.writelines(feed)
            if process.wait():
                errors.seek(0)
                said = "; ".join(os.fsdecode(errors.read(2000)).splitlines())
                raise Error(f"git {arguments[0]} failed: {said}")
            output.seek(0)
            return output.read()

    def files(self, commit: str | None) -> dict[bytes, Blob]:
        listing = self.git("ls-tree", "-rz", commit) if commit else b""
        rows = (row.partition(b"\t") for row in listing.split(b"\0")[:-1])
        return {path: Blob(about[:6], about.split()[2].decode()) for about, _, path in rows}

    def existing(self, ids: Iterable[str]) -> list[str]:
        rows = self.git("cat-file", "--batch-check", feed=(f"{each}\n".encode() for each in ids))
        return [row.split()[0] for row in rows.decode().splitlines() if "missing" not in row]

    def pack(self, tip: str, known: list[str]) -> Path | None:
        """All that `tip` needs beyond `known`, having passed the checks of `git fsck`."""
        revisions = [f"{tip}\n".encode(), *(f"^{each}\n".encode() for each in known)]
        with TemporaryFile(dir=self.directory) as stream:
            self.git("pack-objects", "--revs", "--stdout", "-q", feed=revisions, out=stream)
            stream.seek(8)
            if not int.from_bytes(stream.read(4)):
                return None
            stream.seek(0)
            content = iter(lambda: stream.read(1 << 20), b"")
            self.git("index-pack", "--stdin", "--strict", feed=content, objects="checked")
        return next((self.directory / "checked/pack").glob("*.pack"))

    def identity(self, role: str) -> bytes | None:
        """Git's line for `AUTHOR` or `COMMITTER`. `git var` reads settings, and runs none."""
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(_IDENTITY_SETTINGS)
        }
        with suppress(subprocess.SubprocessError):
            return subprocess.run(
                ["git", "--no-pager", "var", f"GIT_{role}_IDENT"],
                cwd=self.directory,
                env={**env, "GIT_DIR": str(self._repository.own)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_IDENTITY_SECONDS,
                check=True,
            ).stdout.strip()
        return None
