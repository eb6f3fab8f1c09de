"""POSIX ACLs in their xattr form, and how they and a mode determine one another."""

import stat
import struct

from msgspec.structs import replace

from cowfs.engine.private.records import Attributes

ACCESS = b"system.posix_acl_access"
DEFAULT = b"system.posix_acl_default"

_VERSION = struct.pack("<I", 2)
_RULE = struct.Struct("<HHI")  # tag, permissions, id
_OWNER, _GROUP, _MASK, _OTHER = 0x01, 0x04, 0x10, 0x20


def _shifts(acl: bytes) -> dict[int, int]:
    """The tags that stand for the mode's three classes, with their places in it."""
    tags = {tag for tag, _, _ in _RULE.iter_unpack(acl[4:])}
    return {_OWNER: 6, _MASK if _MASK in tags else _GROUP: 3, _OTHER: 0}


def _mode_of(acl: bytes) -> int:
    shifts = _shifts(acl)
    rules = _RULE.iter_unpack(acl[4:])
    return sum(permissions << shifts[tag] for tag, permissions, _ in rules if tag in shifts)


def _with_mode(acl: bytes, mode: int) -> bytes:
    shifts = _shifts(acl)
    return _VERSION + b"".join(
        _RULE.pack(tag, mode >> shifts[tag] & 7 if tag in shifts else permissions, who)
        for tag, permissions, who in _RULE.iter_unpack(acl[4:])
    )


def chmod(attributes: Attributes, mode: int) -> Attributes:
    xattrs = attributes.xattrs
    if ACCESS in xattrs:
        xattrs = xattrs | {ACCESS: _with_mode(xattrs[ACCESS], mode)}
    mode = stat.S_IFMT(attributes.mode) | stat.S_IMODE(mode)
    return replace(attributes, mode=mode, xattrs=xattrs)


def set_access(attributes: Attributes, acl: bytes) -> Attributes:
    """An ACL that a mode can express is not stored."""
    xattrs = {name: value for name, value in attributes.xattrs.items() if name != ACCESS}
    if _MASK in _shifts(acl):
        xattrs[ACCESS] = acl
    return replace(attributes, mode=attributes.mode & ~0o777 | _mode_of(acl), xattrs=xattrs)


def inherit(new: Attributes, parent: Attributes, umask: int) -> Attributes:
    """A directory's default ACL takes the place of the umask."""
    default = parent.xattrs.get(DEFAULT)
    if stat.S_ISLNK(new.mode):
        return replace(new, mode=stat.S_IFLNK | 0o777)
    if default is None:
        return replace(new, mode=new.mode & ~umask)
    if stat.S_ISDIR(new.mode):
        new = replace(new, xattrs={DEFAULT: default})
    return set_access(new, _with_mode(default, _mode_of(default) & new.mode))
