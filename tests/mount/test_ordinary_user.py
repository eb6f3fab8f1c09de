"""When root runs the suite, repeat the parts where privilege matters as an ordinary user."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.unprivileged import CHECKOUT
from tests.support.workspace import Workspace

# Those that a user namespace could break. They share a part, since each part starts a pytest.
COMMANDS = [
    "sandbox/test_exec.py::test_absolute_paths_lead_into_the_view",
    "sandbox/test_exec.py::test_statuses_are_a_shells",
    "sandbox/test_exec.py::test_a_timeout_ends_the_command",
    "sandbox/test_exec.py::test_an_exception_kills_the_command",
    "sandbox/test_bubblewrap.py::test_other_files_are_hidden_until_read_or_write_is_granted",
    "sandbox/test_bubblewrap.py::test_a_command_cannot_settle_for_itself",
    "sandbox/test_bubblewrap.py::test_secret_paths_stay_closed_below_a_grant",
    "sandbox/test_bubblewrap.py::test_the_network_is_closed_until_a_host_is_allowed",
]
# `./check --unprivileged` runs the rest too.
PARTS = {
    "posix": [f"posix/test_{name}.py" for name in ("permissions", "acls", "metadata")],
    "mounting": ["mount/test_unprivileged.py", "mount/test_in_place.py", *COMMANDS],
    "history": ["engine/test_history.py"],
    "publishing": ["private/test_unprivileged.py"],
}


@pytest.mark.root
@pytest.mark.unsampled
@pytest.mark.parametrize("part", PARTS)
def test_suite_passes_without_privilege(workspace: Workspace, part: str, pytestconfig) -> None:
    home = workspace.root / "nobody"
    home.mkdir()
    become = ["unshare", "--mount", sys.executable, "-m", "tests.support.unprivileged", home]
    tests = [Path("tests", name) for name in PARTS[part]]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={home}/tmp"]
    options += ["--sample"] * pytestconfig.option.sample
    # Root has run these. Permissions bind a private view where it copies and publishes old files.
    repeats = "plain or private-old or private-new or published-new"
    selection = ["-k", f"unprivileged or not ({repeats})"]
    done = subprocess.run(
        [*become, sys.executable, "-m", "pytest", *options, *selection, *tests],
        cwd=CHECKOUT,
        env={k: v for k, v in workspace.env.items() if not k.startswith("PYTEST_")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        pytest.fail(done.stdout, pytrace=False)
