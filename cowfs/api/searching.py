"""`find` and `grep`: the view hands over a page at a time, and the matching is done here."""

import io
import marshal
import math
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import get_args

from msgspec import Struct, convert
from msgspec.structs import replace

from cowfs.api import matching
from cowfs.errors import Error, UsageError
from cowfs.results import FileInfo, FileType, Found, Match, Scanned, Searched
from cowfs.service import messages, wire, withdrawal
from cowfs.service.session import Session

_MOST_GLOBS = 256
_LONGEST_GLOB = 4096
_MOST_CONTEXT = 1000
_ORPHAN_SECONDS = 3600
_INNERMOST_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")


class Query(Struct, frozen=True):
    pattern: str
    literal: bool
    ignore_case: bool
    context: int
    timeout: float | None


def globs(pattern: str | None) -> tuple[str, ...]:
    """One for each choice in `{a,b}`."""
    if pattern is not None and len(pattern) > _LONGEST_GLOB:
        raise UsageError(f"a glob is limited to {_LONGEST_GLOB} characters")
    if pattern is not None and pattern.startswith("!"):
        raise UsageError("a glob cannot be negated", hint="write `\\!` for a name that begins so")
    found, waiting = [], [] if pattern is None else [pattern]
    while waiting:
        glob = waiting.pop()
        if braces := _INNERMOST_BRACES.search(glob):
            head, tail = glob[: braces.start()], glob[braces.end() :]
            waiting += [head + choice + tail for choice in braces[1].split(",")]
        else:
            found.append(glob[1:] if glob.startswith("./") else glob)
        if len(found) + len(waiting) > _MOST_GLOBS:
            raise UsageError(f"a glob's braces are limited to {_MOST_GLOBS} choices")
    return tuple(found)


def find(
    session: Session, request: messages.Scan, limit: int | None, cancel: threading.Event | None
) -> Found:
    _check_limit(limit)
    if request.type not in (None, *get_args(FileType)):
        choices = ", ".join(get_args(FileType))
        raise UsageError(f"unknown type {request.type!r}", hint=f"choose from {choices}")
    entries: list[FileInfo] = []
    for page, _ in _pages(session, request, cancel):
        entries += page.entries
        if limit is not None and len(entries) > limit:
            return Found(entries[:limit], truncated=True)
    return Found(entries, truncated=False)


def grep(
    session: Session,
    request: messages.Scan,
    query: Query,
    limit: int | None,
    cancel: threading.Event | None,
) -> Searched:
    _check_limit(limit)
    matches, skipped = list[Match](), list[str]()
    with wire.os_errors_translated(), closing(_Matcher(query, cancel)) as matcher:
        for page, contents in _pages(session, request, cancel):
            skipped += page.skipped
            files = [contents.read(entry.size) for entry in page.entries]
            most = None if limit is None else limit + 1 - len(matches)
            for index, line, text, before, after in matcher.search(files, most):
                matches.append(Match(page.entries[index].path, line, text, before, after))
            if limit is not None and len(matches) > limit:
                return Searched(matches[:limit], True, skipped)
    return Searched(matches, False, skipped)


def _check_limit(limit: int | None) -> None:
    if limit is not None and limit < 0:
        raise UsageError("the limit cannot be negative")


def _pages(
    session: Session, request: messages.Scan, cancel: threading.Event | None
) -> Iterator[tuple[Scanned, io.BytesIO]]:
    while True:
        withdrawal.check(cancel)
        contents = io.BytesIO()
        page = convert(session.call(request, sink=contents.write), Scanned)
        contents.seek(0)
        yield page, contents
        if page.after is None:
            return
        request = replace(request, after=page.after)


class _Matcher:
    """An expression is matched in another process, and a literal in this one."""

    def __init__(self, query: Query, cancel: threading.Event | None) -> None:
        if not 0 <= query.context <= _MOST_CONTEXT:
            raise UsageError(f"the context is 0 to {_MOST_CONTEXT} lines")
        if query.timeout is not None and not 0 < query.timeout < math.inf:
            raise UsageError(f"a timeout is a number of seconds above 0, not {query.timeout}")
        pattern = re.escape(query.pattern) if query.literal else query.pattern
        self._order = pattern, int(re.IGNORECASE) if query.ignore_case else 0, query.context
        try:
            re.compile(*self._order[:2])
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"not a regular expression: {error}") from None
        self._is_literal = pattern == re.escape(query.pattern)
        self._timeout, self._cancel = query.timeout, cancel
        self._due = time.monotonic() + (query.timeout or math.inf)
        self._done = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None

    def search(self, files: list[bytes], most: int | None) -> list[matching.Hit]:
        self._check()
        if self._is_literal or not files:
            return matching.search(*self._order, files, most)
        child = self._child = self._child or self._start()
        assert child.stdin and child.stdout
        seconds = min(self._timeout or math.inf, _ORPHAN_SECONDS) + 1
        order = marshal.dumps((seconds, *self._order, files, most))
        with suppress(BrokenPipeError, EOFError):
            child.stdin.write(len(order).to_bytes(8) + order)
            child.stdin.flush()
            size = int.from_bytes(child.stdout.read(8))
            hits: list[matching.Hit] = marshal.loads(child.stdout.read(size))
            return hits
        self._check()
        raise Error("the process that matched the pattern died")

    def close(self) -> None:
        self._done.set()
        if self._child is not None:
            with suppress(OSError), self._child as child:
                child.kill()

    def _check(self) -> None:
        withdrawal.check(self._cancel)
        if time.monotonic() > self._due:
            raise Error(
                f"the search took more than {self._timeout:g} seconds",
                hint="search a smaller directory, or simplify the pattern",
            )

    def _start(self) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", matching.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

        def watch() -> None:
            try:
                while not self._done.wait(withdrawal.LOOK_SECONDS):
                    self._check()
            except Error:
                child.kill()

        threading.Thread(target=watch, name="cowfs-search", daemon=True).start()
        return child
