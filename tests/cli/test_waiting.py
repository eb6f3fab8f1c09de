"""Progress on a terminal, and Ctrl-C at any moment."""

import json
import os
import pty
import random
import re
import select
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import cowfs as api
from tests.support.leftovers import mounts_under
from tests.support.snapshot import assert_same, snapshot
from tests.support.waiting import DEADLINE, comes_true

HINDERED = Path(__file__).parent.parent / "support/hindered.py"
MOMENTS = int(os.environ.get("COWFS_TEST_INTERRUPTS", "0"))
FILES = [f"new{number}" for number in range(5)]
ERASE = "\r\x1b[K"


class Screen:
    def __init__(self):
        self.primary, self.secondary = pty.openpty()
        self.modes = termios.tcgetattr(self.secondary)
        self.text = ""

    def read(self, timeout):
        ready = select.select([self.primary], [], [], timeout)[0]
        if ready:
            self.text += os.read(self.primary, 65536).decode()
        return ready

    def shows(self, pattern):
        return comes_true(lambda: self.read(0.1) and re.search(pattern, self.text))

    def left(self):
        """The lines that remain in view, once the command has ended."""
        while self.read(0):
            pass
        assert termios.tcgetattr(self.secondary) == self.modes
        lines = self.text.removesuffix("\r\n").split("\r\n")
        return [line.rpartition(ERASE)[2].lstrip("\r") for line in lines]


@pytest.fixture
def screen():
    screen = Screen()
    yield screen
    os.close(screen.primary)
    os.close(screen.secondary)


@pytest.fixture
def gate(workspace):
    return workspace.root / "gate"


@pytest.fixture
def start(workspace, gate):
    @contextmanager
    def start(point, *arguments, output=subprocess.PIPE):
        with subprocess.Popen(
            [sys.executable, "-P", HINDERED, point, "-C", workspace.project, *arguments],
            env={**workspace.env, "TERM": "xterm", "NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            text=True,
            # Whoever started the tests in the background has had them ignore it.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        ) as process:
            try:
                yield process
            except BaseException:
                gate.unlink(missing_ok=True)
                process.terminate()
                raise

    return start


def change(view):
    for name in FILES:
        view.write(name, b"new\n")


def test_an_unmounted_verb_shows_counts_and_finishes_in_spite_of_ctrl_c(
    project, mode, start, gate, screen
):
    verb = {"through": "abort", "private": "commit"}[mode]
    with api.mount(project, mode=mode) as view:
        change(view)
    with start(f"gate:{gate}", verb, output=screen.secondary) as process:
        assert screen.shows(r"(rewinding|publishing) \[=+> +\] 2/\d"), screen.text
        process.send_signal(signal.SIGINT)
        assert screen.shows("finishing first")
        process.send_signal(signal.SIGINT)
        gate.unlink()
        assert process.wait(DEADLINE) == 130
    # Looked at before any command could recover it.
    assert [(project / name).exists() for name in FILES] == [verb == "commit"] * len(FILES)
    first, *_, last = screen.left()
    assert first.startswith(("rewound 5 changes", "committed "))
    assert last == f"interrupted: the {verb} had begun, and was completed"


def test_a_daemon_finishes_what_it_began_and_drops_what_it_did_not(project, start, gate, screen):
    before = snapshot(project)
    with start(f"gate:{gate}", "mount", "--foreground") as daemon:
        daemon.stdout.readline()
        with api.open(project) as view:
            change(view)
            with start("none", "abort", output=screen.secondary) as abort:
                assert screen.shows(r"rewinding \[=+> +\] 2/\d"), screen.text
                abort.send_signal(signal.SIGINT)
                assert screen.shows("Ctrl-C again")
                abort.send_signal(signal.SIGINT)
                assert abort.wait(DEADLINE) == 130
            (line,) = screen.left()
            assert line.startswith("interrupted: the view's daemon goes on with the abort")

            screen.text = ""
            with start("none", "--json", "checkpoint", output=screen.secondary) as silent:
                with start("none", "checkpoint", output=screen.secondary) as queued:
                    assert screen.shows(r"(?s)(rewinding.*){5}")
                    queued.send_signal(signal.SIGINT)
                    assert queued.wait(DEADLINE) == 130
                assert screen.left() == ["interrupted: the checkpoint did not happen"]
                screen.text = ""
                assert not screen.read(0.3), "--json draws no progress"
                silent.send_signal(signal.SIGINT)
                assert silent.wait(DEADLINE) == 130
            assert json.loads("".join(screen.left()[:-1]))["error"]["code"] == "interrupted"

            gate.unlink()
            assert (view.checkpoints(), view.log()[-1].op) == ([], "abort")
            assert_same(before, snapshot(project))
            view.unmount()


def test_the_api_raises_keyboard_interrupt_only_after_an_unmounted_verb(project, monkeypatch):
    from cowfs.engine.progress import Progress

    def interrupting(self, doing, items):
        for item in items:
            if doing == "rewinding":
                os.kill(os.getpid(), signal.SIGINT)
            yield item

    before = snapshot(project)
    with api.mount(project) as view:
        change(view)
    monkeypatch.setattr(Progress, "over", interrupting)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            view.abort()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert_same(before, snapshot(project))


def standing(workspace):
    """What there is, as seen without a command that would recover anything."""
    return (
        sorted((view.name, view.mounted) for view in api.views()),
        len(list(workspace.state_dir.glob("views/*"))),
        [sorted(os.listdir(mount)) for mount in mounts_under(workspace.root)],
        sorted(os.listdir(workspace.project)),
    )


# The view's mode, whether it is mounted, and the command.
SCENES = {
    "mount": (None, False, ["mount"]),
    "drop": ("through", True, ["drop", "--force"]),
    "fork": ("private", True, ["mount", "--from", "default", "--name", "fork"]),
    "remount": ("through", False, ["mount"]),
    "unmount": ("through", True, ["unmount"]),
    "abort": ("through", True, ["abort"]),
    "commit": ("private", True, ["commit"]),
    "unmounted-abort": ("through", False, ["abort"]),
    "unmounted-commit": ("private", False, ["commit"]),
    "unmounted-diff": ("through", False, ["diff"]),
}


@pytest.mark.timeout(180 + 10 * MOMENTS)
@pytest.mark.parametrize("scene", SCENES if MOMENTS else ["mount"])
def test_ctrl_c_at_any_moment_tells_the_truth(workspace, project, start, scene):
    mode, mounted, arguments = SCENES[scene]

    def attempt(point):
        if mode is not None:
            with api.mount(project, mode=mode) as view:
                change(view)
            if mounted:
                api.mount(project).close()
        before = standing(workspace)
        with start(point, *arguments) as process:
            said = process.communicate(timeout=60)[1]
        if "goes on" in said:
            with api.open(project, name="default") as view:
                view.checkpoints()  # It takes its turn after the verb.
        after = standing(workspace)
        for listed in api.views():
            with api.open(project, name=listed.name) as view:
                assert view.check() == []
                view.drop(force=True)
        for name in FILES:
            with suppress(FileNotFoundError):
                (project / name).unlink()
        return process.returncode, said, before, after

    counter = workspace.root / "calls"
    status, said, _, done = attempt(f"count:{counter}")
    assert status == 0, said
    calls = int(counter.read_text())
    # The first is among the imports. The last calls vary from run to run, and come after the verb.
    later = random.Random(scene).sample(range(calls // 2, calls * 97 // 100), MOMENTS)
    for moment in [100, calls * 97 // 100, *later]:
        status, said, before, after = attempt(f"call:{moment}")
        assert (status, said.count("\n")) == (130, 1), (moment, said)
        undone = re.fullmatch(r"interrupted: (the \w+ did not happen|nothing was changed)\n", said)
        assert undone or re.match(r"interrupted: .*(was completed|goes on)", said), (moment, said)
        assert after == (before if undone else done), (moment, said)


def test_ctrl_c_waits_for_the_end_of_an_import(workspace):
    """msgspec's C code drops the failure of this import, and crashes when it is first used."""
    script = """if True:
        import signal, sys
        from cowfs.cli.entry import run

        class Finder:
            def find_spec(name, *_):
                if name == "datetime":
                    sys.meta_path.remove(Finder)
                    signal.raise_signal(signal.SIGINT)
                    signal.raise_signal(signal.SIGINT)
                    print("went on", flush=True)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, Finder)
        sys.exit(run())
    """
    done = subprocess.run(
        [sys.executable, "-c", script, "undo"], capture_output=True, text=True, timeout=DEADLINE
    )
    assert (done.returncode, done.stdout) == (130, "went on\n")
    assert done.stderr == "interrupted: the undo did not happen\n"
