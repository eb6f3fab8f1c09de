"""Commands in a real container of podman's. Most share one, as repeated commands do."""

import errno
import fcntl
import os
import pty
import select
import signal
import socket
import struct
import tempfile
import termios
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from cowfs.errors import UnavailableError, UsageError
from cowfs.sandbox.enclosure import Event, Launch, Place
from cowfs.sandbox.policy import Container, Network, Policy
from cowfs_linux.running.container import Containers, shortcomings
from tests.support.containers import BARE_IMAGE, IMAGE, import_image
from tests.support.waiting import DEADLINE

ODD = """/a, b:c="d" 'é'\n"""
PROJECT = f"/work{ODD}"
SUCCESS = Event("exited", 0)


def policy(network=None, image=IMAGE, **limits):
    container = Container(image, "podman", **limits)
    return Policy(isolation="container", network=network or Network(), container=container)


@contextmanager
def started(enclosure, *argv, directory="/", environment=None):
    """The process, a pipe to its input, and one from its output and errors."""
    (source, feed), (drain, sink) = os.pipe(), os.pipe()
    launch = Launch(
        argv=argv, directory=directory, environment=environment or {}, streams=(source, sink, sink)
    )
    with closing(enclosure.start(launch)) as process, open(feed, "wb", 0) as i, open(drain) as o:
        os.close(source)
        os.close(sink)
        yield process, i, o


def run(enclosure, *argv, **options):
    with started(enclosure, *argv, **options) as (process, feed, output):
        feed.close()
        return output.read(), process.event()


def sh(enclosure, script, *arguments, **options):
    text, event = run(enclosure, "sh", "-ec", script, "sh", *arguments, **options)
    assert event == SUCCESS, text
    return text


def refusal(enclosure, script, *arguments):
    text, event = run(enclosure, "sh", "-ec", script, "sh", *arguments)
    assert event != SUCCESS, text
    return text


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    root = tmp_path_factory.mktemp("outside")
    for name in (f"view{ODD}/f", "read/f", "read/key", "read/keys/f", "read/half/a", "read/half/b"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("content\n")
    return root


@pytest.fixture(scope="module")
def box(image, outside):
    places = [
        Place("/tmp/covered", "read", f"{outside}/read"),
        Place("/tmp", "scratch"),
        Place("/home/me", "scratch"),
        Place("/home/me/.config/login", "file", content=b"\xff" * 300_000),
        Place("/home/me/link", "link", "/read/f"),
        Place(PROJECT, "write", f"{outside}/view{ODD}"),
        Place("/read", "read", f"{outside}/read"),
        Place("/read/key", "blocked", is_directory=False),
        Place("/read/keys", "blocked"),
        Place("/read/half", "blocked"),
        Place("/read/half/a", "read", f"{outside}/read/half/a", is_directory=False),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("https_proxy", "http://user:password@proxy.invalid")
        enclosure = Containers(policy(), places, PROJECT)
    with enclosure:
        yield enclosure


def test_only_granted_places_are_writable_and_new_files_are_the_users(box, outside):
    assert sh(box, "cat f; echo new >g", directory=PROJECT) == "content\n"
    assert (outside / f"view{ODD}/g").stat().st_uid == os.geteuid()
    for path in ("/new", "/bin/cat", "/read/f", "/read/half/new", "/.cowfs/bin/python"):
        assert "Read-only file system" in refusal(box, 'chmod 777 "$1" || : >>"$1"', path)
    assert "No such file" in refusal(box, 'ls "$1"', str(outside))


def test_blocked_places_hide_what_their_neighbours_show(box):
    assert sh(box, "cat /read/f /read/half/a") == "content\n" * 2
    for path in ("key", "keys/f"):
        assert "Permission denied" in refusal(box, f"cat /read/{path}")
        assert "Read-only" in refusal(box, f"chmod 777 /read/{Path(path).parts[0]}")
    assert sh(box, "ls /read/half") == "a\n"


def test_scratch_places_hold_only_what_was_put_there_and_can_run_programs(box):
    assert sh(box, "ls -A /tmp; cp /bin/cat /tmp; /tmp/cat /home/me/link") == "content\n"
    assert " 300000 " in sh(box, "ls -l /home/me/.config/login")


def test_command_has_no_privilege_and_cannot_reach_into_the_keeper(box):
    status = dict(line.split(":\t") for line in sh(box, "cat /proc/self/status").splitlines())
    assert {int(value, 16) for name, value in status.items() if name.startswith("Cap")} == {0}
    assert status["NoNewPrivs"] == "1"
    assert "Permission denied" in refusal(box, "cat /proc/1/environ")


def test_variables_are_the_images_and_the_commands_and_appear_in_no_argv(box):
    given = {"JAVA_HOME": "/of/the/command", "VALUE": "two\nlines, not for ps"}
    text, _ = run(box, "env", "-0", environment=given)
    seen = dict(each.split("=", 1) for each in text.split("\0")[:-1])
    assert seen == {"PATH": "/from/image:/bin", "KEPT": "image", **given}
    with started(box, "sh", "-c", "echo; cat", environment=given) as (_, _, output):
        output.readline()
        assert "not for ps" not in sh(box, "cat /proc/[0-9]*/cmdline")


@pytest.mark.parametrize(
    ("argv", "event"),
    [
        (["sh", "-c", "exit 125"], Event("exited", 125)),
        (["sh", "-c", "kill -TERM $$"], Event("killed", signal.SIGTERM)),
        (["python3"], Event("unstartable", errno.ENOENT)),
        (["/read/f"], Event("unstartable", errno.EACCES)),
    ],
)
def test_outcome_is_the_commands_own(box, argv, event):
    assert run(box, *argv) == ("", event)


def test_input_streams_and_a_signal_reaches_the_command(box):
    with started(box, "cat") as (process, feed, output):
        feed.write(b"first\n")
        assert output.readline() == "first\n"
        process.signal(signal.SIGINT)
        assert process.event() == Event("killed", signal.SIGINT)


def test_end_takes_the_whole_tree_and_spares_other_commands(box):
    with (
        started(box, "cat") as (_, feed, echo),
        started(box, "sh", "-mc", "sleep 600 & echo; wait") as (process, _, output),
    ):
        output.readline()
        process.end()
        assert process.event() == Event("killed", signal.SIGTERM)
        output.read()  # It ends only when `sleep` has gone.
        feed.write(b"alive\n")
        assert echo.readline() == "alive\n"


def test_terminal_is_the_controlling_one_and_tells_of_a_resize(box):
    primary, secondary = pty.openpty()

    def await_text(wanted, seen=b""):
        while wanted not in seen:
            assert select.select([primary], [], [], DEADLINE)[0], seen
            seen += os.read(primary, 1024)

    script = "trap 'stty size' WINCH; echo ready >/dev/tty; while :; do sleep 0.01; done"
    launch = Launch(
        argv=("sh", "-c", script),
        directory="/",
        environment={},
        streams=(secondary,) * 3,
        terminal=secondary,
    )
    with open(primary), open(secondary), closing(box.start(launch)) as process:
        await_text(b"ready")
        fcntl.ioctl(primary, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
        await_text(b"31 97")
        process.end()
        assert process.event().kind == "killed"


def test_closed_network_has_only_its_own_loopback_where_sockets_can_be_had(box):
    call = 'echo hello >"/dev/tcp/127.0.0.1/$1"'
    with socket.create_server(("127.0.0.1", 0)) as machines, box.socket(socket.AF_INET) as own:
        port = machines.getsockname()[1]
        assert "Connection refused" in refusal(box, call, str(port))
        own.bind(("127.0.0.1", port))
        own.listen()
        sh(box, call, str(port))
        with own.accept()[0] as connection:
            assert connection.recv(99) == b"hello\n"
    assert sh(box, "ls /sys/class/net") == "lo\n"


@pytest.mark.long
def test_image_may_be_empty_and_closing_leaves_nothing(podman, tmp_path, monkeypatch):
    for name in ("root", "tmp"):
        (tmp_path / name).mkdir()
    import_image(BARE_IMAGE, tmp_path / "root")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    with Containers(policy(image=BARE_IMAGE), [], "/") as enclosure:
        assert run(enclosure, "sh") == ("", Event("unstartable", errno.ENOENT))
        assert podman.containers(BARE_IMAGE)
    assert not enclosure.usable
    assert not podman.containers(BARE_IMAGE)
    assert not os.listdir(tmp_path / "tmp")


@pytest.mark.root
def test_each_limit_stops_excess_and_lets_the_rest_through(box):
    limited = policy(memory=32 << 20, cpus=0.5, pids=12)
    assert shortcomings(limited) == {}
    hoard = "printf -v hoard %$1s"
    crowd = "set -m; for ((n = 0; n < $1; n++)); do cat <&0 & done; echo all"
    cgroup = "cd /sys/fs/cgroup; [ -e cpu.stat ] || cd cpu; "
    quota = cgroup + "cat cpu.max 2>/dev/null || cat cpu.cfs_quota_us cpu.cfs_period_us"
    spin_until_throttled = cgroup + "until [[ $(<cpu.stat) =~ nr_throttled.[1-9] ]]; do :; done"
    with Containers(limited, [], "/") as enclosure:
        sh(enclosure, hoard, "1000000")
        assert run(enclosure, "sh", "-c", hoard, "sh", "34000000")[1] == Event("killed", 9)
        for count, wanted in (("11", "all"), ("12", "Resource temporarily unavailable")):
            with started(enclosure, "sh", "-c", crowd, "sh", count) as (_, _, output):
                assert wanted in output.readline()
        assert sh(enclosure, quota).split() == ["50000", "100000"]
        sh(enclosure, spin_until_throttled)
    sh(box, hoard, "34000000")
    with started(box, "sh", "-c", crowd, "sh", "12") as (_, _, output):
        assert output.readline() == "all\n"
    assert sh(box, quota).split()[0] in ("max", "-1")


def test_missing_image_is_named_and_not_pulled(podman):
    with pytest.raises(UnavailableError, match="podman has no image localhost/absent"):
        Containers(policy(image="localhost/absent"), [], "/")
    with pytest.raises(UsageError, match="needs an image"):
        Containers(policy(image=None), [], "/")


def test_engines_own_failure_is_an_error_with_its_reason(image, outside):
    places = [Place("/bin/cat/below", "read", str(outside))]
    with pytest.raises(UnavailableError, match=r"podman could not start .*[Nn]ot a directory"):
        Containers(policy(), places, "/")
