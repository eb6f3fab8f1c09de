"""What the request loop does to a new file by itself is logged, kept and rewound like the rest."""

import os
import threading
from collections import Counter

import pytest

import cowfs
from tests.support.syscalls import opened

MOMENT = 1_500_000_000_123_456_789
FILES = 40


def finish(file):
    """As tar does."""
    os.write(file, b"content")
    os.utime(file, ns=(MOMENT, MOMENT))
    os.fchown(file, os.geteuid(), os.getegid())
    os.fchmod(file, 0o640)


def make(path):
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as file:
        finish(file)


def shown(path):
    status = path.stat()
    return oct(status.st_mode), status.st_mtime_ns, path.read_bytes()


FINISHED = ("0o100640", MOMENT, b"content")


def ops(handle, path):
    return [(entry.op, entry.command) for entry in handle.log(paths=[path])]


def test_each_step_is_in_the_log_and_counts(view):
    with cowfs.open(view.path) as handle:
        for number in range(FILES):
            make(view.path / f"new{number}")
        log = handle.log()
        assert [(e.path, e.op) for e in log] == [
            (f"new{number}", op)
            for number in range(FILES)
            for op in ("create", "write", "utime", "chown", "chmod")
        ]
        assert [e.seq for e in log] == sorted({e.seq for e in log})
        assert handle.log(limit=2) == log[-2:]
        assert handle.status().tainted_paths == []
        assert handle.commit().mutations == 5 * FILES
    assert {shown(view.project / f"new{number}") for number in range(FILES)} == {FINISHED}


@pytest.mark.unsampled
def test_steps_that_only_the_slot_has_survive_a_kill(view, baseline):
    pid = view.status()["pid"]
    for number in range(FILES):
        make(view.path / f"new{number}")
    view.kill_daemon(pid)
    with cowfs.open(view.project) as handle:
        assert handle.status().tainted_paths == []
        make(view.path / "later")
        log = handle.log()
    assert len({entry.seq for entry in log}) == len(log) == 5 * FILES + 5
    assert {shown(view.path / f"new{number}") for number in range(FILES)} == {FINISHED}
    view.assert_abort_restores(baseline)


def test_a_step_is_logged_under_whoever_takes_it(view, workspace):
    workspace.sh(view.path, "exec /bin/echo text >redirected")
    with cowfs.open(view.path) as handle:
        (_, maker), (_, writer) = ops(handle, "redirected")
    assert (maker.split()[0], writer) == ("sh", "/bin/echo text")


def test_steps_in_any_order_and_from_any_thread_give_what_a_directory_gives(view, workspace):
    def elsewhere(file):
        thread = threading.Thread(target=os.fchmod, args=[file, 0o600])
        thread.start()
        thread.join()

    steps = {
        "w": lambda file: os.write(file, b"x"),
        "t": lambda file: os.utime(file, ns=(MOMENT + 1, MOMENT)),
        "T": lambda file: os.utime(file, ns=(-1, -1)),
        "m": lambda file: os.fchmod(file, 0o404),
        "x": lambda file: os.fchmod(file, 0o4755),
        "o": lambda file: os.fchown(file, -1, os.getegid()),
        "e": elsewhere,
        "s": os.fstat,
    }

    def outcomes(root):
        for script in ("tw", "wtw", "wts", "mem", "xo", "xw", "tT", "msw", "ot", "tmo", "wwsw"):
            with opened(root / script, os.O_WRONLY | os.O_CREAT) as file:
                for step in script:
                    steps[step](file)
                early = os.fstat(file)
            os.rename(root / script, root / "moved")  # The engine takes over.
            late = (root / "moved").stat()
            assert (early.st_mode, early.st_mtime_ns) == (late.st_mode, late.st_mtime_ns), script
            yield script, late.st_mode, late.st_size, late.st_mtime_ns in (MOMENT, -1)

    assert list(outcomes(view.path)) == list(outcomes(workspace.root))


@pytest.mark.modes("through")
def test_an_outside_write_between_two_steps_is_a_taint(view):
    with opened(view.path / "new", os.O_WRONLY | os.O_CREAT) as file:
        (view.project / "new").write_text("the user's own")
        os.fchmod(file, 0o600)
    assert view.status()["tainted_paths"] == ["new"]


def test_a_new_file_and_its_deletion_cost_these_requests(view):
    (view.path / "made").mkdir()
    (view.path / "small").read_bytes()  # After the first open, the kernel sends no more.
    with cowfs.open(view.path) as handle:

        def cost(act):
            before = Counter(handle.requests())
            for number in range(FILES):
                act(view.path / f"made/{number}")
            sent = Counter(handle.requests()) - before
            # The kernel asks for a directory's attributes again after each change in it.
            assert sent.pop("GETATTR", 0) <= FILES + 2
            del sent["FORGET"], sent["BATCH_FORGET"]
            return {kind: round(count / FILES) for kind, count in sent.items() if count > 3}

        assert cost(make) == {"LOOKUP": 1, "CREATE": 1, "GETXATTR": 2, "WRITE": 1, "SETATTR": 3}
        # A name that served as a probe for absent names is looked up once more.
        assert cost(os.unlink) in ({"UNLINK": 1}, {"UNLINK": 1, "LOOKUP": 1})
