"""The project's git repository, read and added to as plain files, so that nothing in it runs."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from cowfs.api.export.files import replacing
from cowfs.errors import BusyError, UnavailableError, UsageError
from cowfs.review.gitfiles import read_head, tracked_paths
from cowfs.review.gitrefs import Namespace, is_object_id, parse_packed, target
from cowfs.service import attendance

_SHA256 = re.compile(rb"^\s*objectformat\s*=\s*sha256", re.IGNORECASE | re.MULTILINE)
_INSTEAD = "`cowfs export --patch FILE` needs no repository"


@dataclass(frozen=True)
class Repository:
    own: Path
    """The git directory of the project's worktree."""
    common: Path
    prefix: bytes
    """From the top of the worktree to the project, with a final slash unless empty."""

    @property
    def hash_name(self) -> str:
        return "sha256" if _SHA256.search(_read(self.common / "config") or b"") else "sha1"

    def head(self) -> str | None:
        def read(name: bytes) -> bytes | None:
            return _read((self.own if name == b"HEAD" else self.common) / os.fsdecode(name))

        value = (read_head(read) or b"").rpartition(b" ")[2]
        return value.decode() if is_object_id(value) else None

    def tracked(self) -> set[bytes]:
        """The project's paths in the index."""
        paths = tracked_paths(lambda name: _read(self.own / os.fsdecode(name)))
        return {path.removeprefix(self.prefix) for path in paths if path.startswith(self.prefix)}

    def require_free(self, branch: str) -> None:
        ref = b"refs/heads/" + os.fsencode(branch)
        path = self.common / os.fsdecode(ref)
        packed = parse_packed(_read(self.common / "packed-refs"))
        # To make an unborn branch that is checked out would be to move that HEAD.
        heads = [self.common / "HEAD", *self.common.glob("worktrees/*/HEAD")]
        if (
            ref in packed
            or not Namespace(packed).admits(ref)
            or os.path.lexists(path)
            or any(map(os.path.isfile, path.parents))
            or any(target(_read(head)) == ref for head in heads)
        ):
            raise UsageError(
                f"a branch {branch} exists, or one in its way", hint="choose another name"
            )

    def add_pack(self, pack: Path) -> None:
        """Git takes a pack to be there once its index is."""
        directory = self.common / "objects/pack"
        directory.mkdir(exist_ok=True)
        for source in (pack, pack.with_suffix(".idx")):
            if not (directory / source.name).exists():
                with (
                    source.open("rb") as file,
                    replacing(str(directory / source.name), mode=0o444) as copy,
                ):
                    shutil.copyfileobj(file, copy)

    def add_branch(self, branch: str, commit: str) -> None:
        path = self.common / "refs/heads" / branch
        self.require_free(branch)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with attendance.whole("export"), replacing(str(path), draft=f"{path}.lock") as file:
                self.require_free(branch)
                file.write(f"{commit}\n".encode())
        except FileExistsError:
            raise BusyError(
                f"another git process holds {path}.lock", hint="if none runs, remove that file"
            ) from None


def locate(project: str) -> Repository:
    for top in (Path(project), *Path(project).parents):
        own = top / ".git"
        if pointer := _read(own):
            own = top / os.fsdecode(pointer.removeprefix(b"gitdir:").strip())
        if (own / "HEAD").is_file():
            break
    else:
        raise UsageError("the project is in no git repository", hint=_INSTEAD)
    common = own / os.fsdecode((_read(own / "commondir") or b"").strip())
    if (common / "reftable").exists():
        raise UnavailableError("a branch cannot be added to a reftable repository", hint=_INSTEAD)
    prefix = b"".join(os.fsencode(name) + b"/" for name in Path(project).relative_to(top).parts)
    return Repository(own.resolve(), common.resolve(), prefix)


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
