"""Where macFUSE and Linux's libfuse 2 differ."""

import errno
import os

from msgspec import Struct

from cowfs import host

Options = dict[str, bool | int | str]

_COMMON: Options = {
    "foreground": True,
    "nothreads": True,  # The engine has one lock, and `Operations` relies on the order of calls.
    "fsname": "cowfs",
    "default_permissions": True,
    "use_ino": True,
    # No cache can be dropped, so none may outlive a call. File data goes at each open.
    "entry_timeout": 0,
    "negative_timeout": 0,
    "attr_timeout": 0,
}
_LINUX: Options = {
    "subtype": "cowfs",
    "big_writes": True,
    "nonempty": True,
    # A client's flush would overtake the write-backs that the kernel held back beyond these.
    "max_background": 4096,
    "congestion_threshold": 3072,
}
_IOCTL_ON_DIRECTORIES = 1 << 11
_CASE_INSENSITIVE = 1 << 29


class Dialect(Struct, frozen=True):
    is_darwin: bool
    xattr_create: int
    xattr_replace: int
    no_such_xattr: int
    look_again: int
    """Makes the kernel open a file that it took for absent and asked us to create."""

    def options(self, mountpoint: str) -> Options:
        options = _COMMON | {"allow_other": os.geteuid() == 0}
        if not self.is_darwin:
            return options | _LINUX
        # Not `noappledouble`, which hides the project's own `._` and `.DS_Store` files, nor
        # `auto_xattr` or `noapplexattr`: xattrs that reach the project need no `._` file.
        # Not `local`, which invites Spotlight's and the Trash's folders.
        return options | {
            "nolocalcaches": True,
            "nobrowse": True,
            "volname": _volume_name(mountpoint),
            "iosize": 1 << 20,
            "daemon_timeout": 600,  # Past it macFUSE ejects the volume, and a verb holds up calls.
        }

    def capabilities(self, *, ignores_case: bool) -> int:
        if self.is_darwin:
            return _CASE_INSENSITIVE if ignores_case else 0
        return _IOCTL_ON_DIRECTORIES


DARWIN = Dialect(True, xattr_create=2, xattr_replace=4, no_such_xattr=93, look_again=errno.EEXIST)
LINUX = Dialect(False, xattr_create=1, xattr_replace=2, no_such_xattr=61, look_again=errno.ESTALE)
HERE = DARWIN if host.SYSTEM == "macos" else LINUX


def _volume_name(mountpoint: str) -> str:
    """A comma would start another option."""
    name = os.path.basename(mountpoint)[:64]
    return "".join(c if c.isascii() and (c.isalnum() or c in "-_. ") else "_" for c in name)
