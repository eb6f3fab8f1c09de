"""What the volume asks of Windows itself: who owns it, and who else is using a project's file."""

import _winapi
import ctypes
from ctypes import wintypes

from cowfs.engine.engine import Engine
from cowfs.engine.nodes import Node
from cowfs.engine.through.engine import ThroughEngine
from cowfs_windows.disk import descriptors, ntdll

_TOKEN_QUERY, _TOKEN_USER = 0x8, 1
_LONGEST_USER = 128


def descriptor() -> str:
    """The one security descriptor of everything on the volume, in SDDL. git insists that the user
    is the owner. In the project, files get the ACLs of their directories as ever."""
    user = _user()
    rights = "".join(f"(A;OICI;FA;;;{who})" for who in (user, "SY", "BA"))
    return f"O:{user}G:{user}D:P{rights}"


def require_deletable(engine: Engine, node: Node) -> None:
    """A private view deletes nothing in the project, so nobody there is in its way."""
    if isinstance(engine, ThroughEngine):
        known = descriptors.about(engine.parts.live.fd(node))
        ntdll.close(descriptors.with_rights(known, ntdll.DELETE))


def _user() -> str:
    advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
    token, size, text = wintypes.HANDLE(), wintypes.DWORD(), wintypes.LPWSTR()
    process = wintypes.HANDLE(_winapi.GetCurrentProcess())
    _check(advapi32.OpenProcessToken(process, _TOKEN_QUERY, ctypes.byref(token)))
    answer = ctypes.create_string_buffer(_LONGEST_USER)
    with ntdll.closing(token.value or 0):
        _check(
            advapi32.GetTokenInformation(
                token, _TOKEN_USER, answer, len(answer), ctypes.byref(size)
            )
        )
    _check(advapi32.ConvertSidToStringSidW(ctypes.c_void_p.from_buffer(answer), ctypes.byref(text)))
    try:
        return text.value or ""
    finally:
        ctypes.WinDLL("kernel32").LocalFree(text)


def _check(succeeded: int) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())
