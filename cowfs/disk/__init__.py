"""The gate for every system call on the project and the store.

Names are bytes, calls are relative to a descriptor, and no call follows a symlink. Callers use
`module.function`, never `from module import function`, so that tests can fail any one call.
"""

import sys

from cowfs import host

PER_SYSTEM = ("entries", "attributes", "data", "flushing", "places", "clock")
"""The modules here are Linux's. As with `os.path`, another system's take their names."""

if host.SYSTEM != "linux":
    for _name in PER_SYSTEM:
        globals()[_name] = sys.modules[f"{__name__}.{_name}"] = host.part(f"disk.{_name}")
