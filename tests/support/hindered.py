"""The `cowfs` command, held up or sent SIGINT at a chosen point: `hindered.py POINT ARGUMENTS`.

| POINT | what happens |
|---|---|
| `gate:FILE` | at the third step of a rewind or a publish it makes FILE, and waits until it goes |
| `call:N` | it gets SIGINT twice, at its Nth call of a Python function |
| `count:FILE` | it writes to FILE how many calls it made |
"""

import os
import signal
import sys
import time

from cowfs.cli.entry import run


def gate(path: str) -> None:
    from cowfs.engine.progress import Progress

    over = Progress.over

    def gated(self, doing, items):
        for index, item in enumerate(over(self, doing, items)):
            if index == 2 and doing in ("rewinding", "publishing"):
                open(path, "x").close()
                while os.path.exists(path):
                    time.sleep(0.01)
            yield item

    Progress.over = gated


def profile(frame, event, argument) -> None:
    global calls  # noqa: PLW0603
    calls += event == "call"
    if calls == fatal:
        sys.setprofile(None)
        try:
            os.kill(os.getpid(), signal.SIGINT)
        finally:
            os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    kind, _, value = sys.argv.pop(1).partition(":")
    calls, fatal = 0, int(value) if kind == "call" else -1
    if kind == "gate":
        gate(value)
    else:
        sys.setprofile(profile)
    status = run()
    sys.setprofile(None)
    if kind == "count":
        with open(value, "w") as file:
            file.write(str(calls))
    sys.exit(status)
