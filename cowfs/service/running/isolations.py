"""The isolations that this system has."""

from cowfs import host
from cowfs.errors import UnavailableError

_BY_SYSTEM = {"linux": ("bubblewrap", "container"), "macos": ("seatbelt",), "windows": ()}

CONFINING: tuple[str, ...] = _BY_SYSTEM[host.SYSTEM]
USUAL = CONFINING[0] if CONFINING else "bubblewrap"
"""What a profile implies. Where there is none, it is one that `require` refuses."""
REMEDY = f"add `--isolation {USUAL}`" if CONFINING else "run cowfs under WSL to confine a command"


def require(isolation: str) -> None:
    if isolation not in CONFINING:
        home = next(system for system, names in _BY_SYSTEM.items() if isolation in names)
        raise UnavailableError(
            f"isolation {isolation} is for {home}, and this is {host.SYSTEM}", hint=REMEDY
        )
