"""A directory of the project keeps changing places with a symlink while the view is in use."""

import contextlib
import os
import threading
from collections import Counter

import cowfs
from tests.support.decoy import make_decoy, state_of
from tests.support.syscalls import RENAME_EXCHANGE, renameat2

ROUNDS = int(os.environ.get("COWFS_TEST_SWAP_ROUNDS", "12"))


def flip(project, stop, tally):
    while not stop.wait(0.0005):
        with contextlib.suppress(FileNotFoundError):  # A commit or abort has one of them in hand.
            renameat2(project / "src", project / "spare", RENAME_EXCHANGE)
            tally["swaps"] += 1


def work(directory, tally):
    for step in (
        lambda: (directory / "app.py").write_text("changed\n"),
        lambda: (directory / "new").write_text("new\n"),
        (directory / "made").mkdir,
        lambda: (directory / "lib.py").chmod(0o600),
        lambda: os.setxattr(directory, "user.a", b"1"),
        lambda: (directory / "new").rename(directory / "lib.py"),
        (directory / "made").rmdir,
        (directory / "app.py").unlink,
    ):
        with contextlib.suppress(OSError):
            step()
            tally["changes"] += 1


def test_no_write_follows_a_directory_that_races_with_a_symlink(workspace, project, mode):
    (project / "src").mkdir()
    for name in ("app.py", "lib.py"):
        (project / "src" / name).write_text(name)
    # The link is relative, and dangles in the mount. Else the test itself would write through it.
    decoy, mountpoint = workspace.root / "decoy", workspace.root / "deeper/mount"
    mountpoint.mkdir(parents=True)
    make_decoy(project / "src", decoy)
    (project / "spare").symlink_to("../decoy")
    before, stop, tally = state_of(decoy), threading.Event(), Counter()
    with cowfs.mount(project, mountpoint, mode=mode) as view:
        flipper = threading.Thread(target=flip, args=(project, stop, tally))
        flipper.start()
        try:
            for round_ in range(ROUNDS):
                for name in ("src", "spare") * 2:
                    work(mountpoint / name, tally)
                with contextlib.suppress(cowfs.Error):
                    if round_ % 2:
                        view.commit(ours=True)
                    else:
                        view.abort(force=True)
                    tally["verbs"] += 1
        finally:
            stop.set()
            flipper.join()
        view.abort(keep_outside=True)
    assert state_of(decoy) == before
    print(dict(tally))
    assert tally.keys() == {"swaps", "changes", "verbs"}
