"""The contract suite, again for each other provider and for each mode without a mount."""

import re
import subprocess
import sys

import pytest

from tests.support import ways
from tests.support.unprivileged import CHECKOUT


def nested(workspace, *arguments, **settings):
    inherited = {k: v for k, v in workspace.env.items() if not k.startswith("PYTEST_")}
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={workspace.root}/t"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *arguments, *ways.SUITES],
        cwd=CHECKOUT,
        env=inherited | {f"COWFS_TEST_{name}": value for name, value in settings.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        pytest.fail(done.stdout, pytrace=False)
    return done.stdout


@pytest.mark.unsampled
@pytest.mark.timeout(600)
@pytest.mark.parametrize("way", ways.WAYS)
def test_part_of_the_contract_holds(workspace, way, pytestconfig):
    """docs/testing.md has the command for the whole."""
    nested(workspace, WAY=way, EVERY="83" if pytestconfig.option.sample else "11")


@pytest.mark.thorough
def test_each_exclusion_has_a_reason_and_a_test(workspace):
    listed = nested(workspace, "--collect-only", "--long").splitlines()
    for way in ways.WAYS:
        for pattern, reason in ways.exclusions(way).items():
            assert reason.strip(), pattern
            is_listed = any(ways.matches(nodeid, pattern) for nodeid in listed)
            assert is_listed or is_for_another_user(pattern), (way, pattern)


def is_for_another_user(pattern):
    """Root collects no `unprivileged` test, and nobody else one for `root`."""
    file, _, name = pattern.rstrip("*").partition("::")
    source = (CHECKOUT / "tests" / file).read_text()
    return f"def {name}(" in source and re.search(r"mark\.(unprivileged|root)\b", source)
