"""Every block of shell, Python and settings in the manual is run as it stands.

cowfs is real. The tools that it is pointed at are stand-ins, each of which adds a line to a file.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bench.__main__ import parse_arguments
from tests.manual import pages
from tests.support.containers import IMAGE
from tests.support.unprivileged import CHECKOUT

pytestmark = pytest.mark.unsampled

STAND_INS = ("claude", "codex", "make", "npm", "pi", "pip", "pytest")
STAND_IN = '#!/bin/sh\necho "${0##*/} $*" >> made.txt\n'

# What the text around a block has said or done.
BEFORE = {
    "README.md: cd my-project": "cd ..",
    "docs/private-views.md: cowfs mount --name two": "cowfs mount --mode private --name one",
    "docs/python.md: result =": "import cowfs; view = cowfs.mount('my-project')",
    "docs/python.md: with cowfs": "import cowfs",
    "docs/settings.md: for call": (
        "import cowfs, types; view = cowfs.mount('my-project'); ask = view.commit\n"
        "task = [types.SimpleNamespace(tool='bash', run=lambda: view.write('a', b''))]"
    ),
}
# These are about the tests themselves, or another test runs them.
ELSEWHERE = {
    "README.md: ./demo": "this is what runs the tests",
    "docs/testing.md": "this is what runs the tests",
    "docs/benchmarks.md": "test_benchmark_commands_are_understood",
    "docs/performance.md": "test_benchmark_commands_are_understood",
    "docs/containers.md: podman": "test_container_block_runs",
    "integrations/dsh": "tests/integrations/dsh, with the real program",
    "integrations/pi": "tests/integrations/pi, with the real program",
    "integrations/claude": "tests/integrations/test_claude.py, with the real program",
}


def runnable(language):
    found = [block for block in pages.blocks(language) if not block.entry(ELSEWHERE)]
    return pytest.mark.parametrize("block", found, ids=str)


@pytest.fixture
def env(workspace, project):
    (tools := project / "tools").mkdir()  # In the project, where a confined command finds them.
    for name in STAND_INS:
        (tools / name).write_text(STAND_IN)
        (tools / name).chmod(0o755)
    workspace.sh(project, "touch made.txt; git init -q; git add -A; git commit -qm start")
    for name in ("my-project", "path/to/project"):
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).symlink_to(project)
    path = [tools, Path(sys.executable).parent, os.environ["PATH"]]
    return {"PATH": os.pathsep.join(map(str, path)), "COWFS": str(CHECKOUT)}


@runnable("sh")
def test_shell_block_runs(workspace, project, env, block):
    workspace.sh(project, f"{block.entry(BEFORE, '')}\n{block.code}", env)


@runnable("python")
def test_python_block_runs(workspace, env, block):
    program = f"{block.entry(BEFORE, '')}\n{block.code}"
    subprocess.run(
        [sys.executable, "-c", program], cwd=workspace.root, env=workspace.env | env, check=True
    )


@runnable("toml")
def test_settings_block_is_accepted(cowfs, project, block):
    (project / "cowfs.toml").write_text(block.code)
    shown = cowfs.json("config")
    from_file = [each for each in shown["settings"].values() if each["source"] == "project"]
    assert from_file or shown["ignored"]


@pytest.mark.thorough
@pytest.mark.usefixtures("image", "workspace_podman")
def test_container_block_runs(workspace, project, env):
    """On the tests' own image, in place of the one that it pulls."""
    [block] = [block for block in pages.blocks("sh") if block.page == "docs/containers.md"]
    _, command = block.code.splitlines()
    workspace.sh(project, command.replace("node:22", IMAGE).replace("npm", "tools/npm"), env)
    assert "+npm test" in workspace.cowfs("diff").stdout


def test_benchmark_commands_are_understood(monkeypatch):
    lines = [line for block in pages.blocks("sh") for line in block.code.splitlines()]
    commands = [line.partition("-m bench")[2] for line in lines if "-m bench" in line]
    assert commands
    for command in commands:
        monkeypatch.setattr(sys, "argv", ["bench", *shlex.split(command, comments=True)])
        parse_arguments()


def test_no_entry_is_stale():
    names = [str(block) for language in ("sh", "python") for block in pages.blocks(language)]
    for key in (*BEFORE, *ELSEWHERE):
        assert any(name.startswith(key) for name in names), key
