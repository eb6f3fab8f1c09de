"""The lock that gives one process the use of a view's store."""

import os
from typing import Self

from cowfs.service.system import statefiles


class ViewLock:
    """A lock on the view's directory, held by its daemon for life, or by a client for one verb.

    It belongs to the open descriptor, so a client hands it to the daemon that it starts with no
    moment in which another process could take it, and `kill -9` releases it.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def acquire(cls, directory: str, *, wait: bool = False) -> Self | None:
        """None if another process holds it. FileNotFoundError if the view has been dropped."""
        descriptor = statefiles.lock_view(directory, wait=wait)
        return None if descriptor is None else cls(descriptor)

    def close(self) -> None:
        # Never LOCK_UN, which would also take the lock from a daemon that inherited it.
        os.close(self.descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
