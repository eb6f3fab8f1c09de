"""A file that was being settled in part is put right before anybody can work on it."""

import errno
import os

import pytest

from cowfs.engine.nodes import failure
from cowfs.review import rewriting
from tests.engine.acts import PID, outcome
from tests.engine.conftest import Bench, PrivateBench
from tests.engine.test_interruptions import in_child


@pytest.mark.parametrize("fault", ["kill", "EIO"])
@pytest.mark.parametrize("commits", [True, False], ids=["commit", "abort"])
def test_finishing_it_overwrites_no_later_work(tmp_path, mode, monkeypatch, fault, commits):
    bench = (Bench if mode == "through" else PrivateBench)(tmp_path / "project", tmp_path / "store")
    bench.do("append", "a/b/c", b"one\ntwo\n")

    def settle():
        bench.view.settle_text(
            "a/b/c", b"deep\none\n", b"deep\none\ntwo\n", commits=commits, pid=PID
        )

    def strike(*_):
        if fault == "kill":
            os._exit(99)
        raise failure(errno.EIO)

    with monkeypatch.context() as patch:
        patch.setattr(rewriting, "write", strike)
        if fault == "kill":
            assert in_child(bench, 0, settle)
        else:
            with pytest.raises(OSError, match="Input/output"):
                settle()
    if fault == "kill":
        bench.open()
    refused = outcome(bench.do, ("append", "a/b/c", b"later\n"))
    assert refused == (None if fault == "kill" else errno.EROFS)
    expected = b"deep\none\n" + b"two\n" * commits + b"later\n" * (not refused)
    assert bench.view.read("a/b/c") == expected
    bench.do("append", "a/b/c", b"at last\n")
    bench.close()
