"""Keeping an agent's login and its private copy in step, as either side renews its tokens.

The file itself cannot be given. Agents replace it by a rename, which a bound file refuses, and
it may name a command to run. Renewal also ends the old tokens, so the new ones must not be lost.
"""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from cowfs.errors import Error

_LARGEST = 1 << 20

_Document = dict[str, Any]
_Tokens = dict[str, str | int | float]


class Login(msgspec.Struct, frozen=True):
    """A JSON file. `tokens` are the fields that a renewal changes, at its top or one level down."""

    path: str
    tokens: tuple[str, ...]


class Renewals:
    """Carries tokens both ways until closed. Nothing else ever leaves the copy.

    `given` is what the copy held at first. `find` opens a directory as the command finds it.
    """

    def __init__(
        self, login: Login, given: bytes, find: Callable[[str], int], interval: float = 0.5
    ) -> None:
        self._login = login
        self._interval = interval
        self._name = os.path.basename(login.path)
        self._directory = find(os.path.dirname(login.path))
        self._agreed = self._tokens(_parsed(given))
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._watch, name="login", daemon=True)
        self._thread.start()

    def exchange(self) -> None:
        """Bring both up to date now. If both renewed, the user's own file wins."""
        with self._lock:
            try:
                self._exchange()
            except OSError as error:
                raise Error(
                    f"the renewed login could not be saved: {error.strerror}",
                    paths=[self._login.path],
                    hint="you may have to log in again",
                ) from error

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        self._thread.join()
        try:
            self.exchange()
        finally:
            os.close(self._directory)

    def _watch(self) -> None:
        while not self._closing.wait(self._interval):
            try:
                self.exchange()
            except Error:
                pass  # it is tried again, and `close` reports it

    def _exchange(self) -> None:
        path = os.path.realpath(self._login.path)
        real, copy = _read(path, None), _read(self._name, self._directory)
        outer, inner = self._tokens(real), self._tokens(copy)
        inward, outward = {}, {}
        for key in outer.keys() & inner.keys():
            if outer[key] == inner[key]:
                self._agreed[key] = outer[key]
            elif outer[key] != self._agreed.get(key):
                inward[key] = outer[key]
            elif outer[key] | inner[key] != outer[key]:
                outward[key] = outer[key] | inner[key]
        if outward:
            parent = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
            try:
                _write(os.path.basename(path), parent, _renewed(real, outward))
                os.fsync(parent)
            finally:
                os.close(parent)
            self._agreed |= outward
        if inward:
            _write(self._name, self._directory, _renewed(copy, inward))
            self._agreed |= inward

    def _tokens(self, document: _Document) -> dict[str | None, _Tokens]:
        found = {}
        for key, entry in _entries(document):
            fields = ((name, entry.get(name)) for name in self._login.tokens)
            # An agent blanks its tokens when a renewal fails, which must not log the user out.
            if tokens := {n: v for n, v in fields if v and isinstance(v, str | int | float)}:
                found[key] = tokens
        return found


def _entries(document: _Document) -> Iterator[tuple[str | None, _Document]]:
    yield None, document
    yield from ((key, entry) for key, entry in document.items() if isinstance(entry, dict))


def _renewed(document: _Document, tokens: dict[str | None, _Tokens]) -> bytes:
    for key, entry in _entries(document):
        entry.update(tokens.get(key, {}))
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _read(name: str, directory: int | None) -> _Document:
    """Empty unless it is a plain file with a JSON object, which one half written is not."""
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                return {}
            return _parsed(os.read(descriptor, _LARGEST))
        finally:
            os.close(descriptor)
    except OSError:
        return {}


def _parsed(contents: bytes) -> _Document:
    try:
        return msgspec.json.decode(contents, type=_Document)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return {}


def _write(name: str, directory: int, contents: bytes) -> None:
    draft = f".{name}.{os.urandom(8).hex()}"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory)
    try:
        with open(descriptor, "wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, name, src_dir_fd=directory, dst_dir_fd=directory)
    except BaseException:
        os.unlink(draft, dir_fd=directory)
        raise
