"""Node and the agents that scripts/node.sh installs."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.support.unprivileged import CHECKOUT

INTEGRATIONS = CHECKOUT / "integrations"
PATIENT = pytest.mark.timeout(600)
"""The first test to need them waits for the agents' installation."""
_OWN = dict(os.environ)  # A workspace replaces the home, where npm has its settings.


def environment(workspace, tmp_path_factory):
    """The workspace's, with the agents and cowfs on PATH and nothing that reports home."""
    shared = tmp_path_factory.getbasetemp() / "node"
    shared.mkdir(exist_ok=True)
    ordinary = {k: v for k, v in workspace.env.items() if not k.endswith(("_KEY", "_TOKEN"))}
    return ordinary | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), _path()]),
        "TMPDIR": str(shared),  # The tests share what Node and Pi compile.
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        "DSH_TELEMETRY_DISABLED": "1",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }


def clone(name, root):
    """That plug-in as it is in a fresh clone, where no package lies beside it."""
    for folder in (name, "client"):
        shutil.copytree(INTEGRATIONS / folder, root / "integrations" / folder, dirs_exist_ok=True)
    return root


@cache
def _path():
    command = [CHECKOUT / "scripts/node.sh", "printenv", "PATH"]
    return subprocess.check_output(command, env=_OWN, text=True).removesuffix("\n")
