"""Reading messages, and answering each in a thread of its own."""

import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from msgspec import Struct

from cowfs.api.rpc import channel, faults
from cowfs.api.rpc.channel import LONGEST_MESSAGE, Channel
from cowfs.api.rpc.contents import Encoding
from cowfs.api.rpc.faults import ProtocolError
from cowfs.api.rpc.lanes import Lanes, Ticket
from cowfs.api.rpc.methods import Methods
from cowfs.api.rpc.request import Request, id_of
from cowfs.api.view import View
from cowfs.service import withdrawal

MOST_UNANSWERED = 1024
_MOST_UNANSWERED_BYTES = 4 * LONGEST_MESSAGE
_GRACE_SECONDS = 5
_ROOM_FOR_ERRORS = 8 << 20


class _Accepted(Struct, eq=False):
    request: Request
    ticket: Ticket


Member = _Accepted | bytes
"""Of a message: a request to carry out, or the reply to something that is none."""


class Server:
    def __init__(
        self, source: BinaryIO, target: BinaryIO, usual: Callable[[], View], state_dir: str | None
    ) -> None:
        self._channel = Channel(source, target)
        self._methods = Methods(self._channel, usual, state_dir, self._cancel)
        self._lanes = Lanes()
        self._unanswered: set[_Accepted] = set()
        self._sizes: dict[threading.Thread, int] = {}
        """Of the messages that are being answered."""

    def run(self) -> None:
        """Until the input ends. After an exception, nothing new is begun."""
        try:
            for line in self._channel.lines():
                if not self._channel.is_heard:
                    break
                self._receive(line)
            self._outwait(_GRACE_SECONDS if self._channel.is_heard else 0)
            self._cancel_all(lambda request: request.may_not_end)
        except BaseException:
            self._cancel_all(lambda _: True)
            raise
        finally:
            self._outwait(threading.TIMEOUT_MAX)
            self._methods.close()

    def _receive(self, line: bytes | None) -> None:
        try:
            if line is None:
                raise channel.too_large("the request")
            if not line.strip():
                return
            message = channel.parsed(line)
            if isinstance(message, list) and not 0 < len(message) <= MOST_UNANSWERED:
                raise ProtocolError(
                    "invalid-request", f"a batch has 1 to {MOST_UNANSWERED} members"
                )
        except ProtocolError as error:
            self._channel.send(_failure(None, error))
            return
        is_batch = isinstance(message, list)
        is_crowded = sum(self._sizes.copy().values()) + len(line) > _MOST_UNANSWERED_BYTES
        given = message if isinstance(message, list) else [message]
        members = [member for each in given if (member := self._accept(each, is_crowded))]
        if all(isinstance(each, bytes) or each.request.method == "cancel" for each in members):
            self._answer(members, is_batch)
            return
        thread = threading.Thread(target=self._answer, args=(members, is_batch), daemon=True)
        self._sizes[thread] = len(line)
        thread.start()

    def _accept(self, message: object, is_crowded: bool) -> Member | None:
        try:
            request = Request(message)
        except ProtocolError as error:
            return _failure(id_of(message), error)
        if (is_crowded or len(self._unanswered) >= MOST_UNANSWERED) and request.method != "cancel":
            crowd = ProtocolError("too-many", "too many requests are unanswered")
            return _failure(request.id, crowd) if request.wants_reply else None
        accepted = _Accepted(request, self._lanes.join(request.lane))
        request.cancel = accepted.ticket.cancelled
        self._unanswered.add(accepted)
        return accepted

    def _answer(self, members: list[Member], is_batch: bool) -> None:
        replies, room = [], LONGEST_MESSAGE - _ROOM_FOR_ERRORS * is_batch
        for member in members:
            reply = member if isinstance(member, bytes) else self._carry_out(member, room)
            if reply and is_batch:
                replies.append(reply)
                room -= len(reply)
            elif reply:
                self._channel.send(reply)
            if not isinstance(member, bytes):
                member.request.replied.set()
                self._lanes.leave(member.ticket)
        if replies:
            self._channel.send(b"[%s]" % b",".join(replies))
        self._sizes.pop(threading.current_thread(), None)

    def _carry_out(self, accepted: _Accepted, room: int) -> bytes | None:
        request = accepted.request
        try:
            method = self._methods.find(request.method)
            if request.is_positional:
                raise ProtocolError("invalid-params", "parameters go by name")
            request.encoding = Encoding(request.params.pop("encoding", "utf-8"))
            accepted.ticket.woken.wait()
            if request.is_lasting:
                self._lanes.leave(accepted.ticket)
            with withdrawal.allowed(request.cancel):
                result = method(request)
            reply = channel.spelled({"id": request.id, "result": result}, request.encoding)
            if len(reply) > room:
                raise channel.too_large("the batch's result")
        except Exception as error:
            reply = _failure(request.id, error)
        self._unanswered.discard(accepted)
        return reply if request.wants_reply else None

    def _cancel(self, wanted: object) -> bool:
        return self._cancel_all(lambda request: request.wants_reply and request.id == wanted)

    def _cancel_all(self, is_meant: Callable[[Request], bool]) -> bool:
        meant = [each for each in self._unanswered.copy() if is_meant(each.request)]
        for each in meant:
            each.ticket.cancel()
        return bool(meant)

    def _outwait(self, seconds: float) -> None:
        began = time.monotonic()
        for thread in list(self._sizes):
            thread.join(max(0, seconds - (time.monotonic() - began)))


def _failure(request_id: object, error: Exception) -> bytes:
    try:
        return channel.spelled({"id": request_id, "error": faults.described(error)}, Encoding())
    except ProtocolError as too_large:
        return _failure(request_id, too_large)
