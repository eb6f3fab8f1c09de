"""Feed the C loop seeded, mutated FUSE requests over a socket pair: decoder_fuzz.py SEED COUNT.

The requests are laid out here from the kernel's protocol, independently of `native/`. A whole one
must reach its handler with the names that were sent, and one that is cut short must reach none.
"""

import errno
import mmap
import os
import resource
import socket
import struct
import sys
import threading
from collections import Counter
from random import Random
from types import SimpleNamespace

from cowfs_linux import _native
from cowfs_linux.protocol import OPCODES

_IN = struct.Struct("=IIQQIII4x")
_OUT = struct.Struct("=IiQ")
_FILE_LIMIT = 1 << 16
_CODES = {name: code for code, name in OPCODES.items()}
_EDGES = [0, 1, 2, 7, 8, 255, 4096, 1 << 20, (1 << 20) + 8192, (1 << 20) + 8193]
_EDGES += [(1 << bits) - less for bits in (31, 32, 63, 64) for less in (0, 1)]

# The fixed fields, the number of names after them, and the field that counts the data after those.
DECODED = {
    "LOOKUP": ("", 1, None),
    "GETATTR": ("", 0, None),
    "SETATTR": ("IIQQQQQQIIIIIIII", 0, None),
    "READLINK": ("", 0, None),
    "SYMLINK": ("", 2, None),
    "MKNOD": ("IIII", 1, None),
    "MKDIR": ("II", 1, None),
    "UNLINK": ("", 1, None),
    "RMDIR": ("", 1, None),
    "RENAME": ("Q", 2, None),
    "LINK": ("Q", 1, None),
    "READ": ("QQIIQII", 0, None),
    "WRITE": ("QQIIQII", 0, 2),
    "STATFS": ("", 0, None),
    "RELEASE": ("", 0, None),
    "FSYNC": ("QII", 0, None),
    "SETXATTR": ("II", 1, 0),
    "GETXATTR": ("II", 1, None),
    "LISTXATTR": ("II", 0, None),
    "REMOVEXATTR": ("", 1, None),
    "READDIR": ("QQIIQII", 0, None),
    "FSYNCDIR": ("QII", 0, None),
    "CREATE": ("IIII", 1, None),
    "FALLOCATE": ("QQQII", 0, None),
    "READDIRPLUS": ("QQIIQII", 0, None),
    "RENAME2": ("QII", 2, None),
    "LSEEK": ("QQII", 0, None),
    "COPY_FILE_RANGE": ("QQQQQQQ", 0, None),
    "TMPFILE": ("IIII", 0, None),
}
OTHERS = {"INIT": "IIIII", "IOCTL": "QIIQII", "FORGET": "Q", "BATCH_FORGET": "II" + "QQ" * 300}
_ON_LOAN = ("READ", "WRITE", "LSEEK", "GETATTR", "SETATTR", "GETXATTR", "RELEASE")
_MAKER = os.getpid()
_SILENT = ("FORGET", "BATCH_FORGET")


def number(random, bits=64):
    drawn = random.choice([random.choice(_EDGES), random.randrange(5000), random.getrandbits(bits)])
    return drawn % (1 << bits)


class Handlers:
    """They record each call, and answer with extreme values or an error."""

    def __init__(self, random, file):
        self.random, self.file, self.calls, self.lend = random, file, [], None
        self.deferring, self.share_deferred = True, 0.1

    def pay_barrier(self):
        self.deferring = False

    def defer_barriers(self):
        self.deferring = True

    def rejected(self, node):
        """A notice that a write on loan failed, which is no request."""

    def forget(self, packed):
        assert len(packed) % 16 == 0

    def __getattr__(self, method):
        def handle(node, *arguments):
            self.calls.append([bytes(a) for a in arguments if isinstance(a, bytes | memoryview)])
            if method in ("read", "write", "lseek") and node < 4:
                self.lend(node)
            deferrable = self.deferring and method != "negotiate"
            if deferrable and self.random.random() < self.share_deferred:
                raise OSError(errno.EINPROGRESS, "")
            if self.random.random() < 0.15:
                raise OSError(self.random.choice([None, -1, 0, errno.ENOSYS, 28, 1 << 70]), "")
            return self._result(method, arguments)

        return handle

    def _status(self):
        fields = "ino mode nlink uid gid rdev size blocks atime_ns mtime_ns ctime_ns".split()  # noqa: SIM905
        scales = [1, 1, -1, 1 << 20]
        return SimpleNamespace(
            **{f"st_{field}": number(self.random) * self.random.choice(scales) for field in fields}
        )

    def _entry(self):
        return number(self.random), self.random.choice([None, self._status()]), number(self.random)

    def _result(self, method, arguments):
        random = self.random
        match method:
            case "lookup" | "create" | "tmpfile" | "make" | "link":
                return self._entry()
            case "getattr" | "setattr":
                return self._status(), number(random)
            case "readdir":
                count = min(arguments[1] // 408, random.randrange(20))
                return [(b"n" * random.randint(1, 255), 1, *self._entry()) for _ in range(count)]
            case "read" | "readlink" | "getxattr" | "listxattr":
                return bytes(random.randrange(5000))
            case "statfs":
                return os.fstatvfs(self.file)
            case "descriptor_to_sync":
                return os.dup(self.file)
            case "write" | "copy" | "lseek" | "negotiate":
                return number(random, 63)
        return None


def draft(random, name):
    """A well-formed body with any values in it."""
    fields, names, counter = DECODED.get(name) or (OTHERS.get(name, "QQ"), 0, None)
    values = [number(random, 64 if field == "Q" else 32) for field in fields]
    tail = [
        random.randbytes(random.choice([0, 1, 9, 255])).replace(b"\0", b"/") for _ in range(names)
    ]
    data = b""
    if name == "SETATTR":  # Mode, owner or times alone are what the loop may do by itself.
        values[0] = random.choice([1, 6, 32, 48, 176, values[0]])
    if name == "GETXATTR":
        tail = random.choice([tail, [b"security.capability"]])
    if counter is not None:
        data = random.randbytes(random.choice([0, 1, 100, 4096, 9000]))
        values[counter] = random.choice([len(data)] * 4 + [len(data) + 1, values[counter]])
    return struct.pack("=" + fields, *values) + b"".join(each + b"\0" for each in tail) + data


def mutate(random, body):
    place = random.randint(0, len(body))
    return random.choice(
        [
            *[body] * 3,
            body[:place],
            body[:-1],
            body + random.randbytes(random.randrange(40)),
            body[:place] + body[place:].replace(b"\0", b"\xff"),
            body[:place] + random.randbytes(1) + body[place + 1 :],
            random.randbytes(len(body)),
        ]
    )


def strings(name, body):
    """The names and data that a body holds, or None if it is too short."""
    fields, names, counter = DECODED[name]
    layout = struct.Struct("=" + fields)
    *found, rest = body[layout.size :].split(b"\0", names)
    if len(body) < layout.size or len(found) < names:
        return None
    if counter is None:
        return found
    size = layout.unpack_from(body)[counter]
    return [*found, rest[:size]] if size <= len(rest) else None


def exchange(random, kernel, handlers, unique):
    name = random.choice([*DECODED, *_ON_LOAN * 3, *OTHERS, random.choice(list(_CODES)), "?"])
    code = _CODES.get(name) or random.choice([0, 63, 64, 4096, (1 << 32) - 1])
    body, node = mutate(random, draft(random, name)), random.choice([0, 1, 2, number(random)])
    length = random.choice([_IN.size + len(body), number(random, 32)])
    caller = number(random, 32), number(random, 32), random.choice([_MAKER, number(random, 32)])
    head = _IN.pack(length, code, unique, node, *caller)
    handlers.calls.clear()
    if random.random() < 0.01:
        kernel.send(head[: random.randrange(1, _IN.size)])
        return "headless"
    kernel.send(head + body)
    if name in _SILENT:
        return "silent"
    answer = kernel.recv(1 << 18)
    size, error, answered = _OUT.unpack_from(answer)
    assert (size, answered) == (len(answer), unique), (name, body)
    assert -512 < error <= 0 and (not error or size == _OUT.size), (name, error)
    if name not in DECODED:
        return "other"
    if (due := strings(name, body)) is None:
        assert (error, handlers.calls) == (-errno.EINVAL, []), (name, body)
        return "short"
    if name in _ON_LOAN and not handlers.calls:
        return "on loan"
    assert all(received[: len(due)] == due for received in handlers.calls), (name, body)
    return {1: "handled", 2: "parked"}[len(handlers.calls)]


def crowd(seed):
    """More requests than can be parked, with a barrier that is never due."""
    kernel, device = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    kernel.settimeout(60)
    loop, handlers = (
        _native.Loop(device.fileno(), mmap.mmap(-1, 512 * 128), 1 << 40),
        Handlers(Random(seed), -1),
    )
    handlers.share_deferred = 1
    server = threading.Thread(target=loop.run, args=[handlers], daemon=True)
    server.start()
    names = [b"%d" % unique for unique in range(100)]
    for name in names:
        kernel.send(_IN.pack(0, _CODES["UNLINK"], int(name), 1, 0, 0, 0) + name + b"\0")
    kernel.shutdown(socket.SHUT_WR)
    assert [_OUT.unpack(kernel.recv(99))[2] for _ in names] == list(range(100))
    server.join()
    assert sorted(handlers.calls) == sorted([name] for name in names * 2)


def main(seed, count):
    # Then no reply to a read is too long for the socket.
    resource.setrlimit(resource.RLIMIT_FSIZE, (_FILE_LIMIT, _FILE_LIMIT))
    kernel, device = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    kernel.settimeout(60)
    stamps, file = mmap.mmap(-1, 512 * 128), os.memfd_create("lent")
    loop, handlers = _native.Loop(device.fileno(), stamps, 1), Handlers(Random(seed), file)

    def lend(node):
        status = os.fstat(file)
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        struct.pack_into("=4Q", stamps, node * 64, node, *stamp)
        struct.pack_into("=I", stamps, (512 + node) * 64 + 16, 0)
        choose, endless = handlers.random.choice, (1 << 64) - 1
        draft = choose([0, _MAKER]), node, choose([False, True])
        loop.lend(node, file, choose([-1, 0, 0, 4096]), endless, endless, *draft)

    handlers.lend = lend
    server = threading.Thread(target=loop.run, args=[handlers], daemon=True)
    server.start()
    random = Random(seed)
    tally = Counter(exchange(random, kernel, handlers, unique) for unique in range(1, count + 1))
    kernel.close()
    server.join()
    assert len(tally) == 7, tally
    crowd(seed)
    print(_native.__file__, dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
