"""A `Volume` as winfspy's operations, and making up for what winfspy lacks."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from cowfs.errors import Error
from cowfs_windows.winfsp import names
from cowfs_windows.winfsp.information import Information
from cowfs_windows.winfsp.statuses import RefusedError, Status
from cowfs_windows.winfsp.volume import Handle, Listed, Volume

try:
    from winfspy import BaseFileSystemOperations, FileSystem, NTStatusError, WinFSPyError
    from winfspy.plumbing import SecurityDescriptor, ffi, lib
except RuntimeError as error:  # That is how it says that WinFsp is missing.
    raise ImportError(error) from None

_log = logging.getLogger("cowfs")
_Result = TypeVar("_Result")


def process() -> int:
    return int(lib.FspFileSystemOperationProcessIdF())


class _Name(str):
    """winfspy's strict encoding would fail a whole listing over one unpaired surrogate."""

    def encode(self, encoding: str = "utf-8", errors: str = "surrogatepass") -> bytes:
        return super().encode(encoding, errors)


class Operations(BaseFileSystemOperations):  # type: ignore[misc]
    """It leaves out `get_dir_info_by_name`, for which winfspy would report the name as it was
    asked for and not as it is spelled."""

    def __init__(self, volume: Volume, descriptor: str) -> None:
        super().__init__()
        self._volume = volume
        self._descriptor = SecurityDescriptor.from_string(descriptor)
        self.counts: Counter[str] = Counter()

    def _call(self, method: Callable[..., _Result], *arguments: object) -> _Result:
        self.counts[method.__name__.upper()] += 1
        try:
            return method(*arguments)
        except RefusedError as refusal:
            raise NTStatusError(refusal.status) from None

    def ll_create(self, *arguments: Any) -> int:
        return self._spelled(super().ll_create(*arguments), *arguments[-2:])

    def ll_open(self, *arguments: Any) -> int:
        return self._spelled(super().ll_open(*arguments), *arguments[-2:])

    def _spelled(self, status: int, context: Any, file_info: Any) -> int:
        """Told no name, WinFsp takes it for upper case, and skips a rename to that."""
        if not status:
            opened = lib.FspFileSystemGetOpenFileInfo(file_info)
            path = names.wide(ffi.from_handle(context[0]).path)
            if len(path) <= opened.NormalizedNameSize:
                ffi.memmove(opened.NormalizedName, path, len(path))
                opened.NormalizedNameSize = len(path)
        elif context[0] != ffi.NULL:  # Only its information failed, and no Close will come.
            self.ll_close(context[0])
        return status

    def ll_flush(self, context: Any, file_info: Any) -> int:
        """winfspy cannot take the null context that stands for the volume."""
        if context != ffi.NULL:
            return int(super().ll_flush(context, file_info))
        try:
            self._volume.flush(None)
        except RefusedError as refusal:
            return refusal.status
        return 0

    def get_volume_info(self) -> dict[str, int | str]:
        return self._call(self._volume.get_volume_info)

    def get_security_by_name(self, path: str) -> tuple[int, Any, int]:
        attributes = self._call(self._volume.attributes, path)
        return attributes, self._descriptor.handle, self._descriptor.size

    def get_security(self, handle: Handle) -> tuple[Any, int]:
        return self._descriptor.handle, self._descriptor.size

    def create(self, path: str, options: int, access: int, attributes: int, *_: object) -> Handle:
        return self._call(self._volume.create, path, options, attributes)

    def open(self, path: str, options: int, access: int) -> Handle:
        return self._call(self._volume.open, path, options)

    def overwrite(self, handle: Handle, attributes: int, replaces: int, allocation: int) -> None:
        self._call(self._volume.overwrite, handle, attributes, bool(replaces))

    def cleanup(self, handle: Handle, path: str | None, flags: int) -> None:
        try:
            self._volume.cleanup(handle, path, flags)
        except RefusedError as refusal:  # Windows has no way to hear of it.
            _log.warning("%r was not deleted: %s", path, refusal)

    def close(self, handle: Handle) -> None:
        self._call(self._volume.close, handle)

    def read(self, handle: Handle, offset: int, length: int) -> bytes:
        return self._call(self._volume.read, handle, offset, length)

    def write(self, handle: Handle, buffer: Any, offset: int, appends: int, bounded: int) -> int:
        content = bytes(buffer)
        return self._call(self._volume.write, handle, content, offset, bool(appends), bool(bounded))

    def flush(self, handle: Handle) -> None:
        self._call(self._volume.flush, handle)

    def get_file_info(self, handle: Handle) -> Information:
        return self._call(self._volume.get_file_info, handle)

    def set_basic_info(
        self, handle: Handle, attributes: int, created: int, accessed: int, written: int, *_: object
    ) -> Information:
        return self._call(self._volume.set_basic_info, handle, attributes, accessed, written)

    def set_file_size(self, handle: Handle, size: int, is_allocation: int) -> None:
        self._call(self._volume.set_file_size, handle, size, bool(is_allocation))

    def can_delete(self, handle: Handle, path: str) -> None:
        self._call(self._volume.can_delete, handle, path)

    def rename(self, handle: Handle, path: str, new_path: str, replaces: bool) -> None:
        self._call(self._volume.rename, handle, path, new_path, replaces)

    def read_directory(self, handle: Handle, marker: str | None) -> Iterator[Listed]:
        listed = self._call(self._volume.read_directory, handle, marker)
        return (entry | {"file_name": _Name(entry["file_name"])} for entry in listed)

    def _unsupported(self, *_: object) -> None:
        """As FAT answers. To accept an ACL and keep none would be worse."""
        raise NTStatusError(Status.INVALID_DEVICE_REQUEST)

    set_security = set_volume_label = control = _unsupported
    get_reparse_point = set_reparse_point = delete_reparse_point = _unsupported


def start(mountpoint: str, operations: Operations, **parameters: object) -> Callable[[], None]:
    """Mount and serve, from WinFsp's own threads. Returns the function that unmounts."""
    system = None
    try:
        system = FileSystem(mountpoint, operations, **parameters)
        system.start()
    except (WinFSPyError, OSError) as error:
        if system is not None:
            system.stop()
        raise Error(
            f"WinFsp could not mount at {mountpoint}: {error}",
            hint="the mountpoint must be on a local NTFS drive",
        ) from None
    return system.stop  # type: ignore[no-any-return]
