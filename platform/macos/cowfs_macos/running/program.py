"""A monitor's process on macOS.

Orphans go to launchd here, not to the monitor. So a process counts as the command's if it is in the
monitor's session, was started with the monitor's mark among its variables, has counted before, or
descends from one that counts. One that sheds all of these before it is seen is lost.
"""

import os
import signal
import socket
import sys
from contextlib import suppress

from cowfs.posix import monitor
from cowfs_macos import libproc


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    kin = Kin()
    # It then kills what is left, as when its caller has gone.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.dup2(0, 2)
    family = monitor.Family(kin.members, adopts=False, marks={kin.mark: b"1"})
    monitor.serve(socket.socket(fileno=descriptor), family)


class Kin:
    def __init__(self) -> None:
        self._own = libproc.process(os.getpid())
        # In the name, so that a command within a command keeps both.
        self.mark = b"COWFS_COMMAND_%d_%d" % (self._own.pid, self._own.started)
        self._known: set[tuple[int, int]] = set()

    def members(self) -> list[int]:
        younger = []
        for pid in libproc.pids():
            with suppress(OSError):
                process = libproc.process(pid)
                if process.started >= self._own.started and pid != self._own.pid:
                    younger.append(process)
        found = [process for process in younger if self._counts(process)]
        rest = set(younger).difference(found)
        for parent in found:
            children = [process for process in rest if process.parent == parent.pid]
            found += children
            rest.difference_update(children)
        self._known = {(process.pid, process.started) for process in found}
        return [process.pid for process in found]

    def _counts(self, process: libproc.Process) -> bool:
        if process.parent == self._own.pid or (process.pid, process.started) in self._known:
            return True
        try:
            is_in_session = os.getsid(process.pid) == self._own.pid
            return is_in_session or self.mark + b"=1" in libproc.first_words(process.pid)
        except OSError:
            return False
