"""Load on a mount: writers of every kind, each a process, that count their acknowledged calls.

A *script* is a seeded generator that yields after each call that changes something, in a directory
of its own. So a plain directory can replay it, and tell what a given count must have left behind.
The *rivals* share one directory, do anything at all, and put up with what they do to each other.
"""

import errno
import mmap
import os
import resource
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random

KIB, MIB = 1 << 10, 1 << 20
_NOISE = Random(0).randbytes(MIB + 256 * KIB)
_MAPPED = 64 * KIB
_DEAD_MOUNT = (errno.ENOTCONN, errno.ECONNABORTED)
_RIVALRY = (
    *(errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY, errno.ESTALE, errno.ENODATA),
    *(errno.EISDIR, errno.ENOTDIR, errno.EINVAL),
    # The kernel's answer while it still has two directories nested as they were before an abort.
    errno.ELOOP,
)


def furnish(directory: Path) -> None:
    """What a writer expects to find. `large` is above the size that is saved whole."""
    (directory / "old/inner").mkdir(parents=True)
    for name in ("a", "b", "old/c", "old/inner/d"):
        (directory / name).write_text(name)
    (directory / "small").write_bytes(_NOISE[:_MAPPED])
    (directory / "large").write_bytes(_NOISE)


def _noise(random: Random, most: int) -> bytes:
    start = random.randrange(MIB - most)
    return _NOISE[start : start + random.randint(1, most)]


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    file = os.open(path, flags, 0o644)
    try:
        yield file
    finally:
        os.close(file)


def _allocate(file: int, offset: int, length: int) -> None:
    try:
        os.posix_fallocate(file, offset, length)
    except OSError as error:
        if error.errno == errno.EBADF:
            os.fstat(file)  # Where glibc stands in for the call, it hides this one's error.
        raise


def _copy(source: int, file: int, length: int, offset: int) -> None:
    """Without the call in FUSE, the kernel writes page by page, and a kill makes it come short."""
    done = 0
    while done < length:
        done += os.copy_file_range(source, file, length - done, done, offset + done)


def _write(file: int, content: bytes, offset: int) -> None:
    """A write that the daemon's death cuts short is not acknowledged: its rest fails."""
    while content:
        count = os.pwrite(file, content, offset)
        content, offset = content[count:], offset + count


def overwrites(root, random):
    with _opened(root / "large", os.O_RDWR) as large, _opened(root / "small", os.O_RDWR) as small:
        while True:
            _write(large, _noise(random, 200 * KIB), random.randrange(len(_NOISE)))
            yield
            _write(small, _noise(random, 9 * KIB), random.randrange(_MAPPED))
            yield


def appends(root, random):
    flags = os.O_WRONLY | os.O_APPEND
    with _opened(root / "large", flags) as large, _opened(root / "a", flags) as small:
        while True:
            file = random.choice([large, small])
            _write(file, _noise(random, 5 * KIB), 0)
            yield
            if random.random() < 0.05:
                random.choice([os.fsync, os.fdatasync])(file)


def saves(root, random):
    """As editors do it: in place, and by renaming a draft."""
    while True:
        name = random.choice(["a", "draft"])
        with _opened(root / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            yield
            _write(file, _noise(random, 20 * KIB), 0)
            yield
        if name == "draft":
            os.rename(root / name, root / random.choice(["b", "large", "old/c"]))
            yield


def names(root, random):
    while True:
        file = root / random.choice(["a", "small", "large"])
        yield os.mkdir(root / "new")
        yield os.link(file, root / "new/link")
        yield os.unlink(file)
        yield os.rename(root / "old", root / "new/old")
        yield os.symlink(str(random.random()), root / "new/old/symlink")
        yield os.mkfifo(root / "fifo")
        yield os.rename(root / "fifo", root / "new/old/symlink")
        yield os.rename(root / "new/link", file)
        yield os.rename(root / "new/old", root / "old")
        yield os.unlink(root / "old/symlink")
        yield os.rmdir(root / "new")


def attributes(root, random):
    while True:
        path = root / random.choice(["a", "large", "old"])
        yield os.chmod(path, 0o700 | random.randrange(0o100))
        yield os.setxattr(path, "user.kept", _noise(random, 50))
        yield os.setxattr(path, "user.passing", b"")
        yield os.utime(path, (1, random.randrange(1 << 30)))
        yield os.removexattr(path, "user.passing")


def sizes(root, random):
    with _opened(root / "large", os.O_RDWR) as large, _opened(root / "small", os.O_RDWR) as small:
        while True:
            yield os.ftruncate(large, MIB + random.randrange(256 * KIB))
            yield _allocate(large, MIB, random.randint(1, 256 * KIB))
            yield _copy(small, large, 8 * KIB, random.randrange(MIB))
            yield os.ftruncate(small, 8 * KIB + random.randrange(_MAPPED))


def mapped(root, random):
    with _opened(root / "small", os.O_RDWR) as small, _opened(root / "large", os.O_RDWR) as large:
        maps = [mmap.mmap(file, _MAPPED) for file in (small, large)]
    while True:
        pages = random.choice(maps)
        pages[random.randrange(_MAPPED)] = random.randrange(256)
        yield pages.flush()


SCRIPTS = {
    script.__name__: script
    for script in (overwrites, appends, saves, names, attributes, sizes, mapped)
}


def rival(root, random):
    places = ["", "", "old/", "old/inner/", "new/"]

    def file():
        return root / (random.choice(places) + random.choice(["a", "b", "c", "d", "large"]))

    def directory():
        return root / random.choice(["old", "old/inner", "new", "new/inner"])

    def write(flags):
        with _opened(file(), os.O_WRONLY | flags) as opened:
            for _ in range(random.randint(1, 8)):
                _write(opened, _noise(random, 20 * KIB), random.randrange(_MAPPED))
            if random.random() < 0.05:
                os.fsync(opened)

    acts = [
        lambda: write(0),
        lambda: write(os.O_CREAT | os.O_APPEND),
        lambda: write(os.O_CREAT | os.O_TRUNC),
        lambda: file().read_bytes(),
        lambda: os.truncate(file(), random.randrange(2 * MIB)),
        lambda: os.rename(file(), file()),
        lambda: os.link(file(), file()),
        lambda: os.unlink(file()),
        lambda: os.chmod(file(), 0o600 | random.randrange(0o100)),
        lambda: os.setxattr(file(), "user.rival", _noise(random, 50)),
        lambda: os.mkdir(directory()),
        lambda: os.rmdir(directory()),
        lambda: os.rename(directory(), directory()),
        lambda: [entry.stat() for entry in os.scandir(directory())],
    ]
    while True:
        try:
            random.choice(acts)()
        except OSError as error:
            if error.errno not in _RIVALRY:
                raise
        else:
            yield


def dirtier(root, random):
    """Keeps pages dirty, in the one file that the rivals leave alone, and never syncs them."""
    with _opened(root / "small", os.O_RDWR) as file:
        pages = mmap.mmap(file, _MAPPED)
    while True:
        pages[random.randrange(_MAPPED)] = random.randrange(256)
        yield os.sched_yield()


_KINDS = SCRIPTS | {"rival": rival, "dirtier": dirtier}


def directory_of(kind: str) -> str:
    return kind if kind in SCRIPTS else "shared"


def steps(kinds: Sequence[str], index: int, root: Path, seed: int) -> Iterator[object]:
    return _KINDS[kinds[index]](root / directory_of(kinds[index]), Random(f"{seed} {index}"))


class Writers:
    """The running writers. They share a word each with this process, and one that says stop."""

    def __init__(self, kinds: Sequence[str], root: Path, seed: int, env: dict[str, str]) -> None:
        self.kinds = kinds
        with open(os.memfd_create("counts"), "r+b") as shared:
            shared.truncate(8 * (len(kinds) + 1))
            self._words = memoryview(mmap.mmap(shared.fileno(), 0)).cast("Q")
            arguments = [str(shared.fileno()), root, str(seed), *kinds]
            self._process = subprocess.Popen(
                [sys.executable, "-SP", __file__, *arguments],
                env=env,
                pass_fds=[shared.fileno()],
                stderr=subprocess.PIPE,
                text=True,
                process_group=0,
            )

    def counts(self) -> list[int]:
        return self._words[:-1].tolist()

    def all_exceed(self, counts: Sequence[int]) -> bool:
        if select.select([self._process.stderr], [], [], 0)[0]:
            self.finish()
        return all(now > before for now, before in zip(self.counts(), counts, strict=True))

    def finish(self, *, killed: bool = False) -> None:
        """Stop them. They must have met no error, or else only that of a `killed` daemon."""
        self._words[-1] = 1
        for line in (complaints := self._process.communicate(timeout=60)[1]).splitlines():
            assert killed and line == "dead mount", complaints

    def __enter__(self) -> "Writers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.__exit__(None, None, None)


def _work(kinds: list[str], index: int, root: Path, seed: int, words: memoryview) -> None:
    try:
        for _ in steps(kinds, index, root, seed):
            words[index] += 1
            if words[-1]:
                break
    except OSError as error:
        # The kernel reports any failed write-back as EIO.
        syncs = kinds[index] == "mapped" and error.errno == errno.EIO
        if error.errno not in _DEAD_MOUNT and not syncs:
            raise
        os.write(2, b"dead mount\n")


def _main(shared: str, root: str, seed: str, *kinds: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    words = memoryview(mmap.mmap(int(shared), 0)).cast("Q")
    for index in range(len(kinds)):
        if not os.fork():
            _work(list(kinds), index, Path(root), int(seed), words)
            os._exit(0)
    for _ in kinds:
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) == -signal.SIGBUS:
            os.write(2, b"dead mount\n")
        elif status:
            os.write(2, f"a writer ended with status {status}\n".encode())


if __name__ == "__main__":
    _main(*sys.argv[1:])
