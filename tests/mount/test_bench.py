"""The benchmarks run and verify their results. How fast is not for a test to judge."""

import json
import subprocess
import sys

from tests.support.unprivileged import CHECKOUT
from tests.support.workspace import Workspace


def test_every_benchmark_reports(workspace: Workspace) -> None:
    options = ["--quick", "--runs=1", "--json", f"--dir={workspace.root}"]
    done = subprocess.run(
        [sys.executable, "-m", "bench", *options], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.stdout, done.stderr
    results = {result["name"]: result for result in json.loads(done.stdout)["results"]}
    assert results["warm git status"]["ratio"] > 0
    assert {"commit of 1 changed file", "outside atomic save shows"} <= results.keys()
    sizes = [result for result in results.values() if result["unit"] == "bytes" and result["limit"]]
    assert [result["met"] for result in sizes] == [True] * 4, sizes
