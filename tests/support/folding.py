"""A stand-in for a filesystem that ignores case and normalisation, within this process.

Many Linux kernels have none. It makes the disk layer find an entry by any spelling, as APFS does.
"""

import os
import unicodedata

from cowfs.disk import entries

_NAMES = {
    **dict.fromkeys(["open_entry", "status", "lacks", "has_xattrs", "generation"], (1,)),
    **dict.fromkeys(["create", "make", "unlink", "remove_directory"], (1,)),
    "link": (2,),
    "rename": (1, 3),
}
"""Which arguments are names. The one before each is its directory."""


def key(name):
    return unicodedata.normalize("NFD", os.fsdecode(name)).casefold()


def install(monkeypatch):
    def stored(directory, name):
        try:
            names = os.listdir(b"/proc/self/fd/%d" % directory) if name else []
        except OSError:
            return name
        return next((each for each in names if key(each) == key(name)), name)

    def folded(function, positions):
        def call(*arguments):
            arguments = list(arguments)
            for index in [index for index in positions if index < len(arguments)]:
                arguments[index] = stored(*arguments[index - 1 : index + 1])
            return function(*arguments)

        return call

    for name, positions in _NAMES.items():
        monkeypatch.setattr(entries, name, folded(getattr(entries, name), positions))
    monkeypatch.setattr(os, "fpathconf", lambda *_: 0)  # Which is how macOS is asked.
