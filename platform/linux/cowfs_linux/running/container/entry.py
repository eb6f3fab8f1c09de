"""The container's first process, which becomes the keeper. It imports nothing of cowfs.

Docker passes no descriptor into a container, so this calls back for the keeper's socket.
"""

import _socket
import marshal
import os
import sys


def main(address: str) -> None:
    caller = _socket.socket(_socket.AF_UNIX)
    caller.connect(address)
    _, rights, _, _ = caller.recvmsg(1, 64)
    control = memoryview(rights[0][2]).cast("i")[0]
    with open(caller.detach(), "r+b", buffering=0) as talk:
        devices, links, files = marshal.loads(talk.read())
        astray = [path for path, device in devices.items() if _device(path) != device]
        if not astray:
            _furnish(links, files)
        talk.write(marshal.dumps(astray))
    if not astray:
        keeper: dict[str, object] = {}
        exec(marshal.loads(os.read(control, 1 << 17)), keeper)
        keeper["main"](control)  # type: ignore[operator]


def _device(path: bytes) -> int | None:
    try:
        return os.stat(path).st_dev
    except OSError:
        return None


def _furnish(links: dict[bytes, bytes], files: dict[bytes, bytes]) -> None:
    for path in (*links, *files):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    for path, content in files.items():
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
    for path, target in links.items():
        os.symlink(target, path)


if __name__ == "__main__":
    main(sys.argv[1])
