"""What goes around each request: its count, its errno, and its wait for a shared barrier."""

import errno
import functools
import traceback
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

import outcome
import pyfuse3
import trio

from cowfs.engine.barriers import DeferredError
from cowfs_linux.handlers import Handlers

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Self = TypeVar("_Self", bound="Answering")


class Answering(pyfuse3.Operations):
    def __init__(self, handlers: Handlers, patience_ms: int) -> None:
        self.counts: Counter[str] = Counter()
        self._handlers = handlers
        self._patience = patience_ms / 1000
        self._parked: list[Callable[[], object]] = []
        self._retried: list[outcome.Outcome[Any]] = []
        self._paid = trio.Event()

    async def answer(self, opcode: str, attempt: Callable[[], _Result]) -> _Result:
        self.counts[opcode] += 1
        try:
            try:
                return attempt()
            except DeferredError:
                with trio.CancelScope(shield=True):  # The caller waits for its reply.
                    retried = await self._after_barrier(attempt)
                return retried.unwrap()
        except Exception as error:
            raise refusal(error) from None

    async def _after_barrier(self, attempt: Callable[[], _Result]) -> outcome.Outcome[_Result]:
        """The first to wait pays for all who have come meanwhile, and makes their attempts."""
        parked, retried, paid = self._parked, self._retried, self._paid
        place = len(parked)
        parked.append(attempt)
        if place:
            await paid.wait()
        else:
            await trio.sleep(self._patience)
            self._parked, self._retried, self._paid = [], [], trio.Event()
            try:
                self._handlers.pay_barrier()
                retried += map(outcome.capture, parked)
            except Exception as error:
                retried += [outcome.Error(error) for _ in parked]
            self._handlers.defer_barriers()
            paid.set()
        return retried[place]


def refusal(error: Exception) -> pyfuse3.FUSEError:
    """Any other exception would end the mount. One that is no OSError is a bug, and is printed."""
    if not isinstance(error, OSError):
        traceback.print_exception(error)
        return pyfuse3.FUSEError(errno.EIO)
    # ENOSYS would switch the operation off for the whole mount.
    code = errno.EOPNOTSUPP if error.errno == errno.ENOSYS else error.errno
    return pyfuse3.FUSEError(code or errno.EIO)


def request(
    opcode: str,
) -> Callable[
    [Callable[Concatenate[_Self, _Arguments], _Result]],
    Callable[Concatenate[_Self, _Arguments], Coroutine[Any, Any, _Result]],
]:
    """Makes a handler of a plain method, which no other request can interleave with."""

    def decorate(
        method: Callable[Concatenate[_Self, _Arguments], _Result],
    ) -> Callable[Concatenate[_Self, _Arguments], Coroutine[Any, Any, _Result]]:
        def handler(
            self: _Self, /, *arguments: _Arguments.args, **named: _Arguments.kwargs
        ) -> Coroutine[Any, Any, _Result]:
            return self.answer(opcode, functools.partial(method, self, *arguments, **named))

        return handler

    return decorate
