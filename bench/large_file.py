"""Bytes that cowfs writes for a 4 KiB edit to a very large file, and for its deletion."""

import hashlib
import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cowfs
from bench.measurement import Measurement, Setup, verify
from bench.meters import disk_usage, io_counters
from bench.sites import mounted

_MIB = 1 << 20
_EDIT = 4096


class _Tally:
    """Collects what each metered step makes one view write."""

    def __init__(self, view: cowfs.View) -> None:
        self._status = view.status()
        self._project = view.project
        self._inode = (view.project / "large").stat().st_ino
        self._samples = defaultdict[str, list[float]](list)

    @contextmanager
    def metering(self, step: str) -> Iterator[None]:
        before = self._read()
        yield
        for meter, reading in self._read().items():
            self._samples[f"{step}: {meter}"].append(max(0, reading - before[meter]))

    def measurements(self, size: int, limit: int) -> Iterator[Measurement]:
        for name, values in self._samples.items():
            # write_bytes charges the edit of the project's file as a whole page-cache folio, which
            # can be megabytes in a plain directory too. It is shown for mapped writes' sake.
            target = None if name.endswith("write_bytes") else limit
            label = f"{size // _MIB} MiB file, {name}"
            yield Measurement(label, self._status.mode, "bytes", values, limit=target)

    def _read(self) -> dict[str, int]:
        assert self._status.pid is not None
        counters = io_counters(self._status.pid)
        return {
            # A link in the store to the project's own file is no new data.
            "store growth": disk_usage(self._project.with_suffix(".state"), but=self._inode),
            "daemon wchar": counters["wchar"],
            "daemon write_bytes": counters["write_bytes"],
        }


def measure(setup: Setup) -> Iterator[Measurement]:
    project = setup.scratch / "project"
    project.mkdir()
    with (project / "large").open("wb") as file:
        block = random.randbytes(_MIB)
        for _ in range(setup.large_bytes // _MIB):
            file.write(block)
        os.fsync(file.fileno())
    if "through" in setup.contenders:
        yield from _aborted(project, setup).measurements(setup.large_bytes, _MIB)
    if "private" in setup.contenders:
        yield from _published(project, setup).measurements(setup.large_bytes, 2 * _MIB)


def _aborted(project: Path, setup: Setup) -> _Tally:
    changes: dict[str, Callable[[Path], None]] = {
        "4 KiB edit": lambda path: _write(path, setup.large_bytes // 2, bytes(_EDIT)),
        "deletion": Path.unlink,
    }
    digest = _digest(project / "large")
    with mounted(project, "through") as view:
        tally = _Tally(view)
        for name, change in changes.items():
            for _ in range(setup.runs):
                with tally.metering(name):
                    change(view.path / "large")
                    view.checkpoint()  # Whatever the daemon put off is done by now.
                verify(len(view.diff().changes) == 1, f"the {name} is a pending change")
                view.abort()
            verify(_digest(project / "large") == digest, f"abort takes back the {name}")
    return tally


def _published(project: Path, setup: Setup) -> _Tally:
    large = project / "large"
    with mounted(project, "private") as view:
        tally = _Tally(view)
        for run in range(setup.runs):
            offset, data = setup.large_bytes // (run + 2), random.randbytes(_EDIT)
            expected = _digest(large, offset, data)
            with tally.metering("4 KiB edit and commit"):
                _write(view.path / "large", offset, data)
                view.commit()
            verify(_digest(large) == expected, "the commit publishes the edit and nothing else")
    return tally


def _write(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def _digest(path: Path, offset: int = 0, data: bytes = b"") -> bytes:
    """Of the file as it would be with `data` written at `offset`."""
    digest = hashlib.sha1()
    with path.open("rb") as file:
        while piece := file.read(min(_MIB, offset - file.tell())):
            digest.update(piece)
        digest.update(data)
        file.seek(offset + len(data))
        return hashlib.file_digest(file, lambda: digest).digest()
