"""Streamed lines, long-lived processes and terminals."""

import os
import threading

import pytest

import cowfs
from cowfs import Output
from cowfs.api.lines import LONGEST_LINE, Lines


@pytest.fixture
def handle(request, project):
    with cowfs.mount(project, mode=getattr(request, "param", "private")) as view:
        yield view


def test_exec_hands_on_lines_as_they_come(handle):
    lines, cancel = [], threading.Event()

    def on_line(line):
        lines.append(line)
        cancel.set()

    script = "printf rest >&2; printf a; echo b; exec sleep 600"
    assert handle.exec(["sh", "-c", script], on_line=on_line, cancel=cancel).cancelled
    assert lines == [Output("stdout", b"ab\n"), Output("stderr", b"rest")]


def test_an_endless_line_comes_in_parts():
    got = []
    lines = Lines(got.append)
    for _ in range(5):
        lines.take("stdout", b"x" * (LONGEST_LINE // 2))
    assert [len(line.data) for line in got] == [LONGEST_LINE] * 2


@pytest.mark.parametrize(
    ("handle", "isolation"),
    [("private", "none"), ("private", "bubblewrap"), ("copy", "none")],
    indirect=["handle"],
)
def test_a_process_converses_and_its_work_is_in_the_view(handle, project, isolation):
    process = handle.spawn(["tee", project / "said"], isolation=isolation)
    process.write(b"one\n")
    assert process.read_line() == Output("stdout", b"one\n")
    assert process.wait(0) is process.read(timeout=0) is None
    with pytest.raises(cowfs.UsageError, match="no terminal"):
        process.resize(1, 1)
    process.write(much := b"x" * 500_000)
    process.close_stdin()
    result = process.wait()
    assert (result.exit_code, result.stdout) == (0, much)
    assert [change.path for change in result.changes] == ["said"]
    assert not (project / "said").exists()


@pytest.mark.parametrize("isolation", ["none", "bubblewrap"])
def test_a_terminal_has_a_size_and_ctrl_c(handle, isolation):
    script = "trap 'stty size' WINCH; stty size; while :; do sleep .02; done"
    process = handle.spawn(["sh", "-c", script], pty=cowfs.TerminalSize(5, 9), isolation=isolation)
    assert process.read_line().data == b"5 9\r\n"
    process.resize(40, 120)
    assert process.read_line().data == b"40 120\r\n"
    process.write(b"\x03")
    assert process.wait().signal == 2


def test_unread_output_keeps_its_newest_part(handle):
    result = handle.spawn(["seq", "100000"], max_output=7).wait()
    assert (result.stdout, result.truncated) == (b"100000\n", True)


def test_what_cannot_start_says_why(handle):
    assert handle.spawn(["no-such-program"]).wait().exit_code == 127
    with pytest.raises(cowfs.UsageError, match="isolation"):
        handle.spawn(["true"], isolation="whim")
    with pytest.raises(cowfs.PathError):
        handle.spawn(["true"], cwd="missing").wait()
    with pytest.raises(cowfs.UsageError, match="not a signal"):
        handle.spawn(["true"]).signal("SIGWHIM")


def test_processes_end_with_their_view_and_leak_nothing(project):
    before = sorted(os.listdir("/proc/self/fd"))
    with cowfs.mount(project) as view:
        script = "setsid sleep 600 & echo $!; wait"
        processes = [view.spawn(["sh", "-c", script], pty=pty) for pty in (False, True)]
        pids = [int(process.read_line().data) for process in processes]
        with pytest.raises(cowfs.BusyError):
            view.unmount()
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
    assert all(process.wait(0).cancelled for process in processes)
    assert sorted(os.listdir("/proc/self/fd")) == before


def test_a_forced_drop_ends_processes_before_it_rewinds(project):
    view = cowfs.mount(project, mode="git")
    process = view.spawn(["sh", "-c", "trap 'touch last; exit' TERM; echo; sleep 600 & wait"])
    process.read_line()
    view.drop(force=True)
    assert [change.path for change in process.wait(0).changes] == ["last"]
    assert not (project / "last").exists()
