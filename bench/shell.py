"""Running tools, untouched by the settings of whoever runs the benchmarks."""

import os
import subprocess
import sys
from pathlib import Path

from bench.measurement import WrongResultError

_FOREIGN = ("BASH_ENV", "GIT_", "PIP_", "PYTHON", "COWFS_", "MAKE", "TAR_")
ENVIRONMENT = {name: text for name, text in os.environ.items() if not name.startswith(_FOREIGN)} | {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "bench",
    "GIT_AUTHOR_EMAIL": "bench@example.org",
    "GIT_COMMITTER_NAME": "bench",
    "GIT_COMMITTER_EMAIL": "bench@example.org",
    # git's housekeeping would run in the background of somebody else's turn.
    "GIT_CONFIG_PARAMETERS": "'gc.auto=0' 'maintenance.auto=false'",
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_CACHE_DIR": "1",
    "LC_ALL": "C.UTF-8",
    "PYTHON": sys.executable,
}


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> bytes:
    """Return the output of a command that has to succeed."""
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | variables, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()[-1000:]
        words = " ".join(map(str, command))
        where = f" in {cwd}" if cwd else ""
        raise WrongResultError(f"`{words}` exited with {done.returncode}{where}: {said}")
    return done.stdout


def sh(script: str, directory: Path, **variables: str) -> bytes:
    return run("sh", "-ec", script, cwd=directory, **variables)
