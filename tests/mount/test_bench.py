"""The benchmarks run and verify their results. How fast is not for a test to judge."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bench import tools
from bench.measurement import Measurement, Setup, WrongResultError
from bench.report import Report, as_json
from bench.scratch import mounts_under, scratch_directory
from bench.workloads import WORKLOADS
from tests.support.unprivileged import CHECKOUT
from tests.support.waiting import comes_true

pytestmark = pytest.mark.long

VIEWS = {"through", "private", "through-strict", "private-strict"}
VIEWS |= {f"{name}-pyfuse3" for name in VIEWS}


@pytest.fixture
def scratch(workspace):
    (directory := workspace.root / "scratch").mkdir()
    yield directory
    assert mounts_under(directory) == []
    assert os.listdir(directory) == []


def command(scratch, *arguments):
    return [sys.executable, "-m", "bench", "--quick", "--runs=1", f"--dir={scratch}", *arguments]


def bench(scratch, *arguments, **options):
    return subprocess.run(
        command(scratch, *arguments), cwd=CHECKOUT, capture_output=True, text=True, **options
    )


def results(scratch, *arguments):
    done = bench(scratch, "--json", *arguments)
    assert done.returncode in (0, 1), done.stderr
    rows = json.loads(done.stdout)["results"]
    assert done.returncode == any(row["met"] is False for row in rows)
    return {(row["name"], row["contender"]): row for row in rows}


@pytest.mark.timeout(900)
def test_every_benchmark_reports(scratch):
    rows = results(scratch, "all", "--only=through,private,fuse-overlayfs,shadow-git")
    for name, against in {
        **{workload.name: workload.against for workload in WORKLOADS.values()},
        "agent step in 100 files": "shadow-git",
        "10 files edited, text diff, commit": "shadow-git",
        "exec of a no-op, isolation none": "plain",
        "checkpoint of 100 changed files": "1 changed file",
        "abort of 200 new files, or rm -r": "plain",
        "cowfs status": "python -c pass",
        "cowfs mount": "python -c pass",
        "with 1,000 files: diff": "100 files",
        "with 100 pending changes: abort": "10 pending changes",
        "with 20 checkpoints: begin": "2 checkpoints",
        "mount of 1,000 files, against 100": "100 files",
    }.items():
        for mode in ("through", "private"):
            assert rows[name, mode]["against"] == against
            assert rows[name, mode]["met"] == (
                rows[name, mode]["ratio"] <= rows[name, mode]["limit"]
            )
    assert rows["fork of 300 new files, against cp -a", "private"]["ratio"] > 0
    assert rows["exec of a no-op, isolation bubblewrap", "private"]["limit"] is None
    named = {"commit of 1 changed file", "outside atomic save shows", "daemon memory, idle"}
    assert named <= {name for name, _ in rows}
    sizes = [row for row in rows.values() if row["unit"] == "bytes" and row["limit"]]
    sizes = [row for row in sizes if not row["name"].startswith("daemon memory")]
    assert [row["met"] for row in sizes] == [True] * 18, sizes


@pytest.mark.root
def test_a_tool_runs_in_every_filesystem_and_views_count_its_requests(scratch):
    found = results(scratch, "untar", "strict")
    assert found["strict against fast: append to 16 old files", "private"]["ratio"] > 0
    rows = {contender: row for (name, contender), row in found.items() if name == "untar"}
    assert set(rows) == {"plain", "overlayfs", "fuse-overlayfs", *VIEWS}
    assert {name for name, row in rows.items() if row["requests"]} == VIEWS
    for name in VIEWS:
        assert rows[name]["requests"]["WRITE"] >= 100
    assert rows["through"]["reference"] == rows["fuse-overlayfs"]["samples"]
    assert rows["private-strict"]["reference"] == rows["private"]["samples"]


@pytest.mark.root
def test_a_run_on_an_image_says_so_and_leaves_no_loop_device(scratch):
    done = bench(scratch, "--image", "--json", "rm", "--only=through,overlayfs")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["machine"]["filesystem"] == "ext4 (loop image)"
    assert comes_true(lambda: str(scratch) not in subprocess.getoutput("losetup --list"))


def test_a_target_whose_reference_is_left_out_is_not_judged(scratch):
    done = bench(scratch, "untar", "--only=through")
    assert done.returncode == 0, done.stderr
    assert "0.9x: not judged" in done.stdout


def test_a_missing_peer_is_named_as_absent_and_is_an_error_if_asked_for(scratch, workspace):
    (programs := workspace.root / "programs").mkdir()
    for name in ("sh", "rm", "cp", "findmnt", "mount", "umount", "fusermount3"):
        (programs / name).symlink_to(shutil.which(name))
    without = os.environ | {"PATH": str(programs)}
    done = bench(scratch, "outside", env=without)
    assert "ABSENT: fuse-overlayfs: it is not installed" in done.stdout, done.stderr
    done = bench(scratch, "untar", "--only=through,fuse-overlayfs", env=without)
    assert (done.returncode, done.stdout) == (2, "")
    assert "fuse-overlayfs cannot take part: it is not installed" in done.stderr


def test_a_result_unlike_the_plain_directorys_is_an_error(scratch, monkeypatch):
    monkeypatch.setitem(WORKLOADS, "untar", replace(WORKLOADS["untar"], after="stat -fc %T ."))
    with scratch_directory(scratch) as root, pytest.raises(WrongResultError, match="in private"):
        list(tools.measure(Setup(root, 1, "quick", ("untar",), ("private",))))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_unmounts_and_keeps_its_figures(scratch, ending):
    arguments = ("untar", "rm", "checkout", "--only=through,fuse-overlayfs", "--json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command(scratch, *arguments), cwd=CHECKOUT, start_new_session=True, **pipes
    ) as run:
        assert "  rm -r\n" in run.stderr
        assert len(mounts_under(scratch)) == 2
        os.killpg(run.pid, ending)
        printed, said = run.communicate()
    assert run.returncode == 128 + ending, said
    assert json.loads(printed)["results"][0]["name"] == "untar"


def test_separate_runs_merge_into_one_table_and_chart(scratch, workspace):
    def saved(name, load, *rows):
        path = workspace.root / name
        path.write_text(as_json(Report({"load": load}, {}, list(rows))))
        return f"--merge={path}"

    def row(name, contender, seconds):
        return Measurement(name, contender, "seconds", [seconds], [1.0], 2, against="plain")

    first = saved("first", "1", row("a <b>", "through", 1.5), row("again", "private", 1))
    second = saved("second", "2", row("again", "through", 3))
    out = workspace.root / "out"
    done = bench(scratch, first, second, f"--out={out}")
    assert done.returncode == 1, done.stderr
    merged = json.loads((out / "results.json").read_text())
    assert merged["machine"] == {"load": "1 / 2"}
    verdicts = [(r["name"], r["contender"], r["met"]) for r in merged["results"]]
    assert verdicts == [("a <b>", "through", True), ("again", "through", False)]
    assert (out / "results.md").read_text() == done.stdout
    texts = set(ElementTree.parse(out / "results.svg").getroot().itertext())
    assert {"a <b>", "2x: met", "again", "2x: MISSED"} <= texts
    done = bench(scratch, f"--merge={out / 'results.md'}")
    assert (done.returncode, "does not hold a run's results" in done.stderr) == (2, True)
