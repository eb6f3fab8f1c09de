"""The file tools of a `View`."""

import io
import os
import threading

from msgspec import convert

from cowfs.api.handle import Handle, as_bytes
from cowfs.errors import UsageError
from cowfs.results import (
    Change,
    Content,
    Edited,
    FileInfo,
    FileType,
    Found,
    Location,
    Searched,
    Written,
)
from cowfs.service import messages
from cowfs.service.locations import StrPath
from cowfs.service.system import processes

MOST_RESULTS = 1000
SEARCH_SECONDS = 60.0


class FileTools(Handle):
    def locate(self, path: StrPath) -> Location:
        """Map a path, which need not exist, to the project and to the mount."""
        record, relative = self._session.record, self._relative(path)
        roots = (record.project, record.mountpoint)
        return Location(relative, *(os.path.normpath(os.path.join(r, relative)) for r in roots))

    def stat(self, path: StrPath, *, follow: bool = True) -> FileInfo:
        """Describe a path, with its version. The result's path has its symlinks resolved."""
        return convert(self._session.call(messages.Stat(self._relative(path), follow)), FileInfo)

    def ls(self, path: StrPath = ".") -> list[FileInfo]:
        """A directory's entries, by name."""
        return convert(self._session.call(messages.List(self._relative(path))), list[FileInfo])

    def read(self, path: StrPath, *, offset: int = 0, length: int | None = None) -> bytes:
        return self._read(path, offset, length, versioned=False)[0]

    def load(self, path: StrPath, *, offset: int = 0, length: int | None = None) -> Content:
        """Read a file, and in the same step its version, for `write` and `edit`."""
        data, described = self._read(path, offset, length, versioned=True)
        info = convert(described, FileInfo)
        return Content(data, info.size, str(info.version))

    def write(
        self, path: StrPath, data: bytes, *, version: str | None = None, exclusive: bool = False
    ) -> Written:
        """Create or replace a file in one step, making its parent directories.

        With `version` it raises StaleError unless the file has that. If `exclusive` it must be new.
        """
        if exclusive and version is not None:
            raise UsageError("a file cannot both be new and have a version")
        request = messages.Write(self._relative(path), processes.umask(), version, exclusive)
        written = convert(self._session.call(request, as_bytes(data)), Written)
        self._session.announce([Change(written.path, "modified", "file")])
        return written

    def edit(
        self,
        path: StrPath,
        old: bytes,
        new: bytes,
        *,
        version: str | None = None,
        everywhere: bool = False,
    ) -> Edited:
        """Replace the one occurrence of `old`, or with `everywhere` all. Nobody who writes through
        the view can come between the comparison and the write. `version` is as for `write`."""
        old, new = as_bytes(old), as_bytes(new)
        request = messages.Edit(
            self._relative(path), processes.umask(), len(old), version, everywhere
        )
        edited = convert(self._session.call(request, old + new), Edited)
        self._session.announce([Change(edited.path, "modified", "file")])
        return edited

    def mkdir(self, path: StrPath) -> None:
        """Make a directory and its parents, unless it exists."""
        self._arrange(messages.MakeDirectory(self._relative(path), processes.umask()))

    def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        """Remove a file, a symlink or an empty directory; if `recursive`, any directory."""
        self._arrange(messages.Remove(self._relative(path), recursive=recursive))

    def rename(self, path: StrPath, to: StrPath, *, overwrite: bool = False) -> None:
        """Move a path, making the parents of `to`, which must be free unless `overwrite`."""
        ends = self._relative(path), self._relative(to)
        self._arrange(messages.Rename(ends[0], processes.umask(), ends[1], overwrite))

    def find(
        self,
        pattern: str | None = None,
        path: StrPath = ".",
        *,
        type: FileType | None = None,
        ignored: bool = False,
        limit: int | None = MOST_RESULTS,
        cancel: threading.Event | None = None,
    ) -> Found:
        """What lies below `path` and matches a glob. With `ignored`, also what git ignores."""
        from cowfs.api import searching

        request = messages.Scan(self._relative(path), searching.globs(pattern), type, ignored)
        return searching.find(self._session, request, limit, cancel)

    def grep(
        self,
        pattern: str,
        path: StrPath = ".",
        *,
        glob: str | None = None,
        literal: bool = False,
        ignore_case: bool = False,
        context: int = 0,
        ignored: bool = False,
        limit: int | None = MOST_RESULTS,
        timeout: float | None = SEARCH_SECONDS,
        cancel: threading.Event | None = None,
    ) -> Searched:
        """The lines that match a regular expression, in the text files that `find` gives."""
        from cowfs.api import searching

        request = messages.Scan(self._relative(path), searching.globs(glob), "file", ignored, True)
        query = searching.Query(pattern, literal, ignore_case, context, timeout)
        return searching.grep(self._session, request, query, limit, cancel)

    def _read(
        self, path: StrPath, offset: int, length: int | None, *, versioned: bool
    ) -> tuple[bytes, object]:
        if offset < 0 or (length is not None and length < 0):
            raise UsageError("an offset or a length cannot be negative")
        out, request = io.BytesIO(), messages.Read(self._relative(path), offset, length, versioned)
        described = self._session.call(request, sink=out.write)
        return out.getvalue(), described

    def _arrange(self, request: messages.AnyTool) -> None:
        self._session.announce(convert(self._session.call(request), list[Change]))
