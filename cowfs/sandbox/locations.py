"""Where a user's files are, by the home directory and the variables that move them."""

import os
from collections.abc import Mapping

_XDG = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}


def absolute(text: str, home: str) -> str | None:
    """None for a relative path: it would be found from the project, which is not trusted."""
    if text == "~" or text.startswith("~/"):
        text = home + text[1:]
    if not text.startswith("/") or "\0" in text:
        return None
    return os.path.normpath("/" + text.lstrip("/"))


def named(variable: str, home: str, environ: Mapping[str, str]) -> str | None:
    return absolute(environ.get(variable, ""), home)


def listed(variable: str, home: str, environ: Mapping[str, str]) -> list[str]:
    """The absolute entries of a variable such as PATH."""
    entries = (absolute(entry, home) for entry in environ.get(variable, "").split(os.pathsep))
    return [entry for entry in entries if entry]


def xdg(variable: str, home: str, environ: Mapping[str, str]) -> list[str]:
    """The directory in force, then the default one, which some tools use regardless."""
    default = os.path.join(home, _XDG[variable])
    return list(dict.fromkeys([named(variable, home, environ) or default, default]))


def xdg_all(home: str, environ: Mapping[str, str]) -> list[str]:
    return [directory for variable in _XDG for directory in xdg(variable, home, environ)]


def within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")
