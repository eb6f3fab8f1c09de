"""This machine's Python, lent to a container whose image may have none, or another C library."""

import os
import re
import subprocess
import sys
import sysconfig
from functools import cache

from msgspec import Struct

from cowfs.errors import UnavailableError
from cowfs.posix import monitor
from cowfs.posix.commands import interpreter
from cowfs.sandbox.enclosure import Place
from cowfs_linux.running import program

ROOT = "/.cowfs"

_LOADER = re.compile(r"ld(-.+|64)?\.so[.\d]*")
# Loads what the keeper loads. Unlike /proc/self/maps, this lists the names that were asked for.
_CENSUS = """\
import ctypes, os, runpy, sys
for source in sys.argv[1:]:
    runpy.run_path(source)
def show(entry, *_):
    return not os.write(1, (entry[1] or b"") + b"\\0")
each = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_char_p))(show)
ctypes.CDLL(None).dl_iterate_phdr(each, None)
"""


class Loan(Struct, frozen=True):
    """With `places` in the container, `command` starts Python there."""

    command: tuple[str, ...]
    places: tuple[Place, ...]


@cache
def lend_python() -> Loan:
    """Laid out as an installation, so that the interpreter finds its standard library."""
    python = interpreter()
    standard = sysconfig.get_path("stdlib")
    census = subprocess.run(
        [python, "-I", "-S", "-c", _CENSUS, program.__file__, monitor.__file__],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    libraries = {
        os.path.basename(path): path
        for path in map(os.fsdecode, census.stdout.split(b"\0"))
        if os.path.isabs(path) and not path.startswith(f"{standard}/")
    }
    loader = next(filter(_LOADER.fullmatch, libraries), None)
    if loader is None:
        raise UnavailableError(
            f"{python} cannot be run in a container: its dynamic loader was not found",
            hint="install cowfs with another Python, or use isolation bubblewrap",
        )
    shelf, executable = f"{ROOT}/libraries", f"{ROOT}/bin/python"
    files = {executable: python} | {f"{shelf}/{name}": path for name, path in libraries.items()}
    places = (
        Place(f"{ROOT}/{sys.platlibdir}/{os.path.basename(standard)}", "read", standard),
        *(Place(path, "read", source, is_directory=False) for path, source in files.items()),
    )
    return Loan((f"{shelf}/{loader}", "--library-path", shelf, executable, "-I", "-S"), places)
