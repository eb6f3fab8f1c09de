"""Unconfined commands. Each runs in a job object, which ends with the last handle to it."""

import _winapi
import ctypes
import errno
import os
import struct
import subprocess
import time
from typing import NoReturn

from cowfs.errors import UnavailableError
from cowfs.sandbox.enclosure import Event, Launch
from cowfs_windows import kernel32
from cowfs_windows.running import commandline

_CREATE_SUSPENDED = 4
_BASIC_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_KILL_ON_JOB_CLOSE = 0x2000
_LIMITS = struct.Struct("qqINNINII6Q4N")
_ACCOUNTING = struct.Struct("4q4I")
_SIGINT, _SIGKILL = 2, 9
_CONTROL_C_EXIT = 0xC000013A
_ENDING_SECONDS = 5


class Keeper:
    usable = True

    def __init__(self, *, cover: tuple[str, str] | None = None) -> None:
        if cover is not None:
            raise UnavailableError(
                "Windows cannot show the view at the project's own path",
                hint="`--mode git` works in the project itself",
            )

    def start(self, launch: Launch) -> "Job":
        return Job(launch)

    def socket(self, family: int) -> NoReturn:
        raise UnavailableError("Windows has no isolation")

    def directory(self, path: str) -> NoReturn:
        raise UnavailableError("Windows has no isolation")

    def close(self) -> None:
        pass


class Job:
    """`event` waits, in a thread of the relay's, so there is no descriptor to wait for."""

    def __init__(self, launch: Launch) -> None:
        self._failure: Event | None = None
        self._was_ended = False
        self._job: int = kernel32.create_job(None, None)
        try:
            limits = _LIMITS.pack(0, 0, _KILL_ON_JOB_CLOSE, *[0] * 16)
            kernel32.set_job_information(self._job, _EXTENDED_LIMITS, limits, len(limits))
            if os.path.isdir(launch.directory):
                self._start(launch)
            else:
                self._failure = Event("misplaced", errno.ENOENT)
        except OSError as error:
            self._failure = Event("unstartable", error.errno or errno.EINVAL)

    def _start(self, launch: Launch) -> None:
        environment = {name.upper(): value for name, value in launch.environment.items()}
        self._child = subprocess.Popen(
            commandline.compose(launch.argv, launch.directory, environment),
            cwd=launch.directory,
            env=environment,
            stdin=launch.streams[0],
            stdout=launch.streams[1],
            stderr=launch.streams[2],
            # Until it is in the job, or a child that it starts at once would escape.
            creationflags=_CREATE_SUSPENDED,
        )
        handle = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, self._child.pid)
        try:
            kernel32.assign_to_job(self._job, handle)
            if ctypes.WinDLL("ntdll").NtResumeProcess(ctypes.c_void_p(handle)):
                raise OSError(errno.EACCES, "the command could not be started")
        except BaseException:
            self._child.kill()
            raise
        finally:
            _winapi.CloseHandle(handle)

    def fileno(self) -> NoReturn:
        raise OSError(errno.ENOTSUP, "a job has no descriptor")

    def event(self) -> Event:
        if self._failure is not None:
            return self._failure
        code = self._child.wait()
        was_ended = self._was_ended
        self._end_all()
        if was_ended or code == _CONTROL_C_EXIT:
            return Event("killed", _SIGKILL if was_ended else _SIGINT)
        return Event("exited", code)

    def signal(self, number: int) -> None:
        """The console sends Ctrl-C to the command itself, and Windows has no other signal."""

    def end(self) -> None:
        self._was_ended = True
        kernel32.terminate_job(self._job, 1)

    def close(self) -> None:
        self._end_all()
        job, self._job = self._job, 0
        if job:
            _winapi.CloseHandle(job)

    def _end_all(self) -> None:
        deadline = time.monotonic() + _ENDING_SECONDS
        while self._job and self._active() and time.monotonic() < deadline:
            kernel32.terminate_job(self._job, 1)
            time.sleep(0.005)

    def _active(self) -> int:
        found = ctypes.create_string_buffer(_ACCOUNTING.size)
        kernel32.query_job_information(self._job, _BASIC_ACCOUNTING, found, len(found), None)
        return int(_ACCOUNTING.unpack(found)[6])
