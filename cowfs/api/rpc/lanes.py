"""Keeping requests in the order in which they came, where that matters."""

import threading
from collections import deque
from collections.abc import Hashable


class Ticket:
    """A request's place in its lane, and its cancellation. With no lane, it need not wait."""

    def __init__(self, lane: Hashable) -> None:
        self.lane = lane
        self.cancelled = threading.Event()
        self.woken = threading.Event()

    def cancel(self) -> None:
        self.cancelled.set()
        self.woken.set()


class Lanes:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, deque[Ticket]] = {}
        self._changing = threading.Lock()

    def join(self, lane: Hashable) -> Ticket:
        ticket = Ticket(lane)
        with self._changing:
            if lane is None or lane not in self._waiting:
                ticket.woken.set()
            if lane is not None:
                self._waiting.setdefault(lane, deque()).append(ticket)
        return ticket

    def leave(self, ticket: Ticket) -> None:
        """It may have left already."""
        with self._changing:
            lane, ticket.lane = ticket.lane, None
            if lane is None:
                return
            waiting = self._waiting[lane]
            waiting.remove(ticket)
            if waiting:
                waiting[0].woken.set()
            else:
                del self._waiting[lane]
