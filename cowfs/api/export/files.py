"""Writing a file so that it appears whole, lastingly, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from cowfs.service.system import statefiles


@contextmanager
def replacing(path: str, *, draft: str | None = None, mode: int = 0o666) -> Iterator[BinaryIO]:
    """`draft` is the name that it has meanwhile, and must be free."""
    directory = os.path.dirname(path)
    draft = draft or os.path.join(directory, f"tmp_cowfs_{os.urandom(6).hex()}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        statefiles.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    # The next step is often an abort, after which this is the only copy.
    with suppress(PermissionError):
        statefiles.sync(directory)
