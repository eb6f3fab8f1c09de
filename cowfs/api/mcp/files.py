"""The tools for files."""

from typing import Annotated

from msgspec import Meta

from cowfs.api.mcp import bounds
from cowfs.api.mcp.tool import Bench, Tool
from cowfs.results import FileInfo, FileType

_WINDOW = 16 << 20
_LONGEST_LINE = 400

Count = Annotated[int, Meta(ge=0, le=1 << 62)]
Positive = Annotated[int, Meta(ge=1, le=1 << 62)]


class Read(Tool, frozen=True):
    """Read a text file, from the `line`th line after the byte `offset`. The result's last line is
    not part of the file: it gives the version for `edit` and `write`, and where to go on."""

    effect = "reads"
    path: str
    line: Positive = 1
    lines: Positive = 2000
    offset: Count = 0

    async def run(self, bench: Bench) -> str:
        content = await bench.view.load(self.path, offset=self.offset, length=_WINDOW)
        data, facts = content.data, f"version {content.version}, {content.size} bytes"
        if b"\0" in data[: bench.most]:
            return f"[a binary file; {facts}]"
        start = _after_lines(data, 0, self.line - 1)
        end = _after_lines(data, start, self.lines)
        if end - start > bench.most:
            limit = start + bench.most
            end = data.rfind(b"\n", start, limit) + 1 or _start_of_character(data, limit)
        if self.offset + end < content.size:
            facts += f"; it goes on at offset {self.offset + end}"
        return f"{bounds.readable(data[start:end])}\n[{facts}]"


class Write(Tool, frozen=True):
    """Create or replace a file, and make its directories. With the `version` from `read`, it
    fails if the file has changed since."""

    path: str
    content: str
    version: str | None = None

    async def run(self, bench: Bench) -> str:
        done = await bench.view.write(self.path, self.content.encode(), version=self.version)
        return f"{'created' if done.created else 'wrote'} {done.path}; version {done.version}"


class Edit(Tool, frozen=True):
    """Replace the exact text `old`, which must occur once unless `everywhere`. With the `version`
    from `read`, it fails if the file has changed since."""

    path: str
    old: str
    new: str
    version: str | None = None
    everywhere: bool = False

    async def run(self, bench: Bench) -> str:
        old, new = self.old.encode(), self.new.encode()
        done = await bench.view.edit(
            self.path, old, new, version=self.version, everywhere=self.everywhere
        )
        return f"replaced {done.replacements} in {done.path}; version {done.version}"


class Stat(Tool, frozen=True):
    """Give a path's type, size, permissions and version."""

    effect = "reads"
    path: str

    async def run(self, bench: Bench) -> str:
        info = await bench.view.stat(self.path)
        version = f", version {info.version}" if info.version else ""
        return f"{info.path}: {info.type}, {info.size} bytes, mode {info.mode:o}{version}"


class Ls(Tool, frozen=True):
    """List a directory."""

    effect = "reads"
    path: str = "."

    async def run(self, bench: Bench) -> str:
        entries = await bench.view.ls(self.path)
        return bounds.first(list(map(_listed, entries)), bench.most) or "[empty]"


class Find(Tool, frozen=True):
    """Find paths by a glob such as `*.py` or `src/**/*.{c,h}`. With `ignored`, also those that git
    ignores."""

    effect = "reads"
    pattern: str | None = None
    path: str = "."
    type: FileType | None = None
    ignored: bool = False

    async def run(self, bench: Bench) -> str:
        found = await bench.view.find(self.pattern, self.path, type=self.type, ignored=self.ignored)
        lines = list(map(_listed, found.entries))
        return bounds.first(lines, bench.most, has_more=found.truncated) or "[nothing found]"


class Grep(Tool, frozen=True):
    """Find the lines that match a Python regular expression, in the files that match `glob`. With
    `ignored`, also in those that git ignores."""

    effect = "reads"
    pattern: str
    path: str = "."
    glob: str | None = None
    literal: bool = False
    ignore_case: bool = False
    context: Annotated[int, Meta(ge=0, le=20)] = 0
    ignored: bool = False

    async def run(self, bench: Bench) -> str:
        found = await bench.view.grep(
            self.pattern,
            self.path,
            glob=self.glob,
            literal=self.literal,
            ignore_case=self.ignore_case,
            context=self.context,
            ignored=self.ignored,
        )
        hits = {(match.path, match.line) for match in found.matches}
        texts = {
            (match.path, number): text
            for match in found.matches
            for number, text in enumerate(
                [*match.before, match.text, *match.after], match.line - len(match.before)
            )
        }
        lines = [
            (":" if place in hits else "-").join((place[0], str(place[1]), _clipped(text)))
            for place, text in texts.items()
        ]
        lines = lines or ["[nothing found]"]
        lines += [f"[not searched: {path}]" for path in found.skipped]
        return bounds.first(lines, bench.most, has_more=found.truncated)


class Mkdir(Tool, frozen=True):
    """Make a directory and its parents."""

    effect = "adds"
    path: str

    async def run(self, bench: Bench) -> str:
        await bench.view.mkdir(self.path)
        return "done"


class Remove(Tool, frozen=True):
    """Remove a file or an empty directory; with `recursive`, any directory."""

    path: str
    recursive: bool = False

    async def run(self, bench: Bench) -> str:
        await bench.view.remove(self.path, recursive=self.recursive)
        return "done"


class Rename(Tool, frozen=True):
    """Move a file or a directory to the path `to`, which must be free unless `overwrite`."""

    path: str
    to: str
    overwrite: bool = False

    async def run(self, bench: Bench) -> str:
        await bench.view.rename(self.path, self.to, overwrite=self.overwrite)
        return "done"


TOOLS: tuple[type[Tool], ...] = (Read, Write, Edit, Stat, Ls, Find, Grep, Mkdir, Remove, Rename)


def _after_lines(data: bytes, start: int, count: int) -> int:
    while count and start < len(data):
        start, count = data.find(b"\n", start) + 1 or len(data), count - 1
    return start


def _start_of_character(data: bytes, at: int) -> int:
    return next((each for each in range(at, at - 4, -1) if data[each] & 0xC0 != 0x80), at)


def _listed(entry: FileInfo) -> str:
    mark = "/" if entry.type == "directory" else f" -> {entry.target}" if entry.target else ""
    return entry.path + mark


def _clipped(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}[…]"
