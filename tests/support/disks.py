"""Filesystems on loop images, which can be filled, or lose their power."""

import os
import subprocess
import time
from pathlib import Path

_MAKERS = {
    "ext4": (["mkfs.ext4", "-q", "-m0", "-b4096", "-Elazy_itable_init=0,lazy_journal_init=0"], 64),
    "ext4-seconds": (["mkfs.ext4", "-q", "-I128"], 16),
    "xfs": (["mkfs.xfs", "-q"], 300),  # It makes none smaller.
}


class Disk:
    def __init__(self, directory: Path, kind: str = "ext4", megabytes: int | None = None) -> None:
        self.path = directory / "disk"
        self._image = directory / "disk.image"
        # Another test's mount namespace may keep the filesystem from before a cut alive.
        self._options = "loop,nouuid" if kind == "xfs" else "loop"
        self.path.mkdir()
        command, usual = _MAKERS[kind]
        with open(self._image, "wb") as image:
            image.truncate((megabytes or usual) << 20)
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        subprocess.run([*command, self._image], check=True, env={"PATH": path})
        self._mount()

    def _mount(self) -> None:
        subprocess.run(["mount", "-o", self._options, self._image, self.path], check=True)

    def _writes(self) -> list[str]:
        """How many the device has finished, and how many requests are under way."""
        device = self.path.stat().st_dev
        fields = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text()
        return fields.split()[4::4][:2]

    def cut_power(self) -> None:
        """Go on with only what has reached the device. Nothing may be using the filesystem."""
        copy = self._image.with_suffix(".copy")
        while True:
            before = self._writes()
            subprocess.run(["cp", "--sparse=always", self._image, copy], check=True)
            if before == self._writes() and before[1] == "0":
                break
            time.sleep(0.01)  # The kernel wrote meanwhile, so the copy is of no one instant.
        self.close()
        copy.replace(self._image)
        self._mount()

    def flush(self) -> None:
        subprocess.run(["sync", "--file-system", self.path], check=True)

    def fill(self) -> Path:
        """Take all free space, for the file that is returned."""
        filler = self.path / "filler"
        with open(filler, "ab", buffering=0) as file:
            for size in (1 << 20, 4096, 4096):
                try:
                    while file.write(bytes(size)):
                        pass
                except OSError:
                    os.fsync(file.fileno())
        return filler

    def close(self) -> None:
        subprocess.run(["umount", "-l", self.path], check=True)
