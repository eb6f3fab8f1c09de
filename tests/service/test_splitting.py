"""The daemon that `cowfs mount` splits off keeps nothing of the command's."""

import os
import subprocess
from pathlib import Path

import pytest

import cowfs as api
from tests.support.leftovers import processes_of
from tests.support.waiting import comes_true

pytestmark = pytest.mark.afresh


def descriptors(pid):
    return {entry.name: os.readlink(entry) for entry in Path(f"/proc/{pid}/fd").iterdir()}


def test_it_holds_none_of_the_commands_descriptors(workspace, project, cowfs):
    with open(workspace.root / "inherited", "w") as inherited:
        # This returns only once nobody holds the pipes.
        subprocess.run(
            cowfs.argv("mount"),
            cwd=project,
            env=cowfs.env,
            input=b"",
            capture_output=True,
            pass_fds=[inherited.fileno()],
            check=True,
            timeout=120,
        )
    pid = cowfs.json("status")["pid"]
    found = {}
    assert comes_true(lambda: found.update(descriptors(pid)) or True)
    assert inherited.name not in found.values()
    assert found["0"] == os.devnull
    assert Path(found["1"]).name == Path(found["2"]).name == "daemon.log"


def test_it_serves_every_kind_of_view(workspace, project, cowfs):
    """Elsewhere a daemon finds all of cowfs loaded, which would hide an import that comes late."""
    for options in (["--mode", "private"], ["--in-place"]):
        path = Path(cowfs("mount", *options).stdout.strip())
        (path / "README.md").write_text(options[0])
        assert f"+{options[0]}" in cowfs("diff").stdout
        cowfs("commit")
        cowfs("drop")
        assert (project / "README.md").read_text() == options[0]


def test_it_is_listed_as_a_daemon(workspace, project, cowfs):
    cowfs("mount", "--name", "unmistakable")
    pid = cowfs.json("status")["pid"]
    title = processes_of(workspace.root)[pid]
    assert title.startswith("cowfs daemon /")
    assert "--name" not in title


@pytest.mark.unsampled
@pytest.mark.parametrize("starter", ["api", "recovery", "command with the project on its path"])
def test_other_starters_get_a_new_interpreter(workspace, project, cowfs, starter):
    if starter == "api":
        api.mount(project).close()
    elif starter == "recovery":
        workspace.mount().kill_daemon()
    else:
        cowfs("mount", env={"PYTHONPATH": str(project)})
    pid = cowfs.json("status")["pid"]
    assert "-m cowfs.service" in processes_of(workspace.root)[pid]
