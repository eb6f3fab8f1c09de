"""The benchmarks run and verify their results. How fast is not for a test to judge."""

import json
import subprocess
import sys

import pytest

from tests.support.unprivileged import CHECKOUT
from tests.support.workspace import Workspace


@pytest.mark.long
def test_every_benchmark_reports(workspace: Workspace) -> None:
    options = ["--quick", "--runs=1", "--json", f"--dir={workspace.root}"]
    done = subprocess.run(
        [sys.executable, "-m", "bench", *options], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.stdout, done.stderr
    results = {(r["name"], r["contender"]): r for r in json.loads(done.stdout)["results"]}
    for compared in (
        ("warm git status", "through"),
        ("warm git status", "private"),
        ("mount of 1,000 files, against 100", "private"),
        ("fork of 300 new files, against cp -a", "private"),
    ):
        assert results[compared]["ratio"] > 0
    assert {"commit of 1 changed file", "outside atomic save shows"} <= {n for n, _ in results}
    sizes = [result for result in results.values() if result["unit"] == "bytes" and result["limit"]]
    assert [result["met"] for result in sizes] == [True] * 18, sizes
