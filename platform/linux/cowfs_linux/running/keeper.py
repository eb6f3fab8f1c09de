"""The caller's end of a keeper, which `program.py` describes."""

import marshal
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Self

from cowfs.errors import Error, UnavailableError
from cowfs.sandbox.enclosure import Event, EventKind, Launch
from cowfs_linux.running import program

_KINDS: tuple[EventKind, ...] = ("exited", "killed", "stopped", "unstartable", "misplaced")
_BOOT = "import marshal,os,sys;d=int(sys.argv[2]);exec(marshal.loads(os.read(d,1<<17)));main(d)"
_MOST_IDLE = 4

NAMESPACE_HINT = (
    "user namespaces may be switched off: on Ubuntu 24.04 and later, allow them with "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` or an AppArmor profile; "
    "a container needs `--cap-add SYS_ADMIN`"
)


def interpreter() -> str:
    """Not a virtual environment's, which the view may cover."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def detached(
    argv: Sequence[str], descriptors: Sequence[int], environment: Mapping[str, str] | None
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd="/",
        env=environment,
        pass_fds=descriptors,
        # Out of reach of the signals that end the caller, after whom it has to clear up.
        start_new_session=True,
    )


class Keeper:
    """An `Enclosure`. By itself it confines nothing.

    With `cover`, a mountpoint and a project, commands find the one at the other's path. A `wrapper`
    is the start of a command line that confines the keeper, and `descriptors` are passed to it.
    """

    def __init__(
        self,
        *,
        cover: tuple[str, str] | None = None,
        wrapper: Sequence[str] = (),
        descriptors: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(None)
        self._turn = threading.Lock()
        self._idle: list[socket.socket] = []
        self._owner = os.getpid()
        with theirs:
            theirs.settimeout(None)
            self._process = self._spawn(theirs, wrapper, descriptors, environment)
        self._dismissal = weakref.finalize(
            self, _dismiss, self._owner, self._process, self._control, self._idle
        )
        try:
            self._greet(cover, confined=bool(wrapper))
        except BaseException:
            self.close()
            raise

    def _spawn(
        self,
        control: socket.socket,
        wrapper: Sequence[str],
        descriptors: Sequence[int],
        environment: Mapping[str, str] | None,
    ) -> subprocess.Popen[bytes]:
        boot = [interpreter(), "-I", "-S", "-c", _BOOT, "cowfs-keeper", str(control.fileno())]
        return detached([*wrapper, *boot], (control.fileno(), *descriptors), environment)

    @property
    def usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    def start(self, launch: Launch) -> "Monitor":
        order = (
            "start",
            [os.fsencode(word) for word in launch.argv],
            os.fsencode(launch.directory),
            launch.environment_bytes(),
            launch.umask,
            None if launch.terminal is None else launch.streams.index(launch.terminal),
            launch.background,
        )
        message = _framed(order)
        while True:
            channel, was_idle = self._channel()
            try:
                sent = socket.send_fds(channel, [message], launch.streams, socket.MSG_NOSIGNAL)
                if sent < len(message):
                    channel.sendall(message[sent:], socket.MSG_NOSIGNAL)
            except BaseException as error:
                channel.close()
                if was_idle and isinstance(error, ConnectionError):
                    continue
                raise
            # A session cannot change its terminal.
            return Monitor(channel, self._idle if launch.terminal is None else None)

    def _channel(self) -> tuple[socket.socket, bool]:
        with suppress(IndexError):
            return self._idle.pop(), True
        ours, theirs = socket.socketpair()
        with self._turn, theirs:
            for end in (ours, theirs):
                end.settimeout(None)
            socket.send_fds(self._control, [program.NEW_MONITOR], [theirs.fileno()])
        return ours, False

    def socket(self, family: socket.AddressFamily) -> socket.socket:
        return socket.socket(fileno=self._descriptor(bytes([family])))

    def directory(self, path: str) -> int:
        return self._descriptor(os.fsencode(path))

    def _descriptor(self, order: bytes) -> int:
        with self._turn:
            self._control.send(order, socket.MSG_NOSIGNAL)
            reply, made, _, _ = socket.recv_fds(self._control, program.EVENT.size, 1)
        if not made:
            code = program.EVENT.unpack(reply)[1] if reply else 0
            raise OSError(code, os.strerror(code) if code else "the commands' keeper has died")
        os.set_inheritable(made[0], False)
        return made[0]

    def close(self) -> None:
        self._dismissal()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _greet(self, cover: tuple[str, str] | None, *, confined: bool) -> None:
        mountpoint, project = map(os.fsencode, cover or ("", ""))
        code = SourceFileLoader(program.__name__, program.__file__).get_code(program.__name__)
        reply = b""
        with suppress(ConnectionError):
            for message in (code, (mountpoint, project, confined)):
                self._control.send(marshal.dumps(message), socket.MSG_NOSIGNAL)
            reply = self._control.recv(program.EVENT.size)
        assert self._process.stderr is not None
        with self._process.stderr as complaints:
            if not reply:
                last = os.fsdecode(complaints.read()).strip().rpartition("\n")[2]
                raise Error(last or "the commands' keeper died while starting")
        if failure := program.EVENT.unpack(reply)[1]:
            raise UnavailableError(
                f"no mount namespace can be had: {os.strerror(failure)}", hint=NAMESPACE_HINT
            )


class Monitor:
    """A `Process`. Its channel goes back to `idle` when the command has ended."""

    def __init__(self, channel: socket.socket, idle: list[socket.socket] | None) -> None:
        self._channel: socket.socket | None = channel
        self._descriptor = channel.fileno()
        self._idle = idle
        self._ended = False
        self._turn = threading.RLock()

    def fileno(self) -> int:
        return self._descriptor

    def event(self) -> Event:
        assert self._channel is not None
        data = b""
        with suppress(ConnectionError):
            data = self._channel.recv(program.EVENT.size, socket.MSG_WAITALL)
        if len(data) < program.EVENT.size:
            raise Error("the process that watched over the command was killed, and so was that")
        kind, value = program.EVENT.unpack(data)
        self._ended = kind != program.STOPPED
        return Event(_KINDS[kind], value)

    def signal(self, number: int) -> None:
        self._tell("signal", int(number))

    def end(self) -> None:
        self._tell("end")

    def close(self) -> None:
        with self._turn:
            channel, self._channel = self._channel, None
        if channel is None:
            return
        if self._ended and self._idle is not None and len(self._idle) < _MOST_IDLE:
            self._idle.append(channel)
            return
        with channel, suppress(OSError):
            channel.shutdown(socket.SHUT_WR)
            while channel.recv(64):
                pass

    def _tell(self, *order: object) -> None:
        with self._turn, suppress(OSError):
            if self._channel is not None:
                self._channel.sendall(_framed(order), socket.MSG_NOSIGNAL)


def _framed(order: tuple[object, ...]) -> bytes:
    text = marshal.dumps(order)  # type: ignore[arg-type]
    return program.LENGTH.pack(len(text)) + text


def _dismiss(
    owner: int,
    process: subprocess.Popen[bytes],
    control: socket.socket,
    idle: list[socket.socket],
) -> None:
    """A fork of the caller only lets go."""
    if owner == os.getpid():
        control.shutdown(socket.SHUT_RDWR)
    for endpoint in (control, *idle):
        endpoint.close()
    idle.clear()
    if owner == os.getpid():
        process.wait()
