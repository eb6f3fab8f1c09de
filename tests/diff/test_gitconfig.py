"""Config files are read as git reads them."""

import random
import subprocess

import pytest

from cowfs.review.gitconfig import new_commands, parse

PIECES = [
    *(
        b"[core]",
        b"[CoRe]\n",
        b'[filter "A.b"]',
        b"[filter.X]",
        b'[a "q\\"\\z"]',
        b'[core "pager\0"]',
    ),
    *(b"pager", b"Pager=x", b"k = ", b"k=v\n", b"\n", b"\n", b"\n", b"\r\n", b"\r", b" ", b"\t"),
    *(b"\\\n", b"\\n", b'"a;#"', b'"', b"#c\\", b";", b"!x", b"=", b"\\\\"),
]


def test_whatever_git_accepts_has_the_same_entries(tmp_path):
    accepted = 0
    for seed in range(300):
        draw = random.Random(seed)
        text = draw.choice([b"", b"\xef\xbb\xbf"]) + b"[s]k="
        text += b"".join(draw.choices(PIECES, k=3)) + b"\n" + b"".join(draw.choices(PIECES, k=3))
        (tmp_path / "config").write_bytes(text)
        done = subprocess.run(
            ["git", "config", "-f", "config", "-lz"], cwd=tmp_path, capture_output=True
        )
        if done.returncode:
            continue
        accepted += 1
        expected = {}
        for entry in done.stdout.split(b"\0")[:-1]:
            key, has_value, value = entry.partition(b"\n")
            expected.setdefault(key, []).append(value.split() if has_value else [b"true"])
        found = {key: [value.split() for value in values] for key, values in parse(text).items()}
        assert found == expected, text
    assert accepted > 80


@pytest.mark.parametrize(
    "text",
    [
        b"[core]fsmonitor = ./x",
        b"[Core]\r\nSSHcommand=x",
        b'[core "editor\0"]k=x',
        b'[alias]st = "!"x',
        b"[alias]st = \\\n!x",
        b"[alias]st = -c core.pager=x log",
        b"[alias]st = rebase -x cmd",
        b'[filter "a.b"]clean=x',
        b"[diff.x]textconv=x",
        b'[merge "m"]driver=x',
        b'[credential "https://example.org"]helper=x',
        b'[includeIf "gitdir:/"]path=x',
        b"[include]path=x",
        b"[pager]log=x",
        b'[submodule "s"]update=!x',
        b'[remote "o"]url=ext::sh',
        b'[url "ext::sh "]insteadOf=https:',
        b"[gpg]program=x",
    ],
)
def test_an_entry_that_runs_a_command_counts_only_when_new(text):
    entries = parse(text)
    assert new_commands({}, entries) == list(entries)
    assert new_commands(entries, parse(text + b"\n[user]name=x")) == []


def test_harmless_values_of_the_same_keys_do_not_count():
    text = b"""[core]fsmonitor=false\n[pager]log=off\n[alias]co=checkout\ncm=commit -c HEAD
        [credential]helper=\n[submodule "s"]update=rebase\n[remote "o"]url=https://example.org"""
    assert new_commands({}, parse(text)) == []


def test_removing_an_override_wakes_the_earlier_value():
    before, after = parse(b"[core]pager=x\npager="), parse(b"[core]pager=x")
    assert new_commands(before, after) == [b"core.pager"]
