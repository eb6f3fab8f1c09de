"""The calls that every system makes of its other ones in the same way.

Each system's modules export these. They call back through `cowfs.disk`, where tests fail a call.
"""

from cowfs import disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    import cowfs.disk.attributes
    import cowfs.disk.data
    import cowfs.disk.entries
    import cowfs.disk.flushing  # noqa: F401

_MOST_ZEROS = 1 << 20


def read_entry(directory: int, name: bytes, offset: int, length: int) -> bytes:
    entries = disk.entries
    fd = entries.open_entry(directory, name, entries.READ)
    try:
        return disk.data.read(fd, offset, length)
    finally:
        entries.close(fd)


def write(fd: int, offset: int, content: bytes) -> None:
    done = disk.data.write_some(fd, offset, content)
    while done < len(content):
        done += disk.data.write_some(fd, offset + done, memoryview(content)[done:])


def write_zeros(fd: int, start: int, end: int) -> None:
    for offset in range(start, end, _MOST_ZEROS):
        write(fd, offset, bytes(min(_MOST_ZEROS, end - offset)))


def copy_all(source: int, target: int) -> None:
    """Within one filesystem, where it may be a reflink."""
    done = 0
    while count := disk.data.copy(source, done, target, done, 1 << 30):
        done += count


def xattrs(fd: int) -> dict[bytes, bytes]:
    attributes = disk.attributes
    return {name: attributes.get_xattr(fd, name) for name in sorted(attributes.xattr_names(fd))}


def flush_entry(directory: int, name: bytes) -> None:
    """Nothing is to be done for one that is gone."""
    entries = disk.entries
    try:
        fd = entries.open_entry(directory, name, entries.LOCATE)
    except FileNotFoundError:
        return
    try:
        disk.flushing.flush(fd)
    finally:
        entries.close(fd)
