"""Loading modules is most of what a command costs, so what each loads is pinned."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.modes("through")

PROGRAM = """
import sys
from cowfs.cli.entry import run
status = run()
print(*sys.modules, file=sys.stderr)
sys.exit(status)
"""
ENGINE = {"trio", "lmdb", "cowfs.engine", "cowfs.store", "cowfs_linux._native"}
COSTLY = {"dataclasses", "inspect", "logging", "pathlib", "shutil", "subprocess", "tempfile"}
OF_STATUS = {
    "cowfs": "api cli errors host posix results review service",
    "cowfs.api": "diff due excerpts files handle history references reviews running view views",
    "cowfs.cli": "arguments attendant console context entry examples main render verbs",
    "cowfs.cli.verbs": "status",
    "cowfs.posix": "channel mountpoints processes statefiles",
    "cowfs.review": "inventory",
    "cowfs.service": "attendance claim config connection inside interrupts locations lock "
    "messages mountpoints registry selection session stores stuck system wire withdrawal",
    "cowfs.service.config": "setting",
    "cowfs_linux": "channel mounts processes statefiles",
}


@pytest.fixture
def loaded(workspace):
    """An editable install's finder loads pathlib, and msgspec loads typing_extensions if it can."""
    prelude = (
        "import sys; sys.modules['typing_extensions'] = None;"
        f"[sys.modules.pop(name, None) for name in {sorted(COSTLY)}]"
    )

    def loaded(*arguments):
        done = subprocess.run(
            [sys.executable, "-P", "-c", prelude + PROGRAM, *arguments],
            cwd=workspace.project,
            env=workspace.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return set(done.stderr.split())

    return loaded


def test_version_loads_no_library(loaded):
    assert not loaded("--version") & {*ENGINE, *COSTLY, "msgspec", "socket"}


def test_status_loads_only_the_way_to_the_daemon(view, loaded):
    modules = loaded("status")
    allowed = {f"{home}.{name}" for home, names in OF_STATUS.items() for name in names.split()}
    assert {name for name in modules if name.startswith(("cowfs.", "cowfs_linux."))} <= allowed
    assert not modules & {*ENGINE, *COSTLY, "hashlib"}


def test_mount_leaves_the_engine_to_the_daemon(project, loaded):
    assert not loaded("mount") & {*ENGINE, *COSTLY, "cowfs.api"}


@pytest.mark.parametrize("verb", ["exec", "run"])
@pytest.mark.unsampled
def test_an_unconfined_command_loads_no_sandbox(workspace, project, loaded, verb):
    unwanted = {"trio", "h11", "cowfs_linux.running.bubblewrap", "cowfs_linux.running.container"}
    if verb == "exec":
        workspace.mount()
        unwanted |= ENGINE
    assert not loaded(verb, "--", "true") & unwanted
