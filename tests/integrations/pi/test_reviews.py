"""When the person is asked, and the slash commands."""

import json

import pytest

from tests.integrations.pi.driver import SCRIPTED, bash, call, edit, script, write
from tests.support import node
from tests.support.cli import Cli
from tests.support.snapshot import assert_same, snapshot
from tests.support.terminal import Terminal

pytestmark = node.PATIENT

THREE_CALLS = (write("one.txt"), edit("src/app.py", "app", "two"), bash("rm README.md"))


@pytest.mark.parametrize("kind", ["private", pytest.param("through", marks=pytest.mark.long)])
def test_skip_skip_abort_rewinds_all_three_calls(start, project, kind):
    before = snapshot(project)
    pi = start(COWFS_MODE=kind)
    assert "after every call" in pi.slash("mode tool")
    results = pi.task(*THREE_CALLS, answers=["Skip", "Skip", "Abort"])
    assert [question.count("\n") for question in pi.questions] == [1, 2, 3]
    assert all(name in results[-1].text for name in ("one.txt", "src/app.py", "README.md"))
    status = pi.status()
    assert (status["mode"], status["pending_changes"]) == (kind, 0)
    assert_same(before, snapshot(status["mountpoint"]))
    assert_same(before, snapshot(project))


@pytest.mark.long
def test_each_mode_asks_at_its_own_moments(start, project):
    pi = start()
    read = call("read", path="README.md")
    assert "task" in pi.slash("mode")
    pi.task(read, bash("true"))
    assert pi.told == ""
    pi.task(write("a"), write("b"), answers=["Commit"])
    assert (project / "a").exists() and (project / "b").exists()

    pi.slash("mode tool")
    pi.task((write("c"), write("d")), bash("true"), read, answers=["Skip", None])
    assert [question.count("\n") for question in pi.questions] == [1, 2]
    assert "2 changes pending" in pi.told

    pi.slash("mode risky")
    pi.task(read, bash("true"), read, bash("touch e; false"), answers=["Skip", "Commit"])
    assert (project / "e").exists()
    assert "usage" in pi.slash("mode often")
    assert "risky" in pi.slash("mode")


@pytest.mark.long
def test_slash_commands_take_paths_and_flags(start, project):
    pi = start()
    pi.task(write("two words"), write("$(x)"), edit("src/app.py", "app", "two"), answers=[None])
    first, second, third = (each["id"] for each in pi.status()["checkpoints"])

    def paths(arguments):
        return {each["path"] for each in json.loads(pi.slash(f"diff {arguments}"))["changes"]}

    assert "-app\n+two" in pi.slash("diff src")
    assert paths(f"{second} --json") == {"$(x)", "src/app.py"}
    assert paths(f"--json {second} {third}") == {"$(x)"}
    assert paths(f"baseline --to {third} --json two\\ words") == {"two words"}
    assert paths(f"--from {second} {third} --json") == {"$(x)"}
    assert "checkpoint" in pi.slash("diff 999")
    assert "open review" in pi.slash("skip")
    review = pi.status()["review"]
    assert (review["checkpoint"], review["skipped"]) == (first, 2)

    assert "left open" in pi.slash("commit 'two")
    assert "--bogus" in pi.slash("commit --bogus")
    assert "would commit" in pi.slash("commit --dry-run")
    pi.slash("""commit -m "it's one" 'two words'""")
    assert {each.name for each in project.iterdir()} == {"README.md", "src", "two words"}
    pi.slash("abort $(x)")
    assert pi.pending() == {"src/app.py"}
    assert "$(x)" in pi.request("get_messages")["messages"][-1]["content"]
    pi.slash("undo")
    assert pi.pending() == {"src/app.py", "$(x)"}
    assert "mine" in pi.slash("review begin --label mine")
    pi.slash("abort --all")
    assert pi.pending() == set()
    assert pi.slash("review") == "nothing to review"


@pytest.mark.long
def test_a_refused_commit_asks_again_and_update_resolves_it(start, project):
    def meanwhile():
        (project / "src/app.py").write_text("theirs\n")
        return "Commit"

    pi = start()
    pi.task(edit("src/app.py", "app", "ours"), answers=["Diff", meanwhile, "Skip"])
    assert "+ours" in pi.told and "`/sandbox-commit --ours`" in pi.told
    assert (project / "src/app.py").read_text() == "theirs\n"
    assert "src/app.py" in pi.slash("update")
    marked, _ = pi.task(bash("cat src/app.py"), write("src/app.py", "both\n"), answers=["Skip"])
    assert "<<<<<<<" in marked.text
    pi.slash("review", answers=["Commit"])
    assert (project / "src/app.py").read_text() == "both\n"


@pytest.mark.long
def test_a_taint_is_told_once(start, project):
    pi = start(COWFS_MODE="through")
    pi.task(write("README.md"), write("other"), answers=["Skip"])
    assert "already in the project" in pi.told and "tainted" not in pi.told
    (project / "README.md").write_text("the person's\n")
    pi.task(answers=["Skip"])
    assert pi.told.count("tainted, since also edited outside the view:\n  README.md") == 1
    assert "--keep-outside" in pi.slash("abort")
    pi.slash("abort --keep-outside")
    assert (project / "README.md").read_text() == "the person's\n"
    assert not (project / "other").exists()


@pytest.mark.long
def test_control_characters_do_not_reach_the_screen(start):
    pi = start()
    pi.task(write("a\x1b[2J", "b\x1b]0;title\x07\x9b\n"), answers=["Diff", "Skip"])
    shown = pi.told + "".join(pi.questions)
    assert "a\\x1b[2J" in shown and "b\\x1b]0;title\\x07\\x9b" in shown
    assert not {"\x1b", "\x07", "\x9b"} & set(shown)


@pytest.mark.long
def test_on_a_terminal_review_goes_through_the_changes(project, env):
    task = script(write("dropped.txt"), edit("dropped.txt", "new", "newer"), write("kept.txt"))
    argv = ["pi", *SCRIPTED, task]
    with Terminal(Cli(project, env), argv=argv, size=(50, 120)) as terminal:
        terminal.expect("2 changes to review")
        terminal.converse("\r", "2 changes pending")
        assert "Could not edit" not in terminal.text
        terminal.converse("/sandbox-review\r", "dropped.txt")
        terminal.press("dky")
        terminal.expect("cowfs private: 0 pending")
        terminal.type("\x04")
        terminal.finish()
    assert {each.name for each in project.iterdir()} == {"README.md", "src", "kept.txt"}
