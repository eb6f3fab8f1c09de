"""What programs do on Windows, as the sequences of calls that WinFsp documents for each.

This stands in for WinFsp's driver and DLL, and makes none of their checks of access or sharing.
"""

import contextlib
import itertools

import pytest

from cowfs_windows.winfsp.statuses import RefusedError, Status
from cowfs_windows.winfsp.volume import CLEANUP_DELETE, DELETE_ON_CLOSE, DIRECTORY_FILE

PID = 4242
_MODIFIED = 0x10 | 0x40 | 0x80


@contextlib.contextmanager
def refused(status):
    with pytest.raises(RefusedError) as caught:
        yield
    assert caught.value.status == status


class Program:
    def __init__(self, volume):
        self.volume = volume

    def open(self, path, options=0):
        self.volume.attributes(path)
        handle = self.volume.open(path, options)
        self.volume.get_file_info(handle)
        return handle

    def create(self, path, options=0, attributes=0):
        self.volume.attributes(path.rpartition("\\")[0] or "\\")
        handle = self.volume.create(path, options, attributes)
        self.volume.get_file_info(handle)
        return handle

    def create_always(self, path, attributes=0):
        try:
            handle = self.open(path)
        except RefusedError as refusal:
            if refusal.status != Status.OBJECT_NAME_NOT_FOUND:
                raise
            return self.create(path, 0, attributes)
        self.volume.overwrite(handle, attributes, False)
        return handle

    @contextlib.contextmanager
    def closing(self, handle):
        try:
            yield handle
        finally:
            self.volume.cleanup(handle, None, _MODIFIED)
            self.volume.close(handle)

    def opened(self, path, options=0):
        return self.closing(self.open(path, options))

    def save(self, path, content, attributes=0):
        with self.closing(self.create_always(path, attributes)) as handle:
            assert self.volume.write(handle, content, 0, False, False) == len(content)

    def load(self, path):
        with self.opened(path) as handle:
            size = self.volume.get_file_info(handle)["file_size"]
            return self.volume.read(handle, 0, size + 1) if size else b""

    def information(self, path):
        with self.opened(path) as handle:
            return self.volume.get_file_info(handle)

    def set_attributes(self, path, attributes):
        with self.opened(path) as handle:
            self.volume.set_basic_info(handle, attributes, 0, 0)

    def make_directory(self, path):
        with self.closing(self.create(path, DIRECTORY_FILE)):
            pass

    def delete(self, path, *, on_close=False):
        handle, flags = self.open(path, DELETE_ON_CLOSE * on_close), 0
        try:
            if not on_close:
                self.volume.can_delete(handle, handle.path)
            flags = CLEANUP_DELETE
        finally:
            with contextlib.ExitStack() as stack:
                stack.callback(self.volume.close, handle)
                self.volume.cleanup(handle, handle.path if flags else None, flags)

    def move(self, path, new_path, *, replaces=False):
        directory, _, name = new_path.rpartition("\\")
        with self.opened(path) as handle, self.opened(directory or "\\") as target:
            spelled = target.path.rstrip("\\") + "\\" + name
            if spelled != handle.path:
                self.volume.rename(handle, handle.path, spelled, replaces)

    def page(self, handle, marker, room):
        entries = itertools.islice(self.volume.read_directory(handle, marker), room)
        return [entry["file_name"] for entry in entries]

    def names(self, path, room=2):
        with self.opened(path) as handle:
            found = []
            while page := self.page(handle, found[-1] if found else None, room):
                found += page
            return found
