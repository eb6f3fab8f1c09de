"""The numbers of the kernel's FUSE protocol that Python needs."""

import enum

OPCODES = dict(
    enumerate(
        """- LOOKUP FORGET GETATTR SETATTR READLINK SYMLINK - MKNOD MKDIR UNLINK RMDIR RENAME LINK
        OPEN READ WRITE STATFS RELEASE - FSYNC SETXATTR GETXATTR LISTXATTR REMOVEXATTR FLUSH INIT
        OPENDIR READDIR RELEASEDIR FSYNCDIR GETLK SETLK SETLKW ACCESS CREATE INTERRUPT BMAP DESTROY
        IOCTL POLL NOTIFY_REPLY BATCH_FORGET FALLOCATE READDIRPLUS RENAME2 LSEEK COPY_FILE_RANGE
        SETUPMAPPING REMOVEMAPPING SYNCFS TMPFILE STATX COPY_FILE_RANGE_64""".split()  # noqa: SIM905
    )
)


class Capability(enum.IntFlag):
    ASYNC_READ = 1 << 0
    BIG_WRITES = 1 << 5
    DONT_MASK = 1 << 6
    HAS_IOCTL_DIR = 1 << 11
    AUTO_INVAL_DATA = 1 << 12
    DO_READDIRPLUS = 1 << 13
    ASYNC_DIO = 1 << 15
    NO_OPEN_SUPPORT = 1 << 17
    PARALLEL_DIROPS = 1 << 18
    POSIX_ACL = 1 << 20
    MAX_PAGES = 1 << 22
    CACHE_SYMLINKS = 1 << 23
    NO_OPENDIR_SUPPORT = 1 << 24
    HANDLE_KILLPRIV_V2 = 1 << 28
    INIT_EXT = 1 << 30
    HAS_EXPIRE_ONLY = 1 << 35


# Left out on purpose. ATOMIC_O_TRUNC: with no open message the truncation would be lost.
# WRITEBACK_CACHE: the kernel would ignore outside changes of size and mtime. The lock flags: the
# kernel's own locks work. AUTO_INVAL_DATA drops a file's pages after each of our own writes, so it
# is asked for only where no watcher tells us of outside edits.
WANTED = sum(Capability) - Capability.AUTO_INVAL_DATA

SET_MODE = 1 << 0
SET_UID = 1 << 1
SET_GID = 1 << 2
SET_SIZE = 1 << 3
SET_ATIME = 1 << 4
SET_MTIME = 1 << 5
SET_ATIME_NOW = 1 << 7
SET_MTIME_NOW = 1 << 8
SET_DROPS_PRIVILEGES = 1 << 11
SET_ANYTHING = SET_MODE | SET_UID | SET_GID | SET_SIZE | SET_ATIME | SET_MTIME

INVAL_INODE = 2
INVAL_ENTRY = 3
EXPIRE_ONLY = 1

DIRENT_SIZE = 24
ENTRY_SIZE = 128
