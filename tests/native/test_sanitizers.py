"""The C extension under ASan and UBSan. `./check --sanitize` runs any other tests that way."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import layouts, sanitized, writers
from tests.support.modes import TERMS
from tests.support.snapshot import snapshot
from tests.support.upheaval import upheave
from tests.support.waiting import comes_true

REQUESTS = int(os.environ.get("COWFS_TEST_REQUESTS", "5000"))
SEED = os.environ.get("COWFS_TEST_SEED", "0")
pytestmark = pytest.mark.timeout(180 + REQUESTS // 200)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    sanitized.build(directory := tmp_path_factory.mktemp("sanitized"))
    return directory


@pytest.fixture
def env(built, workspace):
    return sanitized.environment(built, workspace.root, workspace.env)


@pytest.mark.parametrize(
    ("mistake", "culprit"),
    [("read_past_a_request(0)", "use-after-poison"), ("overflow(1 << 20)", "in overflow")],
)
def test_mistake_is_reported(workspace, env, mistake, culprit):
    program = f"import ctypes, cowfs_linux._native as n; ctypes.CDLL(n.__file__).{mistake}"
    subprocess.run([sys.executable, "-c", program], env=env, input=b"request")
    assert culprit in sanitized.findings(workspace.root)


def test_decoder_withstands_mutated_requests(workspace, built, env):
    command = [sys.executable, Path(__file__).with_name("decoder_fuzz.py"), SEED, str(REQUESTS)]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert not (found := sanitized.findings(workspace.root)), found
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    assert done.stdout.startswith(str(built))
    print(done.stdout)


def test_real_mount_under_load_causes_no_report(workspace, built, env):
    kinds = [*writers.SCRIPTS, "rival", "dirtier"]
    layouts.assorted(workspace.project)
    for name in set(map(writers.directory_of, kinds)):
        writers.furnish(workspace.project / name)
    baseline = snapshot(workspace.project)
    view = workspace.mount(*TERMS["grouped"], cowfs=replace(workspace.cowfs, env=env))
    view.cowfs = replace(view.cowfs, env=workspace.env)
    try:
        assert str(built) in Path(f"/proc/{view.status()['pid']}/maps").read_text()
        with writers.Writers(kinds, view.path, int(SEED), workspace.env) as load:
            upheave(view.path)
            assert comes_true(lambda: load.all_exceed([15] * len(kinds)))
            load.finish()
        view.assert_abort_restores(baseline)
        view.unmount()
    finally:
        assert not (found := sanitized.findings(workspace.root)), found
