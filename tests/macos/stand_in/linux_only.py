"""Takes from Python the names that it lacks on macOS."""

from fnmatch import fnmatchcase
from importlib import import_module

NAMES = {
    "os": """
        O_PATH O_TMPFILE O_DIRECT O_NOATIME *xattr XATTR_* copy_file_range splice fdatasync RWF_*
        posix_fallocate posix_fadvise eventfd* EFD_* memfd_create MFD_* pidfd_open P_PIDFD pipe2
        sched_[gs]et[aps]* getrandom [gs]etres[ug]id unshare setns CLONE_* waitid timerfd_*
    """,
    "select": "POLLRDHUP POLLMSG",
    "socket": """
        SO_PEERCRED SO_PASSCRED SCM_CREDENTIALS SOCK_CLOEXEC SOCK_NONBLOCK MSG_CMSG_CLOEXEC MSG_MORE
        TCP_CORK TCP_KEEPIDLE TCP_QUICKACK TCP_USER_TIMEOUT AF_NETLINK
    """,
    "errno": "EBADE EBADFD EDEADLOCK EKEY* ENOKEY ENOMEDIUM ENONET EREMOTEIO ERESTART EUCLEAN",
    "fcntl": "F_[GS]ETSIG F_[GS]ETLEASE F_OFD_* F_NOTIFY F_[GS]ETPIPE_SZ F_*SEAL* FICLONE*",
    "mmap": "MAP_POPULATE MADV_DONTFORK MADV_HUGEPAGE MADV_REMOVE",
    "signal": "SIGRTM* SIGPWR pidfd_send_signal sigtimedwait sigwaitinfo",
    "time": "CLOCK_BOOTTIME",
}


def remove():
    for name, patterns in NAMES.items():
        module = import_module(name)
        for known in dir(module):
            if any(fnmatchcase(known, pattern) for pattern in patterns.split()):
                delattr(module, known)
        if hasattr(module, "__all__"):
            module.__all__ = [known for known in module.__all__ if hasattr(module, known)]
