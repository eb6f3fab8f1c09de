"""When root runs the suite, repeat the parts where privilege matters as an ordinary user."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.unprivileged import CHECKOUT
from tests.support.workspace import Workspace

POSIX = sorted(
    f"posix/{path.name}"
    for path in (CHECKOUT / "tests/posix").glob("test_*.py")
    if path.name != "test_other_users.py"
)
# Each run pays for starting pytest; several runs spread over the workers.
PARTS = {
    "posix-1": POSIX[0::3],
    "posix-2": POSIX[1::3],
    "posix-3": POSIX[2::3],
    "mounting": ["mount/test_unprivileged.py", "mount/test_in_place.py"],
    "publishing": ["private/test_unprivileged.py"],
}


@pytest.mark.root
@pytest.mark.parametrize("part", PARTS)
def test_suite_passes_without_privilege(workspace: Workspace, part: str) -> None:
    home = workspace.root / "nobody"
    home.mkdir()
    become = ["unshare", "--mount", sys.executable, "-m", "tests.support.unprivileged", home]
    tests = [Path("tests", name) for name in PARTS[part]]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={home}/tmp"]
    # Root has run these. Permissions bind a private view where it copies and publishes old files.
    repeats = "plain or private-old or private-new or through-new or published-new or crowded"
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
