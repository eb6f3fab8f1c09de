"""The caller's end of a keeper, which `program.py` describes."""

import marshal
import os
import socket
import subprocess
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Self

from cowfs.errors import Error, UnavailableError
from cowfs.posix import monitor
from cowfs.posix.commands import Monitor, detached, interpreter, start
from cowfs.sandbox.enclosure import Launch
from cowfs_linux.running import program

_BOOT = "import marshal,os,sys;d=int(sys.argv[2]);exec(marshal.loads(os.read(d,1<<17)));main(d)"

NAMESPACE_HINT = (
    "user namespaces may be switched off: on Ubuntu 24.04 and later, allow them with "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` or an AppArmor profile; "
    "a container needs `--cap-add SYS_ADMIN`"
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

    def start(self, launch: Launch) -> Monitor:
        return start(launch, self._idle, self._new_channel)

    def _new_channel(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._turn, theirs:
            for end in (ours, theirs):
                end.settimeout(None)
            socket.send_fds(self._control, [program.NEW_MONITOR], [theirs.fileno()])
        return ours

    def socket(self, family: socket.AddressFamily) -> socket.socket:
        return socket.socket(fileno=self._descriptor(bytes([family])))

    def directory(self, path: str) -> int:
        return self._descriptor(os.fsencode(path))

    def _descriptor(self, order: bytes) -> int:
        with self._turn:
            self._control.send(order, socket.MSG_NOSIGNAL)
            reply, made, _, _ = socket.recv_fds(self._control, monitor.EVENT.size, 1)
        if not made:
            code = monitor.EVENT.unpack(reply)[1] if reply else 0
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
        code, monitors = (
            SourceFileLoader(module.__name__, str(module.__file__)).get_code(module.__name__)
            for module in (program, monitor)
        )
        reply = b""
        with suppress(ConnectionError):
            for message in (code, (monitors, mountpoint, project, confined)):
                self._control.send(marshal.dumps(message), socket.MSG_NOSIGNAL)
            reply = self._control.recv(monitor.EVENT.size)
        assert self._process.stderr is not None
        with self._process.stderr as complaints:
            if not reply:
                last = os.fsdecode(complaints.read()).strip().rpartition("\n")[2]
                raise Error(last or "the commands' keeper died while starting")
        if failure := monitor.EVENT.unpack(reply)[1]:
            raise UnavailableError(
                f"no mount namespace can be had: {os.strerror(failure)}", hint=NAMESPACE_HINT
            )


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
