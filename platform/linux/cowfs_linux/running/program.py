"""The keeper: a lasting process in the commands' namespaces, which starts them and ends them.

It forks a *monitor* for each command that runs at one time. Orphans go to their monitor, so that
its descendants are exactly that command's processes. When the caller dies its sockets close, and
everything is killed.

This is a whole program. It imports nothing of cowfs, which a sandbox may hide, and little else.
The code of `cowfs.posix.monitor` arrives with the greeting.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import marshal
import os
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from cowfs.posix import monitor
else:
    monitor = type(os)("monitor")

NEW_MONITOR = b"m"
_LONGEST_PATH = 4096

_NEWNS, _NEWUSER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_SET_DUMPABLE, _SET_SUBREAPER = 4, 36

_libc = ctypes.CDLL(None, use_errno=True)


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    control = _socket.socket(fileno=descriptor)
    code, mountpoint, project, confined = marshal.loads(control.recv(1 << 17))
    exec(code, vars(monitor))
    try:
        if mountpoint:
            _cover(project, mountpoint)
    except OSError as error:
        control.send(monitor.EVENT.pack(monitor.MISPLACED, error.errno))
        return
    if confined:
        _libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)  # No command may trace it, or take its sockets.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    os.dup2(0, 2)
    control.send(monitor.EVENT.pack(monitor.EXITED, 0))
    try:
        _keep(control)
    finally:
        monitor.kill(_family())


def _cover(project: bytes, mountpoint: bytes) -> None:
    uid, gid = os.geteuid(), os.getegid()
    if _libc.unshare(_NEWNS):
        _check(_libc.unshare(_NEWUSER | _NEWNS))
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    _check(_libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE | _SLAVE), None))
    _check(_libc.mount(mountpoint, project, None, ctypes.c_ulong(_BIND), None))


def _check(failed: int) -> None:
    if failed:
        raise OSError(ctypes.get_errno(), "")


def _keep(control: _socket.socket) -> None:
    _libc.prctl(_SET_SUBREAPER, 1, 0, 0, 0)
    bell, monitors = monitor.hang_bell(), set[int]()
    while True:
        ready = monitor.wait(control, bell, None)
        if ended := {pid for pid, _ in monitor.reap(0)[0]} & monitors:
            monitors -= ended
            monitor.kill(_family(sparing=monitors))
        if not ready:
            continue
        order, descriptors = monitor.receive(control, _LONGEST_PATH)
        if not order:
            return
        if order != NEW_MONITOR:
            _send_descriptor(control, order)
            continue
        try:
            if not (pid := os.fork()):
                control.close()
                _monitor(_socket.socket(fileno=descriptors[0]))
            monitors.add(pid)
        except OSError:
            pass  # The caller finds its channel closed.
        os.close(descriptors[0])


def _send_descriptor(control: _socket.socket, order: bytes) -> None:
    """Of the directory at an absolute path, or else of a new socket of that family."""
    try:
        if order.startswith(b"/"):
            made = os.open(order, os.O_RDONLY | os.O_DIRECTORY)
        else:
            made = _socket.socket(order[0]).detach()
    except OSError as error:
        control.send(monitor.EVENT.pack(monitor.UNSTARTABLE, error.errno))
        return
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", made))
    control.sendmsg([monitor.EVENT.pack(monitor.EXITED, 0)], [rights])
    os.close(made)


def _monitor(channel: _socket.socket) -> "NoReturn":
    try:
        os.setsid()
        _libc.prctl(_SET_SUBREAPER, 1, 0, 0, 0)
        monitor.serve(channel, _family())
    finally:
        os._exit(0)


def _family(sparing: "set[int] | tuple[()]" = ()) -> "monitor.Family":
    return monitor.Family(lambda: _descendants(sparing), adopts=True)


def _descendants(sparing: "set[int] | tuple[()]") -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            # Unlike `stat`, this takes no lock that a process waiting for the mount may hold.
            with open(f"/proc/{name}/status", "rb", buffering=0) as file:
                parent = file.read(1024).partition(b"\nPPid:")[2].partition(b"\n")[0]
            children.setdefault(int(parent), []).append(int(name))
        except (OSError, ValueError):
            continue
    found = [pid for pid in children.pop(os.getpid(), ()) if pid not in sparing]
    for pid in found:
        found += children.pop(pid, ())
    return found
