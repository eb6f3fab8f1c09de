"""Each write and sync that the C loop makes by itself fails, falls short, or ends the daemon."""

import errno
import mmap
import os
import resource
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import cowfs
from tests.support.compiling import shared_library
from tests.support.layouts import LARGE, MIB, SMALL, backdate
from tests.support.modes import TERMS
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import fails_with, opened

PAGE = mmap.PAGESIZE
DATA = b"spoiled!" * (PAGE // 2)
WRITE, FSYNC, FDATASYNC, CHMOD, CHOWN, UTIME = range(1, 7)
_ATTEMPTS = 50
_DEAD_MOUNT = (errno.ENOTCONN, errno.ECONNABORTED)


@dataclass(frozen=True)
class Fault:
    part: int = 0
    error: int = 0
    kill: bool = False


FAULTS = {
    "EIO": Fault(error=errno.EIO),
    "ENOSPC": Fault(error=errno.ENOSPC),
    "short": Fault(part=1000),
    "kill-before": Fault(kill=True),
    "kill-within": Fault(part=PAGE, kill=True),
    "kill-after": Fault(part=len(DATA), kill=True),
}


@dataclass(frozen=True)
class Write:
    """`offset` None is the end of the file."""

    name: str
    offset: int | None
    flags: int = 0
    mapped: bool = False


WRITES = {
    "overwrite": Write("small", PAGE),
    "extend": Write("small", None),
    "append": Write("small", None, os.O_APPEND),
    "new-file": Write("new", None, os.O_CREAT),
    "write-back": Write("small", PAGE, mapped=True),
    "append-to-large": Write("large", None, os.O_APPEND),
}
SYNCS = {
    "fsync": ("small", os.fsync, FSYNC),
    "fdatasync": ("small", os.fdatasync, FDATASYNC),
    "fsync-directory": (".", os.fsync, FSYNC),
}
STEPS = {
    "chmod": (CHMOD, lambda file: os.fchmod(file, 0o400)),
    "chown": (CHOWN, lambda file: os.fchown(file, -1, os.getegid())),
    "utime": (UTIME, lambda file: os.utime(file, (1, 1))),
}


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    source = Path(__file__).with_name("faults.c")
    return shared_library(tmp_path_factory.mktemp("faults") / "faults.so", source)


class Rig:
    """A view whose daemons, and nothing else that the test runs, take orders to fail."""

    def __init__(self, workspace, library, terms):
        (workspace.project / "small").write_bytes(SMALL)
        (workspace.project / "large").write_bytes(LARGE[: MIB + 2 * PAGE])
        backdate(workspace.project)
        self.baseline = snapshot(workspace.project)
        path = workspace.root / "order"
        path.write_bytes(bytes(20))
        with opened(path) as file:
            self.order = mmap.mmap(file, 0)
        preloads = [*workspace.env.get("LD_PRELOAD", "").split(), str(library)]
        self.env = {"LD_PRELOAD": " ".join(preloads), "TEST_FAULT_ORDER": str(path)}
        command = replace(workspace.cowfs, env=workspace.env | self.env)
        self.view = workspace.mount(*TERMS[terms], cowfs=command)
        self.handle = cowfs.open(workspace.project)

    def strike(self, call, fault, act):
        """Whether the fault struck, and what `act` returned or raised."""
        struct.pack_into("4i", self.order, 4, 0, fault.part, fault.error, fault.kill)
        struct.pack_into("i", self.order, 0, call)
        try:
            outcome = act()
        except OSError as error:
            outcome = error
        struck = not self.order[0]
        self.order[0] = 0
        return struck, outcome

    def assert_holds_and_aborts(self, name, content, fault, pid):
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in self.env.items():
                patch.setenv(variable, value)
            status = self.handle.status()
        assert (status.pid != pid, status.tainted_paths) == (fault.kill, [])
        with opened(self.view.path / name, os.O_RDONLY) as file:
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        assert (self.view.path / name).read_bytes() == content
        self.handle.abort()
        assert_same(self.baseline, snapshot(self.view.path))
        assert_same(self.baseline, snapshot(self.view.project))

    def write(self, write, fault):
        pid = self.handle.status().pid
        # The loop has a file on loan only for a moment after the engine has written to it.
        for _ in range(_ATTEMPTS):
            with opened(self.view.path / write.name, os.O_RDWR | write.flags) as file:
                old = os.pread(file, 2 * MIB, 0)
                struck, outcome = self._write_on_loan(file, len(old), write, fault)
            if struck:
                break
            assert not isinstance(outcome, OSError), outcome
            self.handle.abort()
        assert struck, "the loop never made the write"
        old += bytes(PAGE)
        offset = len(old) if write.offset is None else write.offset
        new = old[:offset] + DATA[: fault.part] + old[offset + fault.part :]
        if fault.kill:
            assert isinstance(outcome, OSError), outcome
        elif fault.error:
            assert getattr(outcome, "errno", outcome) == fault.error
        elif write.mapped:
            # The kernel ignores the count of a write-back, so success must mean all of it.
            new = old[:offset] + DATA + old[offset + len(DATA) :]
        elif outcome == len(DATA):
            new = old[:offset] + DATA + old[offset + len(DATA) :]
        else:
            assert outcome == fault.part
        self.assert_holds_and_aborts(write.name, new, fault, pid)

    def _write_on_loan(self, file, size, write, fault):
        offset = size + PAGE if write.offset is None else write.offset
        if not write.mapped:
            os.pwrite(file, bytes(PAGE), size)
            return self.strike(WRITE, fault, lambda: os.pwrite(file, DATA, offset))
        with mmap.mmap(file, size) as pages:
            pages[offset : offset + len(DATA)] = DATA
            os.pwrite(file, bytes(PAGE), size)
            return self.strike(WRITE, fault, pages.flush)

    def step(self, call, step, fault):
        """The engine tries again what the loop has failed at."""
        pid = self.handle.status().pid
        for _ in range(_ATTEMPTS):
            with opened(self.view.path / "new", os.O_RDWR | os.O_CREAT) as file:
                struck, outcome = self.strike(call, fault, lambda: step(file))
            if struck:
                break
            self.handle.abort()
        assert struck, "the loop never took the step"
        assert outcome.errno in _DEAD_MOUNT if fault.kill else outcome is None
        self.assert_holds_and_aborts("new", b"", fault, pid)

    def sync(self, name, sync, call, fault):
        pid = self.handle.status().pid
        (self.view.path / "small").write_bytes(DATA)
        with opened(self.view.path / name, os.O_RDONLY) as file:
            struck, outcome = self.strike(call, fault, lambda: sync(file))
        assert struck
        assert outcome.errno in (_DEAD_MOUNT if fault.kill else [fault.error])
        self.assert_holds_and_aborts("small", DATA, fault, pid)


@pytest.mark.parametrize("terms", TERMS)
def test_failed_native_call_leaves_what_it_reports_and_abort_is_exact(
    workspace, library, mode, terms, request
):
    workspace.mode = mode
    rig = Rig(workspace, library, terms)
    cases = [(act, fault) for fault in FAULTS for act in WRITES]
    cases += [(act, f) for f in FAULTS if f not in ("short", "kill-within") for act in SYNCS]
    if mode == "private":  # There the engine makes every write to a large file.
        cases = [case for case in cases if case[0] != "append-to-large"]
    else:  # In a private view a step is no system call.
        cases += [(act, f) for f in ("EIO", "kill-before", "kill-after") for act in STEPS]
    if not request.config.option.long:  # Each kill costs a new daemon.
        kills = [case for case in cases if FAULTS[case[1]].kill]
        cases = [case for case in cases if case not in kills] + kills[
            list(TERMS).index(terms) :: 11
        ]
    with rig.handle:
        for act, fault in cases:
            try:
                if act in WRITES:
                    rig.write(WRITES[act], FAULTS[fault])
                elif act in STEPS:
                    rig.step(*STEPS[act], FAULTS[fault])
                else:
                    rig.sync(*SYNCS[act], FAULTS[fault])
            except Exception as error:
                error.add_note(f"{act} with {fault}")
                raise
    print(mode, terms, len(cases), "faults")


def test_write_back_that_the_engine_can_only_partly_make_is_an_error(workspace, mode):
    edge = 512 * MIB
    with (workspace.project / "sparse").open("wb") as sparse:
        sparse.truncate(edge + 2 * PAGE)
    workspace.mode = mode
    view = workspace.mount()
    pid = view.status()["pid"]
    with opened(view.path / "sparse") as file, mmap.mmap(file, PAGE, offset=edge) as page:
        os.pwrite(file, b"x", 0)
        limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (edge + 1000, limits[1]))
        page[:] = DATA[:PAGE]
        with fails_with(errno.EFBIG, errno.EIO):
            page.flush()
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
