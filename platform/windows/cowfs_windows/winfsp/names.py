"""WinFsp's paths as the engine's names, and which names a new entry may get."""

import re

from cowfs_windows.winfsp.statuses import RefusedError, Status

_FORBIDDEN = re.compile(r'[\x00-\x1f/:*?"<>|]')
_DEVICE = re.compile(
    r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.IGNORECASE
)
LONGEST = 255
"""In UTF-16 units."""


def split(path: str) -> list[bytes]:
    names = [name for name in path.split("\\") if name]
    for name in names:
        if _FORBIDDEN.search(name) or name in (".", "..") or len(wide(name)) > 2 * LONGEST:
            raise RefusedError(Status.OBJECT_NAME_INVALID)
    return [encoded(name) for name in names]


def require_usable(name: bytes) -> None:
    """NTFS would store these, but most programs could never open or delete them. Those that the
    project has already are served like any other."""
    text = decoded(name)
    if text.endswith((".", " ")) or _DEVICE.fullmatch(text):
        raise RefusedError(Status.OBJECT_NAME_INVALID)


def encoded(name: str) -> bytes:
    return name.encode("utf-8", "surrogatepass")


def decoded(name: bytes) -> str:
    return name.decode("utf-8", "surrogatepass")


def wide(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")
