"""One lasting container, whose first process is a keeper.

The engine starts only that. Commands get their streams and variables from the keeper, so they
behave as in any other isolation, and none pays for the engine's start. When the caller dies the
keeper ends, and the engine removes the container.
"""

import marshal
import os
import select
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from msgspec.structs import replace

from cowfs.errors import UnavailableError, UsageError
from cowfs.posix.commands import Monitor, detached
from cowfs.sandbox.enclosure import Launch, Place
from cowfs.sandbox.policy import Policy
from cowfs_linux.running.container import entry
from cowfs_linux.running.container.engine import find_engine, find_image, last_words
from cowfs_linux.running.container.options import run_options, uncovered
from cowfs_linux.running.container.python import ROOT, lend_python
from cowfs_linux.running.keeper import Keeper

_PORCH = f"{ROOT}/porch"
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PROPAGATION = (
    "new mounts do not reach a rootless engine unless `/` is shared: run"
    " `sudo mount --make-rshared /`, and restart the engine"
    " (`podman system migrate`, which stops your containers)"
)


class Containers(Keeper):
    """An `Enclosure`. It leaves out the limits that `shortcomings` names."""

    def __init__(self, policy: Policy, places: Sequence[Place], project: str) -> None:
        if not policy.container.image:
            raise UsageError(
                "isolation container needs an image",
                hint="name one with --image, or with `image` under [container] in the settings",
            )
        self._policy = policy
        self._places = uncovered(places)
        self._project = project
        self._engine = find_engine(policy.container.engine)
        self._image = find_image(self._engine, policy.container.image)
        super().__init__(wrapper=self._engine.command)

    def start(self, launch: Launch) -> Monitor:
        environment = {"PATH": _USUAL_PATH} | self._image.environment | launch.environment
        return super().start(replace(launch, environment=environment))

    def _spawn(self, control: socket.socket, *_: object) -> subprocess.Popen[bytes]:
        with _porch() as (porch, listener):
            python = lend_python()
            mounts = [*_mounts(self._places, porch), Place(_PORCH, "read", str(porch))]
            errand = self._errand(mounts)
            options = run_options(self._engine, self._policy, [*mounts, *python.places])
            loader, *arguments = (*python.command, f"{_PORCH}/entry.py", f"{_PORCH}/socket")
            run = ["run", *options, f"--entrypoint={loader}", self._image.id, *arguments]
            client = detached([*self._engine.command, *run], (), None)
            try:
                with listener:
                    self._admit(client, listener, control, errand)
            except BaseException:
                # A container that is still starting finds nobody to call, and ends.
                control.shutdown(socket.SHUT_RDWR)
                client.communicate()
                raise
            return client

    def _errand(self, mounts: Sequence[Place]) -> bytes:
        """What `entry.py` is to check and to make."""
        try:
            devices = {os.fsencode(m.path): os.stat(m.source).st_dev for m in mounts if m.source}
        except OSError as error:
            raise UnavailableError(
                f"a path cannot be shown in the container: {error.strerror}", paths=[error.filename]
            ) from None
        named = [(os.fsencode(place.path), place) for place in self._places]
        links = {path: os.fsencode(p.source) for path, p in named if p.access == "link"}
        files = {path: p.content for path, p in named if p.access == "file"}
        return marshal.dumps((devices, links, files))

    def _admit(
        self,
        client: subprocess.Popen[bytes],
        listener: socket.socket,
        control: socket.socket,
        errand: bytes,
    ) -> None:
        assert client.stderr is not None
        complaints, reply = b"", b""
        poller = select.poll()
        for source in (listener, client.stderr):
            poller.register(source, select.POLLIN)
        while not reply:
            if listener.fileno() in dict(poller.poll()):
                reply = _hand_over(listener.accept()[0], control, errand)
            elif more := os.read(client.stderr.fileno(), 1 << 16):
                complaints += more
            else:
                reason = last_words(complaints)
                raise UnavailableError(
                    f"{self._engine.name} could not start the container: {reason}",
                    # Podman misses a source that we have just seen.
                    hint=_PROPAGATION if reason.startswith("statfs ") else None,
                )
        # Otherwise the command would work in the empty directory beneath a mountpoint.
        if astray := [os.fsdecode(path) for path in marshal.loads(reply)]:
            what = "the view" if self._project in astray else "these paths"
            raise UnavailableError(
                f"{self._engine.name} does not see {what}",
                paths=astray,
                hint=_PROPAGATION,
            )


@contextmanager
def _porch() -> Iterator[tuple[Path, socket.socket]]:
    """What the container needs until it has started. Its mounts outlast their sources' names."""
    with (
        tempfile.TemporaryDirectory(prefix="cowfs-") as porch,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        shutil.copyfile(entry.__file__, f"{porch}/entry.py")
        directory = os.open(porch, os.O_PATH)
        try:
            listener.bind(f"/proc/self/fd/{directory}/socket")  # Short, whatever TMPDIR is.
        finally:
            os.close(directory)
        listener.listen()
        Path(porch, "file").touch(0)
        os.mkdir(f"{porch}/directory", 0)
        try:
            yield Path(porch), listener
        finally:
            os.rmdir(f"{porch}/directory")  # Removing the tree would first make it readable.


def _mounts(places: Sequence[Place], porch: Path) -> Iterator[Place]:
    """A blocked place shows something that nobody may open, unless there are places below it."""
    for place in places:
        if place.access == "blocked":
            is_passed = any(PurePath(place.path) in PurePath(p.path).parents for p in places)
            closed = porch / ("directory" if place.is_directory else "file")
            yield replace(place, source="" if is_passed else str(closed))
        elif place.access not in ("link", "file"):
            yield place


def _hand_over(visitor: socket.socket, control: socket.socket, errand: bytes) -> bytes:
    """The reply, which is empty if the container has died."""
    with visitor, visitor.makefile("rb") as reply, suppress(ConnectionError):
        visitor.settimeout(None)
        socket.send_fds(visitor, [b"k"], [control.fileno()], socket.MSG_NOSIGNAL)
        visitor.sendall(errand, socket.MSG_NOSIGNAL)
        visitor.shutdown(socket.SHUT_WR)
        return reply.read()
    return b""
