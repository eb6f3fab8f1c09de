"""The caller's environment. Decoding it anew for each command would cost more than a request."""

import os
from collections.abc import Mapping

_latest: list[tuple[dict[bytes, bytes], dict[str, str]]] = [({}, {})]


def inherited() -> Mapping[str, str]:
    """The same object for as long as nothing changes."""
    encoded = getattr(os.environ, "_data", None)
    if encoded is None:
        return dict(os.environ)
    known, decoded = _latest[0]
    if known != encoded:
        known = encoded.copy()
        decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in known.items()}
        _latest[0] = known, decoded
    return decoded
