"""The calls on processes, jobs and paths that the standard library lacks."""

import ctypes
from ctypes import wintypes
from typing import Any

_library = ctypes.WinDLL("kernel32", use_last_error=True)
_HANDLE, _DWORD, _POINTER = wintypes.HANDLE, wintypes.DWORD, ctypes.c_void_p


def _succeeded(result: Any, *_: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _bind(name: str, *arguments: Any, result: Any = wintypes.BOOL) -> Any:
    function = _library[name]
    function.argtypes, function.restype, function.errcheck = arguments, result, _succeeded
    return function


get_process_times = _bind("GetProcessTimes", _HANDLE, *[_POINTER] * 4)
flush_file_buffers = _bind("FlushFileBuffers", _HANDLE)
create_job = _bind("CreateJobObjectW", _POINTER, _POINTER, result=_HANDLE)
set_job_information = _bind("SetInformationJobObject", _HANDLE, ctypes.c_int, _POINTER, _DWORD)
query_job_information = _bind(
    "QueryInformationJobObject", _HANDLE, ctypes.c_int, _POINTER, _DWORD, _POINTER
)
assign_to_job = _bind("AssignProcessToJobObject", _HANDLE, _HANDLE)
terminate_job = _bind("TerminateJobObject", _HANDLE, wintypes.UINT)
create_mutex = _bind("CreateMutexW", _POINTER, wintypes.BOOL, wintypes.LPCWSTR, result=_HANDLE)
release_mutex = _bind("ReleaseMutex", _HANDLE)
get_final_path = _bind("GetFinalPathNameByHandleW", _HANDLE, _POINTER, _DWORD, _DWORD)
get_console_mode = _bind("GetConsoleMode", _HANDLE, _POINTER)
set_console_mode = _bind("SetConsoleMode", _HANDLE, _DWORD)
