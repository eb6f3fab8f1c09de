"""The keeper: a lasting process in the commands' namespaces, which starts them and ends them.

It forks a *monitor* for each command that runs at one time. Orphans go to their monitor, so that
its descendants are exactly that command's processes. When the caller dies its sockets close, and
everything is killed.

This is a whole program. It imports nothing of cowfs, which a sandbox may hide, and little else.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import errno
import marshal
import os
import select
import struct
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

LENGTH = struct.Struct("=I")
EVENT = struct.Struct("=ii")
EXITED, KILLED, STOPPED, UNSTARTABLE, MISPLACED = range(5)
NEW_MONITOR = b"m"
_LONGEST_PATH = 4096

_LINGER_SECONDS = 0.5
"""After the command, for the likes of `> >(tee log)` to finish."""
_GRACE_SECONDS = 2
_KILLING_SECONDS = 10
_SIGNALS = {*range(1, 32)} - {_signal.SIGKILL, _signal.SIGSTOP}
_NEWNS, _NEWUSER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000
_SET_DUMPABLE, _SET_SUBREAPER = 4, 36

_libc = ctypes.CDLL(None, use_errno=True)


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    control = _socket.socket(fileno=descriptor)
    mountpoint, project, confined = marshal.loads(control.recv(1 << 16))
    try:
        if mountpoint:
            _cover(project, mountpoint)
    except OSError as error:
        control.send(EVENT.pack(MISPLACED, error.errno))
        return
    if confined:
        _libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)  # No command may trace it, or take its sockets.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    os.dup2(0, 2)
    control.send(EVENT.pack(EXITED, 0))
    try:
        _keep(control)
    finally:
        _kill_descendants()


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
    bell, monitors = _adopt_orphans(), set[int]()
    while True:
        ready = _wait(control, bell, None)
        if ended := {pid for pid, _ in _reap(0)[0]} & monitors:
            monitors -= ended
            _kill_descendants(sparing=monitors)
        if not ready:
            continue
        order, descriptors = _receive(control, _LONGEST_PATH)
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
        control.send(EVENT.pack(UNSTARTABLE, error.errno))
        return
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", made))
    control.sendmsg([EVENT.pack(EXITED, 0)], [rights])
    os.close(made)


def _monitor(channel: _socket.socket) -> "NoReturn":
    try:
        os.setsid()
        bell = _adopt_orphans()
        while order := _next_order(channel):
            # Any other order was meant for a command that has ended.
            if order[0] == "start":
                channel.sendall(EVENT.pack(*_attend(channel, bell, *order[1:])))
    finally:
        try:
            _kill_descendants()
        finally:
            os._exit(0)


def _attend(
    channel: _socket.socket,
    bell: int,
    argv: list[bytes],
    directory: bytes,
    environment: dict[bytes, bytes],
    umask: int,
    terminal: int | None,
    background: bool,
    streams: list[int],
) -> tuple[int, int]:
    """Run one command, and return its last event."""
    tty = None if terminal is None else os.dup(streams[terminal])
    try:
        try:
            os.chdir(directory)
        except OSError as error:
            return MISPLACED, error.errno or 0
        os.umask(umask)
        try:
            pid = _start(argv, environment, streams, tty, background)
        except OSError as error:
            return UNSTARTABLE, error.errno or 0
    finally:
        os.chdir("/")
        for stream in streams:
            os.close(stream)
    outcome, due, asked = (KILLED, int(_signal.SIGKILL)), None, False
    wanted = None
    while True:
        ready = _wait(channel, bell, due)
        statuses, alone = _reap(os.WUNTRACED)
        for status in (status for child, status in statuses if child == pid):
            if os.WIFSTOPPED(status):
                wanted = tty if os.WSTOPSIG(status) in (_signal.SIGTTIN, _signal.SIGTTOU) else None
                channel.sendall(EVENT.pack(STOPPED, os.WSTOPSIG(status)))
                continue
            code = os.waitstatus_to_exitcode(status)
            outcome = (KILLED, -code) if code < 0 else (EXITED, code)
            due = due or time.monotonic() + _LINGER_SECONDS
        if alone:
            return outcome
        order = _next_order(channel) if ready else ("wait",)
        if not order:
            raise EOFError
        if order[0] == "signal":
            _signal_command(pid, order[1], wanted)
        overdue = due is not None and time.monotonic() >= due
        if asked and overdue:
            _kill_descendants()
            return outcome
        if not asked and (overdue or order[0] == "end"):
            # An interactive shell heeds only the hangup.
            hangup = () if tty is None else (_signal.SIGHUP,)
            _signal_each(_descendants(), _signal.SIGTERM, *hangup, _signal.SIGCONT)
            due, asked = time.monotonic() + _GRACE_SECONDS, True


def _signal_command(pid: int, number: int, wanted: int | None) -> None:
    try:
        if number == _signal.SIGCONT and wanted is not None:
            os.tcsetpgrp(wanted, pid)
    except OSError:
        pass
    _signal_each([-pid], number)


def _start(
    argv: list[bytes],
    environment: dict[bytes, bytes],
    streams: list[int],
    tty: int | None,
    background: bool,
) -> int:
    if tty is not None:
        import fcntl
        import termios

        for number in _SIGNALS - {_signal.SIGCHLD, _signal.SIGTERM}:
            _signal.signal(number, _signal.SIG_IGN)
        fcntl.ioctl(tty, termios.TIOCSCTTY, 0)
    program = _find(argv[0], environment.get(b"PATH", b"/usr/local/bin:/usr/bin:/bin"))
    foreground = None if background else tty
    try:
        return _spawn(program, argv, environment, streams, foreground)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return _spawn(b"/bin/sh", [b"sh", program, *argv[1:]], environment, streams, foreground)


def _find(name: bytes, path: bytes) -> bytes:
    if b"/" in name:
        return name
    places = [(directory or b".") + b"/" + name for directory in path.split(b":")]
    for wanted in (os.X_OK, os.F_OK):
        for place in places:
            if os.access(place, wanted) and not os.path.isdir(place):
                return place
    raise FileNotFoundError(errno.ENOENT, "")


def _spawn(
    program: bytes,
    argv: list[bytes],
    environment: dict[bytes, bytes],
    streams: list[int],
    foreground: int | None,
) -> int:
    """In a process group of its own, whose parent is in its session: only such a one can stop."""
    if foreground is None:
        return os.posix_spawn(
            program,
            argv,
            environment,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, *pair) for pair in zip(streams, range(3), strict=True)
            ],
            setpgroup=0,
            setsigmask=(),
            setsigdef=_SIGNALS,
        )
    failure, report = os.pipe()
    if not (pid := os.fork()):
        try:
            os.setpgid(0, 0)
            os.tcsetpgrp(foreground, os.getpid())
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for number in _SIGNALS:
                _signal.signal(number, _signal.SIG_DFL)
            os.execve(program, argv, environment)
        except OSError as error:
            os.write(report, bytes([error.errno or errno.EIO]))
        finally:
            os._exit(127)
    os.close(report)
    code = os.read(failure, 1)
    os.close(failure)
    if code:
        os.waitpid(pid, 0)
        raise OSError(code[0], "")
    return pid


def _adopt_orphans() -> int:
    """Returns a descriptor that becomes readable when a child has news."""
    _libc.prctl(_SET_SUBREAPER, 1, 0, 0, 0)
    bell, rope = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(rope, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    return bell


def _wait(endpoint: _socket.socket, bell: int, due: float | None) -> bool:
    """Whether `endpoint` is readable."""
    poller = select.poll()
    poller.register(endpoint, select.POLLIN)
    poller.register(bell, select.POLLIN)
    ready = dict(poller.poll(None if due is None else max(0, due - time.monotonic()) * 1000))
    if bell in ready:
        os.read(bell, 4096)
    return endpoint.fileno() in ready


def _reap(flags: int) -> tuple[list[tuple[int, int]], bool]:
    """The children's news, and whether none is left."""
    statuses = []
    try:
        while (news := os.waitpid(-1, os.WNOHANG | flags))[0]:
            statuses.append(news)
    except ChildProcessError:
        return statuses, True
    return statuses, False


def _descendants(sparing: "set[int] | tuple[()]" = ()) -> list[int]:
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


def _kill_descendants(sparing: "set[int] | tuple[()]" = ()) -> None:
    """Again and again, since they may be forking."""
    due = time.monotonic() + _KILLING_SECONDS
    while not _reap(0)[1] and time.monotonic() < due and (doomed := _descendants(sparing)):
        _signal_each(doomed, _signal.SIGKILL)
        time.sleep(0.002)


def _signal_each(pids: list[int], *numbers: int) -> None:
    for number in numbers:
        for pid in pids:
            try:
                os.kill(pid, number)
            except OSError:
                continue


def _next_order(channel: _socket.socket) -> "tuple[Any, ...]":
    """Empty once the caller has gone. A start has its descriptors at the end."""
    head, descriptors = _receive(channel, LENGTH.size)
    if not head:
        return ()
    text, size = b"", LENGTH.unpack(head)[0]
    while len(text) < size:
        if not (piece := channel.recv(size - len(text))):
            return ()
        text += piece
    order: tuple[Any, ...] = marshal.loads(text)
    return (*order, descriptors) if descriptors else order


def _receive(endpoint: _socket.socket, size: int) -> tuple[bytes, list[int]]:
    try:
        data, rights, _, _ = endpoint.recvmsg(size, 64, _socket.MSG_CMSG_CLOEXEC)
    except ConnectionError:
        return b"", []
    return data, [fd for _, _, packed in rights for fd in memoryview(packed).cast("i")]
