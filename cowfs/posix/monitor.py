"""A monitor: the process that runs one command at a time, and ends all that descends from it.

When its caller dies the channel closes, and everything is killed. This imports nothing of cowfs,
which a sandbox may hide, and little else.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import errno
import marshal
import os
import select
import struct
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

LENGTH = struct.Struct("=I")
EVENT = struct.Struct("=ii")
EXITED, KILLED, STOPPED, UNSTARTABLE, MISPLACED = range(5)

_LINGER_SECONDS = 0.5
"""After the command, for the likes of `> >(tee log)` to finish."""
_GRACE_SECONDS = 2
_KILLING_SECONDS = 10
_LOOK_SECONDS = 0.02
_SIGNALS = {*range(1, 32)} - {_signal.SIGKILL, _signal.SIGSTOP}


class Family:
    """The processes that descend from this one.

    Where it `adopts` their orphans, none is left once it has no child. Elsewhere `members` may
    need the `marks`, which are variables for each command.
    """

    def __init__(
        self,
        members: "Callable[[], list[int]]",
        *,
        adopts: bool,
        marks: "dict[bytes, bytes] | None" = None,
    ) -> None:
        self.members = members
        self.adopts = adopts
        self.marks = marks or {}


def serve(channel: _socket.socket, family: Family) -> "NoReturn":
    """This process has to lead a session of its own."""
    try:
        bell = hang_bell()
        while order := _next_order(channel):
            # Any other order was meant for a command that has ended.
            if order[0] == "start":
                channel.sendall(EVENT.pack(*_attend(channel, bell, family, *order[1:])))
    finally:
        try:
            kill(family)
        finally:
            os._exit(0)


def hang_bell() -> int:
    """Returns a descriptor that becomes readable when a child has news."""
    bell, rope = os.pipe()
    os.set_blocking(rope, False)
    _signal.set_wakeup_fd(rope, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    return bell


def kill(family: Family) -> None:
    """Again and again, since they may be forking."""
    due = time.monotonic() + _KILLING_SECONDS
    while not (reap(0)[1] and family.adopts) and time.monotonic() < due:
        if not (doomed := family.members()):
            return
        _signal_each(doomed, _signal.SIGKILL)
        time.sleep(0.002)


def _attend(
    channel: _socket.socket,
    bell: int,
    family: Family,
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
            pid = _start(argv, environment | family.marks, streams, tty, background)
        except OSError as error:
            return UNSTARTABLE, error.errno or 0
    finally:
        os.chdir("/")
        for stream in streams:
            os.close(stream)
    outcome, due, asked = (KILLED, int(_signal.SIGKILL)), None, False
    wanted, childless = None, False
    while True:
        # No bell rings for the end of one that is not our child.
        ready = wait(channel, bell, time.monotonic() + _LOOK_SECONDS if childless else due)
        statuses, childless = reap(os.WUNTRACED)
        for status in (status for child, status in statuses if child == pid):
            if os.WIFSTOPPED(status):
                wanted = tty if os.WSTOPSIG(status) in (_signal.SIGTTIN, _signal.SIGTTOU) else None
                channel.sendall(EVENT.pack(STOPPED, os.WSTOPSIG(status)))
                continue
            code = os.waitstatus_to_exitcode(status)
            outcome = (KILLED, -code) if code < 0 else (EXITED, code)
            due = due or time.monotonic() + _LINGER_SECONDS
        if childless and (family.adopts or not family.members()):
            return outcome
        order = _next_order(channel) if ready else ("wait",)
        if not order:
            raise EOFError
        if order[0] == "signal":
            _signal_command(pid, order[1], wanted)
        overdue = due is not None and time.monotonic() >= due
        if asked and overdue:
            kill(family)
            return outcome
        if not asked and (overdue or order[0] == "end"):
            # An interactive shell heeds only the hangup.
            hangup = () if tty is None else (_signal.SIGHUP,)
            _signal_each(family.members(), _signal.SIGTERM, *hangup, _signal.SIGCONT)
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


def wait(endpoint: _socket.socket, bell: int, due: float | None) -> bool:
    """Whether `endpoint` is readable."""
    poller = select.poll()
    poller.register(endpoint, select.POLLIN)
    poller.register(bell, select.POLLIN)
    ready = dict(poller.poll(None if due is None else max(0, due - time.monotonic()) * 1000))
    if bell in ready:
        os.read(bell, 4096)
    return endpoint.fileno() in ready


def reap(flags: int) -> tuple[list[tuple[int, int]], bool]:
    """The children's news, and whether none is left."""
    statuses = []
    try:
        while (news := os.waitpid(-1, os.WNOHANG | flags))[0]:
            statuses.append(news)
    except ChildProcessError:
        return statuses, True
    return statuses, False


def _signal_each(pids: list[int], *numbers: int) -> None:
    for number in numbers:
        for pid in pids:
            try:
                os.kill(pid, number)
            except OSError:
                continue


def _next_order(channel: _socket.socket) -> "tuple[Any, ...]":
    """Empty once the caller has gone. A start has its descriptors at the end."""
    head, descriptors = receive(channel, LENGTH.size)
    if not head:
        return ()
    text, size = b"", LENGTH.unpack(head)[0]
    while len(text) < size:
        if not (piece := channel.recv(size - len(text))):
            return ()
        text += piece
    order: tuple[Any, ...] = marshal.loads(text)
    return (*order, descriptors) if descriptors else order


def receive(endpoint: _socket.socket, size: int) -> tuple[bytes, list[int]]:
    try:
        data, rights, _, _ = endpoint.recvmsg(size, 64)
    except ConnectionError:
        return b"", []
    descriptors = [fd for _, _, packed in rights for fd in memoryview(packed).cast("i")]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return data, descriptors
