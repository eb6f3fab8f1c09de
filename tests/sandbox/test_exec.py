"""Commands through the Python API, unconfined and in bubblewrap."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import cowfs
from tests.support.waiting import comes_true

# One leaves the session, one ignores SIGTERM, and one is orphaned.
TREE = "setsid sleep {0} & (trap '' TERM; sleep {0}) & (sleep {0} &); echo up; "


@pytest.fixture(params=["none", "bubblewrap"])
def run(request, handle):
    return partial(handle.exec, isolation=request.param)


def sh(script):
    return ["sh", "-c", script]


def sleepers(seconds):
    def command(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    wanted = f"sleep\0{seconds}\0".encode()
    return [each for each in Path("/proc").glob("[0-9]*") if command(each) == wanted]


@pytest.fixture
def unique():
    """A time to sleep for, which tells this test's processes from all others."""
    return f"300.{int.from_bytes(os.urandom(4))}"


def test_absolute_paths_lead_into_the_view(run, handle):
    result = run(sh(f"pwd; echo new >{handle.project}/new; rm ../README.md"), cwd="src")
    assert (result.exit_code, result.stdout) == (0, f"{handle.project}/src\n".encode())
    assert {c.path: c.change for c in result.changes} == {"new": "added", "README.md": "deleted"}
    assert sorted(os.listdir(handle.project)) == ["README.md", "src"]
    assert handle.read("new") == b"new\n"


def test_each_command_is_a_checkpoint_and_a_line_in_the_log(run, handle):
    first, second = run(["touch", "one two"]), run(["touch", "three"])
    assert [change.path for change in second.changes] == ["three"]
    lines = [entry.detail for entry in handle.log() if entry.op == "exec"]
    assert lines[-2:] == ["touch 'one two'", "touch three"]
    handle.abort(to=second.checkpoint)
    assert handle.diff().changes == first.changes


def test_statuses_are_a_shells(run, handle):
    handle.write("plain", b"exit 9\n")
    assert run(["./plain"]).exit_code == 126
    (handle.path / "plain").chmod(0o755)
    assert run(["./plain"]).exit_code == 9
    missing = run(["no-such-program"])
    assert (missing.exit_code, missing.failure) == (127, "no-such-program: command not found")
    killed = run(sh("kill -USR1 $$"))
    assert (killed.exit_code, killed.signal) == (128 + signal.SIGUSR1, signal.SIGUSR1)
    assert run(sh("yes | head -1")).stderr == b""  # SIGPIPE is not left ignored.


def test_large_streams_flow_both_ways_at_once(run):
    data = os.urandom(1 << 20)
    result = run(["tee", "/dev/stderr"], stdin=data)
    assert result.stdout == result.stderr == data
    assert not result.truncated
    assert run(["true"], stdin=data).exit_code == 0


def test_output_beyond_the_cap_is_dropped_and_the_command_goes_on(run):
    result = run(sh("head -c 300000 /dev/zero; echo ok >&2; exit 5"), max_output=1000)
    assert (result.stdout, result.stderr) == (bytes(1000), b"ok\n")
    assert (result.truncated, result.exit_code) == (True, 5)


def test_commands_share_a_keeper_and_no_state(run, handle):
    ask = 'echo "$PWD ${MINE-unset} $(umask)"; ls /proc/self/fd | wc -l; echo $PPID'
    before = run(sh(ask)).stdout
    run(sh("export MINE=1; cd src; umask 077"), env={"MINE": "2"})
    assert run(sh(ask)).stdout == before
    assert before.split()[:2] == [os.fsencode(handle.project), b"unset"]
    assert before.split()[3] == b"4"


def test_odd_text_reaches_the_command_unchanged(run):
    word = os.fsdecode(b"a b\n$(x)\xff")
    result = run(
        [*sh('printf "%s|%s|%s" "$1" "$V" "${HOME-gone}"'), "-", word],
        env={"V": word, "HOME": None},
    )
    assert result.stdout == os.fsencode(f"{word}|{word}|gone")


def test_cancelling_ends_the_whole_tree(run, unique):
    cancel = threading.Event()

    def heard(_):
        assert comes_true(lambda: len(sleepers(unique)) == 4)
        cancel.set()

    result = run(sh(TREE.format(unique) + f"sleep {unique}"), cancel=cancel, on_stdout=heard)
    assert (result.cancelled, result.timed_out) == (True, False)
    assert sleepers(unique) == []


@pytest.mark.parametrize("deadline", ["timeout", "idle_timeout"])
def test_a_timeout_ends_the_command(handle, unique, deadline):
    result = handle.exec(sh(f"setsid sleep {unique} & sleep {unique}"), **{deadline: 0.2})
    assert (result.exit_code, result.timed_out) == (124, True)
    assert sleepers(unique) == []


def test_a_slow_reader_is_no_silence_of_the_commands(handle):
    def dawdle(_):
        threading.Event().wait(1.5)

    assert not handle.exec(["echo", "x"], idle_timeout=1, on_stdout=dawdle).timed_out


def test_what_a_command_leaves_running_ends_with_it(handle, unique):
    assert handle.exec(sh(f"setsid sleep {unique} & echo done")).stdout == b"done\n"
    assert sleepers(unique) == []


def test_an_exception_kills_the_command(run, unique):
    def refuse(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(sh(TREE.format(unique) + "wait"), on_stdout=refuse)
    assert sleepers(unique) == []
    assert run(["true"]).exit_code == 0


def test_a_command_that_kills_its_monitor_is_killed_too(run, unique):
    with pytest.raises(cowfs.Error, match="was killed"):
        run(sh(f"kill -9 $PPID; sleep {unique}"))
    assert comes_true(lambda: not sleepers(unique))
    assert run(["true"]).exit_code == 0


def test_commands_run_at_once_and_end_apart(run, handle):
    wait = "touch {}; until [ -e {} ]; do sleep 0.01; done; echo met"
    with ThreadPoolExecutor() as pool:
        both = pool.map(run, [sh(wait.format("a", "b")), sh(wait.format("b", "a"))])
        assert [result.stdout for result in both] == [b"met\n"] * 2


def test_a_running_command_keeps_the_view_mounted(run, handle):
    def unmount(_):
        handle.unmount()

    with pytest.raises(cowfs.BusyError):
        run(sh("echo up; sleep 300"), on_stdout=unmount)
    assert handle.status().mounted


def test_commands_follow_the_view_through_a_crash_and_an_unmount(handle, site):
    assert handle.exec(["touch", "kept"]).exit_code == 0
    site._views[0].kill_daemon(handle.status().pid)
    assert handle.exec(["ls", "kept"]).exit_code == 0
    handle.unmount()
    assert handle.exec(["ls", "kept"]).exit_code == 0


@pytest.mark.parametrize(
    ("argv", "options", "cause"),
    [
        ("ls -l", {}, "list of words"),
        ([], {}, "no command"),
        (["echo", "a\0b"], {}, "cannot be passed"),
        (["true"], {"env": {"A=B": "c"}}, "variable's name"),
        (["true"], {"timeout": float("nan")}, "above 0"),
        (["true"], {"cwd": "missing"}, "cannot enter"),
        (["true"], {"cwd": ".."}, "outside the view"),
        (["true"], {"isolation": "jail"}, "unknown isolation"),
        (["true"], {"profile": "claud"}, "unknown profile"),
        (["true"], {"policy": "/no/such.toml"}, "does not exist"),
    ],
)
def test_bad_arguments_name_their_cause(handle, argv, options, cause):
    with pytest.raises(cowfs.Error, match=cause):
        handle.exec(argv, **options)
