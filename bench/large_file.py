"""Bytes that cowfs writes for a 4 KiB edit to a very large file, and for its deletion."""

import hashlib
import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.contenders import mounted
from bench.measurement import Measurement, Setup, verify

_MIB = 1 << 20


def _edit(path: Path) -> None:
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(4096))


_CHANGES: dict[str, Callable[[Path], None]] = {"4 KiB edit": _edit, "deletion": Path.unlink}


def measure(setup: Setup) -> Iterator[Measurement]:
    project = setup.scratch / "project"
    project.mkdir()
    large = project / "large"
    with large.open("wb") as file:
        block = random.randbytes(_MIB)
        for _ in range(setup.large_bytes // _MIB):
            file.write(block)
        os.fsync(file.fileno())
    digest, inode = _digest(large), large.stat().st_ino
    samples = defaultdict[str, list[float]](list)
    with mounted(project) as view:
        pid = view.status().pid

        def meters() -> dict[str, int]:
            lines = Path(f"/proc/{pid}/io").read_text().splitlines()
            counters = {key: int(value) for key, value in (line.split(": ") for line in lines)}
            return {
                "store growth": _disk_usage(project.with_suffix(".state"), but=inode),
                "daemon wchar": counters["wchar"],
                "daemon write_bytes": counters["write_bytes"],
            }

        for name, change in _CHANGES.items():
            for _ in range(setup.runs):
                before = meters()
                change(view.path / "large")
                view.checkpoint()  # Whatever the daemon put off is done by now.
                for meter, reading in meters().items():
                    samples[f"{name}: {meter}"].append(max(0, reading - before[meter]))
                verify(len(view.diff().changes) == 1, f"the {name} is a pending change")
                view.abort()
            verify(_digest(large) == digest, f"abort takes back the {name}")
    for name, values in samples.items():
        label = f"{setup.large_bytes // _MIB} MiB file, {name}"
        # write_bytes charges the edit of the project's file as a whole page-cache folio, which can
        # be megabytes in a plain directory too. It is shown because it alone sees mapped writes.
        limit = None if name.endswith("write_bytes") else _MIB
        yield Measurement(label, "through", "bytes", values, limit=limit)


def _disk_usage(directory: Path, *, but: int) -> int:
    """The inode `but` is the project's file: a link to it in the store is no new data."""
    statuses = []
    for path in directory.rglob("*"):
        try:
            statuses.append(path.lstat())
        except FileNotFoundError:
            continue  # Reclaimed in the background.
    return sum({s.st_ino: s.st_blocks * 512 for s in statuses if s.st_ino != but}.values())


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()
