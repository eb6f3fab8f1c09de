"""What the interactive verbs need of the operating system."""

import os
from typing import TYPE_CHECKING

from cowfs import host

__all__ = ["Foreground", "Keyboard", "shell"]

if TYPE_CHECKING or host.SYSTEM != "windows":
    from cowfs.cli.keyboard import Keyboard
    from cowfs.sandbox.foreground import Foreground
else:
    from cowfs_windows.console import Keyboard
    from cowfs_windows.running.foreground import Foreground


def shell() -> str:
    if host.SYSTEM != "windows":
        return os.environ.get("SHELL") or "/bin/sh"
    found: str | None = host.part("running.commandline").powershell(os.environ)
    return found or os.environ.get("COMSPEC", "cmd")
