"""Best of N: try each attempt in a fork of its own, run the tests there, and commit the winner.

    python best_of_n.py PROJECT --setup 'npm install' --test 'npm test' \\
        'claude -p "fix the bug"' 'codex exec "fix the bug"'

The winner is the passing attempt that changes the fewest files. Until it is committed, the project
is untouched.
"""

import argparse
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import cowfs

STOP = threading.Event()


@dataclass(frozen=True)
class Outcome:
    view: cowfs.View
    passed: bool
    files: int


def succeeds(view: cowfs.View, script: str, timeout: float | None) -> bool:
    return view.exec(["sh", "-c", script], timeout=timeout, cancel=STOP).exit_code == 0


def attempt(test: str, timeout: float | None, fork: cowfs.View, script: str) -> Outcome:
    finished = succeeds(fork, script, timeout)
    files = sum(not change.ignored for change in fork.diff(start="fork").changes)
    untested = fork.checkpoint()
    passed = finished and succeeds(fork, test, timeout)
    fork.abort(to=untested)  # What the tests leave behind is no part of the attempt.
    return Outcome(fork, passed, files)


def main() -> int:
    parser = argparse.ArgumentParser(description="Commit the best of several attempts.")
    parser.add_argument("project")
    parser.add_argument("attempts", nargs="+", help="shell commands")
    parser.add_argument("--test", required=True, help="the shell command that judges an attempt")
    parser.add_argument("--setup", help="a shell command to run once, before forking")
    parser.add_argument("--timeout", type=float, help="seconds, for each command")
    options = parser.parse_args()

    with ExitStack() as losers:
        base = cowfs.mount(options.project, mode="private", name=f"best-{os.urandom(4).hex()}")
        losers.callback(base.drop, force=True)
        if options.setup and not succeeds(base, options.setup, options.timeout):
            sys.exit("the set-up failed")
        forks: list[cowfs.View] = []
        losers.callback(drop_all, forks)
        forks.extend(base.fork() for _ in options.attempts)
        pool = losers.enter_context(ThreadPoolExecutor(len(forks)))
        losers.callback(STOP.set)  # Or Ctrl-C would wait for every attempt.
        judge = partial(attempt, options.test, options.timeout)
        outcomes = list(pool.map(judge, forks, options.attempts))
        for number, outcome in enumerate(outcomes, 1):
            verdict = "passed" if outcome.passed else "failed"
            print(f"attempt {number}: {verdict}, files changed: {outcome.files}")
        passed = [outcome for outcome in outcomes if outcome.passed]
        if not passed:
            sys.exit("no attempt passed")
        winner = min(passed, key=lambda outcome: outcome.files)
        forks.remove(winner.view)

    try:
        winner.view.commit("best of N")
    except cowfs.RefusedError as refusal:
        sys.exit(f"{refusal}; the winner is kept: see `cowfs --view {winner.view.name} diff`")
    winner.view.drop()
    print(f"committed attempt {outcomes.index(winner) + 1}")
    return 0


def drop_all(views: list[cowfs.View]) -> None:
    for view in views:
        view.drop(force=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
