"""Commits that have to be refused, and commits that race."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier

import cowfs
from tests.support.snapshot import assert_same, snapshot
from tests.support.view import View


def refusal(view: View, *options: str) -> dict[str, str]:
    """Commit exits with 3 and publishes nothing. Return its reasons, by path."""
    __tracebackhide__ = True
    before = snapshot(view.project)
    error = view.cowfs.json("commit", *options, code=3)["error"]
    assert_same(before, snapshot(view.project))
    assert error["code"] == "conflict" and error["hint"], error
    assert sorted(error["paths"]) == sorted(error["reasons"]), error
    assert error["paths"] and all(error["reasons"].values()), error
    return dict(error["reasons"])


def commit_at_once(views: list[View]) -> list[cowfs.Committed | cowfs.RefusedError]:
    """Each view's outcome. All are connected first, so that their commits do overlap."""
    start = Barrier(len(views))

    def commit(handle: cowfs.View) -> cowfs.Committed | cowfs.RefusedError:
        start.wait()
        try:
            return handle.commit()
        except cowfs.RefusedError as error:
            return error

    with ExitStack() as stack, ThreadPoolExecutor(len(views)) as pool:
        handles = [stack.enter_context(cowfs.open(view.path)) for view in views]
        for handle in handles:
            handle.status()
        return list(pool.map(commit, handles))
