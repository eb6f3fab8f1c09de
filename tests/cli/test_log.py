"""The log tells which command changed what."""

import io
import os
import re
import sys
import threading
from datetime import date, datetime

import msgspec
import pytest

from cowfs.api.history import concerning
from cowfs.cli import logview, runs
from cowfs.cli.console import Stream
from cowfs.engine.log import ENTRIES, LONGEST_COMMAND, Command
from cowfs.results import LogEntry
from cowfs.review.through import ThroughWorkspace
from cowfs_linux import commands

NOON = datetime(2025, 3, 4, 12).timestamp()
THREADED = "import threading; t = threading.Thread(target=open, args=('t', 'w')); t.start()"


def entries(*rows):
    """Each row is `COMMAND OP PATH DETAIL`, with `-` for none. The pid is the command's length."""
    found = []
    for seq, row in enumerate(rows, 1):
        words = [None if word == "-" else word for word in [*row.split(" ", 3), "-", "-"]]
        command, op, path, detail = words[:4]
        found.append(LogEntry(seq, NOON, op, path, len(command or ""), detail, command))
    return found


def shown(*rows, fold=True):
    text = io.StringIO()
    logview.show(Stream(text), runs.timeline(entries(*rows)), fold=fold, today=date(2025, 3, 5))
    day, *lines = text.getvalue().splitlines()
    assert day == "Yesterday, 4 March"
    return [line.removeprefix("12:00:00").strip() for line in lines]


def test_each_mutation_names_the_command_that_made_it(workspace, view):
    python = f"{sys.executable} -S -c"
    pid = workspace.sh(
        view.path,
        f"""echo $$; : >shell; mkdir made; {python} "{THREADED}" & echo $!; wait
        exec rm README.md""",
    ).split()
    with view.handle() as handle:
        handle.write("mounted", b"")
        view.unmount()
        handle.write("unmounted", b"")
        by_path = {entry.path: entry for entry in handle.log()}
        handle.commit("first\x1b[2J")
    assert by_path["shell"].command.startswith("sh -ec 'echo $$;")
    assert by_path["made"].command == "mkdir made"
    # The same process, after an exec.
    assert (by_path["README.md"].command, by_path["README.md"].pid) == ("rm README.md", int(pid[0]))
    assert (by_path["t"].pid, "Thread" in by_path["t"].command) == (int(pid[1]), True)
    assert by_path["mounted"].command == by_path["unmounted"].command != None  # noqa: E711
    said = view.cowfs("log", "made", "README.md").stdout
    assert re.sub(r"\d\d:\d\d:\d\d|pid \d+", "#", said).splitlines()[1:] == [
        "#  $ mkdir made  (#)",
        "            created made/",
        "#  $ rm README.md  (#)",
        "            deleted README.md",
        r"#  == commit: first\x1b[2J",
    ]


def test_a_command_line_is_stored_once_and_outlives_a_failed_first_mutation(tmp_path):
    (tmp_path / "project").mkdir()
    workspace = ThroughWorkspace(str(tmp_path / "project"), str(tmp_path / "store"), create=True)
    log, journal = workspace.engine.log, workspace.engine.store.journal
    log.identify = lambda pid: Command(7, b"tool\0" + b"x" * 5000)
    log.propose("rmdir", b"full", 8)
    log.tick()
    journal.revert()
    for name in "abc":
        workspace.write(name, b"", pid=8)
    workspace.commit(pid=8)
    workspace.write("after", b"", pid=8)
    stored = [entry for _, entry in journal.scan(ENTRIES) if isinstance(entry.command, bytes)]
    logged = {(entry.pid, entry.command) for entry in workspace.log()}
    newest = workspace.log(limit=2)[0]
    workspace.close()
    assert [entry.path for entry in stored] == [b"a", b"after"]
    assert logged == {(7, f"tool '{'x' * (LONGEST_COMMAND - 5)}…'")} == {(7, newest.command)}


def test_an_entry_from_before_commands_were_kept_still_reads():
    old = ENTRIES.decode(msgspec.msgpack.encode([1, "write", b"f", 7, None]))
    assert (old.pid, old.command) == (7, None)


def test_a_command_line_that_cannot_be_read_holds_up_no_request(monkeypatch):
    freed, reads = threading.Event(), []
    monkeypatch.setattr(commands, "_read", lambda reading: reads.append(reading) or freed.wait())
    monkeypatch.setattr(commands, "_PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(commands, "_TRUST_SECONDS", 3600)
    known = commands.Commands()
    try:
        answers = {known.of(os.getpid()) for _ in range(3)}
    finally:
        freed.set()
        known.close()
    with open("/proc/self/comm", "rb") as name:
        assert answers == {Command(os.getpid(), name.read().strip())}
    assert len(reads) <= 1


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        (["create t", "write t", "unlink t"], ["only temporary files"]),
        (["create t", "write t", "rename t f"], ["wrote   f"]),
        (["unlink f", "create f", "write f"], ["changed f"]),
        (["write f", "unlink f"], ["deleted f"]),
        (["rename a b", "rename b c"], ["renamed a -> c"]),
        (["rename f f~", "create f", "unlink f~"], ["changed f"]),
        (["mkdir t", "create t/f", "rename t d"], ["created d/", "created d/f"]),
        (["exchange a b"], ["changed a", "changed b"]),
        (["create \x1b[2J"], [r"created \x1b[2J"]),
    ],
)
def test_a_run_shows_what_it_came_to(rows, lines):
    assert shown(*(f"/bin/ed {row}" for row in rows)) == ["$ ed  (pid 7)", *lines]


def test_many_paths_fold_unless_all_are_asked_for():
    rows = [f"npm create modules/lib/{n}" for n in range(1500)]
    rows += [f"npm create top{n}" for n in range(7)]
    assert shown(*rows)[1:] == [
        "created modules/lib/  1,500 paths",
        *(f"created top{n}" for n in range(4)),
        "created and 3 more",
    ]
    assert len(shown(*rows, fold=False)) == 1 + len(rows)


def test_commands_side_by_side_keep_their_runs_and_their_order_on_one_path():
    rows = ["cc create a", "tee create b", "cc create c", "tee unlink a", "cc create a"]
    assert shown(*rows, "- checkpoint - mark", "- write a", "- abort - mark") == [
        *("$ cc  (pid 2)", "created a", "created c"),
        *("$ tee  (pid 3)", "created b", "deleted a"),
        *("$ cc  (pid 2)", "created a"),
        *("== checkpoint mark", "writes to mapped files", "changed a", "== abort to mark"),
    ]


def test_a_file_is_not_shown_before_the_making_of_its_directory():
    assert shown("sh create a", "mkdir mkdir d", "sh create d/f")[-2:] == [
        "$ sh  (pid 2)",
        "created d/f",
    ]


def test_a_path_selects_its_mutations_the_moves_above_it_and_what_settled_them():
    log = entries(
        *("a write src/f", "a write src/f2", "a rename src lib", "a commit", "a write other"),
        *("a commit", "a rename x src/f", "a abort other", "a abort src"),
    )
    assert [entry.seq for entry in concerning(log, ["src/f"], None)] == [1, 3, 4, 7, 9]
    assert [entry.seq for entry in concerning(log, ["src/f"], 2)] == [7, 9]
