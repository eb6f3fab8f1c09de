"""Round trips to the daemon are what a mount costs, and counting them needs no quiet machine."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cowfs
from tests.support.view import View
from tests.support.workspace import Workspace

# Of thousands of files. git takes and drops its index lock; find and grep ask for statfs.
BUDGETS = {
    "git status --short": 20,
    "find . -size +0 -name '*.py'": 5,
    "grep -rl --exclude-dir=.git asyncio .": 5,
}
_MOST_PASSES = 12
PER_FILE = {"OPEN", "OPENDIR", "READ", "READDIR", "READDIRPLUS", "READLINK", "RELEASE", "FLUSH"}


def test_warm_reads_are_answered_by_the_kernel(
    workspace: Workspace, library: Path, mount: Callable[..., View]
) -> None:
    # git rewrites its index for as long as any entry dates from the same second as the index.
    time.sleep(1.1)
    workspace.sh(library, "git status")
    # grep looks for holes in a file that outgrows its buffer, and the kernel caches no such answer.
    large_files = len(workspace.sh(library, "find . -type f -size +32k").splitlines())
    view = mount()

    def cost(command: str, expected: list[str]) -> Counter[str]:
        before = Counter(handle.requests())
        assert sorted(workspace.sh(view.path, command).splitlines()) == expected
        sent = Counter(handle.requests()) - before
        del sent["FORGET"], sent["BATCH_FORGET"]  # They await no reply.
        return sent

    with cowfs.open(view.path) as handle:
        for command, budget in BUDGETS.items():
            expected = sorted(workspace.sh(library, command).splitlines())
            handle.status()  # Takes in that outside git's lock file.
            workspace.sh(view.path, command)
            # A read makes the kernel ask for attributes once more, and it may evict a page at any
            # time. What cowfs itself causes would show in every pass.
            for _ in range(_MOST_PASSES):
                sent = cost(command, expected)
                if sent.total() - sent["LSEEK"] <= budget and not sent["READ"]:
                    break
            assert sent.pop("LSEEK", 0) <= (large_files if command.startswith("grep") else 0)
            assert sent.total() <= budget, (command, sent)
            if not command.startswith("git"):
                assert not PER_FILE & sent.keys(), (command, sent)
        total = Counter(handle.requests())
    assert total["READ"] > 1000, "the counters do not count"
    assert total["OPEN"] <= 8 and total["RELEASE"] <= 8, "opening a file should send no message"
