"""Ignore rules are judged by `git check-ignore`."""

import os
import subprocess
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cowfs.review.ignore import IgnoreRules

ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
DIRECTORIES = ["", "a/", "a/a/", "a/b/", "a/b/a/", "b/", "ab/", "x\ny/"]
FILES = ["c", "ac", "c.log", "1", "c ", " c", "#c", "!c", "]", "-", "[", "*", "\\", "c\t", "\udcff"]
PATHS = [d[:-1] for d in DIRECTORIES[1:]] + [d + name for d in DIRECTORIES for name in FILES]
GLOBS = r"""
    a a/ /a a/b /c c *.log * ** *** */ **/ /* /** a/* a/** a/**/ **/b a/**/c a/***/c
    **/a/**/c **/**/c a/*/c *c* *a*c ? ?? a?b a[!x]b a[/]b a//b / ! #c \#c \!c \* \\ c\ [ []
    []] [!]] [a-c] [^a-c] [c-a] [a-] [-a] []-a] [a\]] [\\] [[] [[:digit:]] [[:punct:]]
    [![:alpha:]] [[:nope:]c] [[:c] [[:digit:]-c] [a-b-d] a\/b ./c b/ */b/ a/b/a
"""
PATTERNS = [
    *GLOBS.split(),
    *["c ", "c\\ ", "c\\  ", " c", "c\t", "a/ ", "c\r", "\udcff", "c\0x", " ", ""],
]


def git(root, *argv, stdin=b""):
    done = subprocess.run(["git", *argv], cwd=root, input=stdin, env=ENV, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(os.fsencode(text))


def ignored_by_git(root, paths):
    listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
    return set(
        os.fsdecode(git(root, "check-ignore", "-z", "--stdin", stdin=listed)).split("\0")[:-1]
    )


def ignored_by_us(root, paths):
    def read(path):
        file = root / os.fsdecode(path)
        return file.read_bytes() if file.is_file() else None

    rules = IgnoreRules(read)
    return {path for path in paths if rules.ignored(os.fsencode(path), (root / path).is_dir())}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    git(root, "init")
    write(root, {directory + name: "" for directory in DIRECTORIES for name in FILES})
    return root


def assert_agrees(project, top, nested="", exclude=""):
    write(project, {".gitignore": top, "a/.gitignore": nested, ".git/info/exclude": exclude})
    assert ignored_by_us(project, PATHS) == ignored_by_git(project, PATHS), top


def test_each_pattern_means_what_it_means_to_git(project):
    for pattern in PATTERNS:
        assert_agrees(project, pattern)


lines = st.tuples(st.sampled_from(["", "", "!"]), st.sampled_from(PATTERNS)).map("".join)
ignore_files = st.lists(lines, max_size=5).map("\n".join)


@settings(max_examples=100, deadline=None)
@given(top=ignore_files, nested=ignore_files, exclude=ignore_files)
def test_ignore_files_combine_as_in_git(project, top, nested, exclude):
    assert_agrees(project, top, nested, exclude)


def test_a_file_saved_on_windows_works(project):
    assert_agrees(project, "\ufeffc\r\n*.log\r\n!a/c\r\n")
    assert ignored_by_us(project, ["c", "c.log", "a/c"]) == {"c", "c.log"}


@pytest.mark.parametrize("git_directory", ["inner/.git", ".git/modules/inner"])
def test_a_nested_repository_has_only_its_own_rules(tmp_path, git_directory):
    git(tmp_path, "init")
    git(tmp_path, "init", "inner")
    os.renames(tmp_path / "inner/.git", tmp_path / git_directory)
    if git_directory != "inner/.git":
        write(tmp_path, {"inner/.git": f"gitdir: ../{git_directory}\n"})
    write(tmp_path, {".gitignore": "outer", "inner/.gitignore": "own"})
    write(tmp_path, {f"{git_directory}/info/exclude": "/excluded"})
    names = ["outer", "own", "excluded"]
    expected = {f"inner/{name}" for name in ignored_by_git(tmp_path / "inner", names)}
    assert expected == {"inner/own", "inner/excluded"}
    assert ignored_by_us(tmp_path, [f"inner/{name}" for name in names]) == expected


@pytest.mark.parametrize("target", [b"../../elsewhere", b"/elsewhere"])
def test_a_git_directory_outside_the_project_is_not_read(target):
    def read(path):
        assert b"elsewhere" not in path
        return {b".gitignore": b"file", b"inner/.git": b"gitdir: " + target}.get(path)

    assert not IgnoreRules(read).ignored(b"inner/file", False)


def test_git_directories_are_ignored_whatever_the_rules_say():
    rules = IgnoreRules({b".gitignore": b"!*"}.get)
    assert all(rules.ignored(path, False) for path in (b".git", b".git/HEAD", b"a/.git/b/c"))
    assert not any(rules.ignored(path, False) for path in (b"", b".github/a", b"a.git"))


def test_deep_paths_and_many_stars_are_no_obstacle():
    rules = IgnoreRules({b".gitignore": b"*a" * 30 + b"*b\n" + b"**/d/" * 30 + b"end"}.get)
    assert not rules.ignored(b"a" * 200, False)
    assert rules.ignored(b"a" * 200 + b"b", False)
    assert not rules.ignored(b"d/" * 1500 + b"other", False)
    assert rules.ignored(b"d/" * 1500 + b"end", False)


def test_nothing_is_read_twice_or_inside_an_ignored_directory():
    reads = Counter()

    def read(path):
        reads[path] += 1
        return b"build/" if path == b".gitignore" else None

    rules = IgnoreRules(read)
    for number in range(100):
        assert rules.ignored(b"build/%d/file" % number, False)
        assert not rules.ignored(b"src/%d" % number, False)
    assert set(reads.values()) == {1}
    assert not any(path.startswith(b"build/") for path in reads)
