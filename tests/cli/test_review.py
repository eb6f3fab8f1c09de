"""The interactive review, in a real pseudo-terminal."""

import io
import os
import random
import re

import pytest

import cowfs
from cowfs.cli.reviewing import hunks
from cowfs.review.patch import write_patch
from cowfs.review.versions import Version
from tests.support.modes import usually
from tests.support.terminal import Terminal
from tests.support.unprivileged import CHECKOUT

LINES = "".join(f"{number}\n" for number in range(1, 31))
one_mode = pytest.mark.modes("private")


@pytest.fixture
def handle(workspace, project, mode):
    (project / "numbers").write_text(LINES)
    (project / ".gitignore").write_text("build/\n")
    with cowfs.mount(project, mode=mode) as view:
        yield view


@pytest.fixture
def review(workspace):
    def review(keys, code=0):
        with Terminal(workspace.cowfs, "review") as terminal:
            terminal.press(keys)
            return terminal.finish(code)

    return review


def pending(view):
    return {change.path: change.change for change in view.diff().changes}


def verbs(view):
    return [entry.op for entry in view.log() if entry.op in ("commit", "abort")]


def numbers(*changed):
    return "".join(f"{'x' * (n in changed)}{n}\n" for n in range(1, 31)).encode()


@usually("private")
def test_keeps_are_committed_drops_aborted_and_skips_stay(workspace, project, handle, review):
    script = """mkdir -p build/deep dropped/deep mixed; touch build/a build/deep/b dropped/deep/c
        echo 1 > mixed/keep; echo 2 > mixed/lose; mv README.md moved; echo x >> src/app.py
        rm src/lib.py"""
    workspace.sh(handle.path, script)
    shown = review("dkdksdky")
    assert re.findall(r"^\(\d/7\) (?!Keep)(.*)", shown, re.MULTILINE) == [
        "dropped/deep/c added",
        "mixed/keep added",
        "mixed/lose added",
        "README.md -> moved renamed",
        "src/app.py modified",
        "src/lib.py deleted",
        "build/ 2 changes: 2 added",
    ]
    assert pending(handle) == {"src/app.py": "modified"}
    assert verbs(handle) == ["abort", "commit"]
    assert set(os.listdir(project)) == {".gitignore", "build", "mixed", "moved", "numbers", "src"}
    assert os.listdir(project / "mixed") == ["keep"]
    assert "`cowfs undo`, run 2 times, takes this back" in shown
    handle.undo()
    handle.undo()
    assert len(pending(handle)) == 13


@usually("through")
def test_each_hunk_follows_its_own_decision(project, handle, review, mode):
    handle.write("numbers", numbers(1, 15, 30))
    assert "drop numbers (1 of 3 hunks)" in review("kdsy")
    assert handle.read("numbers") == numbers(1, 30)
    assert re.findall(r"^\+x.*", handle.diff().patch(), re.MULTILINE) == ["+x30"]
    handle.abort()
    assert (project / "numbers").read_bytes() == numbers(1)


@one_mode
def test_deciding_everything_closes_the_review(project, handle, review):
    handle.review.begin()
    handle.write("numbers", numbers(1, 15, 30))
    handle.write("other", b"other\n")
    shown = review(["?", "b", "k", "b", "d", "K", "d", "b", "\x1b[Da", "k", "y"])
    assert "q  quit" in shown
    assert (project / "numbers").read_bytes() == numbers(15, 30)
    assert (project / "other").exists()
    assert (pending(handle), handle.status().review) == ({}, None)


@one_mode
@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ("d\x03", 130),
        *(pytest.param(keys, 0, marks=pytest.mark.long) for keys in ("d\x04", "dq", "ddn")),
    ],
)
def test_leaving_early_changes_nothing(handle, review, keys, code):
    handle.write("one", b"1\n")
    handle.write("two", b"2\n")
    assert re.search("nothing (was )?changed", review(keys, code))
    assert (pending(handle), verbs(handle)) == ({"one": "added", "two": "added"}, [])


@usually("private")
def test_all_the_rest_keeps_nothing_sensitive_unasked(workspace, project, handle, review):
    workspace.sh(handle.path, "echo 1 > a; touch cowfs.toml; ln -s /etc out; echo 2 > z")
    shown = review("akksy")
    assert shown.count("\nsensitive: ") == 2
    assert pending(handle) == {"out": "added"}
    assert (project / "cowfs.toml").exists()


@usually("through")
def test_what_changed_since_it_was_shown_stays_pending(workspace, handle):
    workspace.sh(handle.path, "mkdir build new; echo 1 | tee a b c build/x new/x")
    with Terminal(workspace.cowfs, "review") as terminal:
        terminal.press("kdkdd")
        terminal.await_prompt()
        same_stamp = "touch -r b ../stamp; echo 2 > b; touch -r ../stamp b"
        workspace.sh(handle.path, f"echo 2 | tee a build/late new/late; {same_stamp}")
        terminal.press("y")
        shown = terminal.finish(1)
    assert re.findall(r"(\S+) stays pending: it has changed", shown) == ["a", "b", "build/"]
    assert set(pending(handle)) == {"a", "b", "build", "build/x", "build/late", "new", "new/late"}


@pytest.mark.long
def test_a_decision_never_overrides_another(workspace, handle, review):
    workspace.sh(handle.path, "echo 1 > linked; ln linked twin; mv src lib; echo x >> lib/app.py")
    handle.write("z", b"z\n")
    shown = review("skkdky", code=1)
    assert "lib/app.py stays pending: it would take along lib" in shown
    assert "twin stays pending: it would take along linked" in shown
    assert set(pending(handle)) == {"lib", "lib/app.py", "linked", "twin"}


@usually("through")
def test_earlier_changes_are_committed_only_if_they_were_shown(project, handle, review):
    handle.write("numbers", numbers(1))
    handle.write("before", b"1\n")
    handle.write("README.md", b"first\n")
    handle.review.begin()
    handle.write("numbers", numbers(1, 30))
    handle.write("README.md", b"second\n")
    handle.write("z", b"z\n")
    shown = review("akdky")
    assert re.search(r"(?s)before the review.*\+x1\n.*in the review.*\+x30", shown)
    assert pending(handle) == {"README.md": "modified", "before": "added"}
    assert handle.read("README.md") == b"first\n"
    assert (project / "numbers").read_bytes() == numbers(1, 30)


@usually("private")
def test_an_outside_edit_costs_only_its_own_decision(workspace, project, handle, review, mode):
    workspace.sh(handle.path, "echo view | tee README.md a src/app.py")
    (project / "README.md").write_text("outside\n")
    shown = review("aky" if mode == "private" else "ady", code=1)
    assert re.search(r"README.md stays pending: (conflict|.*edited outside)", shown)
    assert set(pending(handle)) == {"README.md"}
    assert (project / "README.md").read_text() == "outside\n"


@one_mode
@pytest.mark.long
def test_git_is_one_item(workspace, project, handle, review):
    workspace.sh(project, "git init -q --template=; git add .; git commit -qm first")
    workspace.sh(handle.path, "echo 1 > a; git add a; git commit -qm second; echo 2 > b")
    assert "(3/3) .git/ " in review("ksky")
    assert (
        workspace.sh(project, "git fsck; git status -s; git log --format=%s") == "second\nfirst\n"
    )
    assert pending(handle) == {"b": "added"}


@one_mode
def test_no_control_reaches_the_terminal(workspace, handle):
    handle.write(os.fsdecode(b"a\x1b[2J\n\xff"), b"\x1b]0;title\x07\r\n\xc2\x9b\xff\n")
    with Terminal(workspace.cowfs, "review") as terminal:
        terminal.press("d\x07y")
        shown = terminal.finish()
    assert "\x1b[32m" in terminal.raw
    assert r"\x1b]0;title\x07" in shown
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", shown)
    assert pending(handle) == {}


def test_it_needs_a_terminal_and_has_no_json(workspace):
    assert "cowfs diff --review" in workspace.cowfs("review", code=2).stderr
    with Terminal(workspace.cowfs, "review", "--json") as terminal:
        assert '"code": "usage"' in terminal.finish(2)


@pytest.mark.modes("through")
def test_the_readme_shows_real_output(workspace, project, mode, review):
    (project / ".gitignore").write_text("node_modules/\n")
    (project / "src/app.py").write_text('def greet(name):\n    print("hello", name)\n')
    with cowfs.mount(project, mode=mode) as view:
        view.write("src/app.py", b'def greet(name):\n    print(f"Hello, {name}!")\n')
        view.write("debug.txt", b"it works\n")
        shown = review("dky")
    assert f"$ cowfs review\n{shown}```" in (CHECKOUT / "README.md").read_text(), shown


def test_any_hunks_and_then_the_others_give_the_new_text():
    def split(old, new):
        out = io.BytesIO()
        sides = (
            Version(b"f", 0o100644, len(t), lambda a, n, t=t: t[a : a + n]) for t in (old, new)
        )
        write_patch(out, *sides)
        return hunks.split(out.getvalue())[1]

    def body(hunk):
        return hunk.text.partition(b"\n")[2]

    for seed in range(200):
        rng = random.Random(seed)
        lines = [b"@@ -%d +1 @@\r\xff%s\n" % (n, b"\r" * (n % 2)) for n in range(60)]
        old = b"".join(lines)[: rng.choice([None, -1])]
        for number in range(6):
            start = rng.randrange(len(lines) + 1)
            lines[start : start + rng.randrange(3)] = [b"new %d\n" % number] * rng.randrange(2)
        new = b"".join(lines)[: rng.choice([None, -1])]
        found = split(old, new)
        chosen = [hunk for hunk in found if rng.random() < 0.5]
        mixed = hunks.applied(old, new, chosen)
        assert list(map(body, split(old, mixed))) == list(map(body, chosen))
        assert list(map(body, split(mixed, new))) == [body(h) for h in found if h not in chosen]
