"""The WinFsp volume of one view."""

import errno
import os
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial

from cowfs.disk import folding
from cowfs.engine.bypath import Paths
from cowfs.engine.engine import Engine
from cowfs.errors import BusyError, UnavailableError
from cowfs_windows.winfsp import binding, information, names, system
from cowfs_windows.winfsp.volume import Volume

_PARAMETERS = {
    "file_system_name": "cowfs",
    "sector_size": information.SECTOR,
    "sectors_per_allocation_unit": information.SECTORS_PER_UNIT,
    "max_component_length": names.LONGEST,
    "case_preserved_names": 1,
    "unicode_on_disk": 1,
    # winfspy cannot tell WinFsp of a change, so nothing may be cached: not data, listings or times.
    "file_info_timeout": 0,
    "flush_and_purge_on_cleanup": 1,
    "um_file_context_is_user_context2": 1,  # A context for each handle, and not for each file.
    "reject_irp_prior_to_transact0": 1,  # Else a virus scanner can deadlock the start.
}


class Mount:
    """A volume ends only when its daemon ends it, so `on_end` is never called."""

    watching = "lookups"
    """No watcher is needed, since nothing is cached."""

    def __init__(self, engine: Engine, mountpoint: str, on_end: Callable[[], None]) -> None:
        self._mountpoint = mountpoint
        with ExitStack() as starting:
            _vacate(mountpoint)
            starting.callback(os.makedirs, mountpoint, exist_ok=True)
            self._paths = Paths(engine, folding.upcased)
            starting.callback(self._paths.close)
            probe = partial(system.require_deletable, engine)
            self._volume = Volume(self._paths, binding.process, probe)
            self._operations = binding.Operations(self._volume, system.descriptor())
            self._stop: Callable[[], None] | None = binding.start(
                mountpoint,
                self._operations,
                volume_creation_time=information.filetime(time.time_ns()),
                volume_serial_number=zlib.crc32(os.fsencode(mountpoint)),
                **_PARAMETERS,
            )
            starting.pop_all()

    @property
    def requests(self) -> dict[str, int]:
        return dict(self._operations.counts)

    def settled(self) -> AbstractContextManager[None]:
        return self._paths.settled()

    def unmount(self, *, force: bool = False) -> None:
        if not force and (handles := list(self._volume.in_use)):
            raise BusyError(
                f"{self._mountpoint} is in use by process {handles[0].pid}",
                hint="leave the directory and close its files, in Explorer too",
            )
        stop, self._stop = self._stop, None
        if stop is not None:
            stop()
            os.makedirs(self._mountpoint, exist_ok=True)

    def write_back(self) -> None:
        """Windows holds back only the pages of mappings, which their owner has to flush."""

    def close(self) -> None:
        try:
            self.unmount(force=True)
        finally:
            self._paths.close()


def _vacate(mountpoint: str) -> None:
    """WinFsp makes the directory itself, as a junction that goes when the volume does."""
    try:
        os.rmdir(mountpoint)
    except FileNotFoundError:
        pass
    except OSError as error:
        is_full = error.errno == errno.ENOTEMPTY
        raise UnavailableError(
            f"cannot mount at {mountpoint}: {error.strerror}",
            hint="WinFsp cannot cover a directory, so Windows has no --in-place"
            if is_full
            else "leave that directory, or choose another mountpoint",
        ) from None
