"""Patches are judged by what `git apply` makes of them."""

import os
import random
import stat
import subprocess
import tempfile
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from cowfs.review.patch import MAX_BINARY_SIZE, MAX_TEXT_SIZE, write_patch
from cowfs.review.versions import Version

FILE, PROGRAM, LINK = 0o100644, 0o100755, 0o120777
ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CEILING_DIRECTORIES": "/"}


def version(path, content, mode=FILE):
    return Version(path, mode, len(content), lambda at, length: content[at : at + length])


def huge(path):
    return Version(path, FILE, MAX_TEXT_SIZE + 1, lambda at, length: pytest.fail("it was read"))


def patch_of(*changes):
    out = BytesIO()
    for old, new in changes:
        write_patch(out, old, new)
    return out.getvalue()


def git(root, *argv, stdin=b""):
    return subprocess.run(["git", *argv], cwd=root, input=stdin, env=ENV, capture_output=True)


def lay_out(root, versions):
    for side in filter(None, versions):
        path = os.path.join(os.fsencode(root), side.path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if side.mode == LINK:
            os.symlink(side.read(0, side.size), path)
        else:
            with open(path, "wb") as file:
                file.write(side.read(0, side.size))
            os.chmod(path, stat.S_IMODE(side.mode))


def found_in(root):
    found, root = {}, os.fsencode(root)
    for directory, _, names in os.walk(root):
        for path in (os.path.join(directory, name) for name in names):
            if os.path.islink(path):
                found[path[len(root) + 1 :]] = (LINK, os.readlink(path))
            else:
                mode = PROGRAM if os.stat(path).st_mode & stat.S_IXUSR else FILE
                with open(path, "rb") as file:
                    found[path[len(root) + 1 :]] = (mode, file.read())
    return found


def assert_applies(changes):
    with tempfile.TemporaryDirectory() as root:
        lay_out(root, [old for old, _ in changes])
        done = git(root, "apply", "--allow-empty", stdin=patch_of(*changes))
        assert done.returncode == 0, done.stderr
        wanted = {new.path: (new.mode, new.read(0, new.size)) for _, new in changes if new}
        assert found_in(root) == wanted


def joined(pieces, **sizes):
    return st.lists(st.sampled_from(pieces), **sizes).map(b"".join)


NAME_PIECES = [
    b"a",
    b" ",
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b"\\",
    b"\xff",
    b"\x01",
    b"\x7f",
    b"-",
    b"d/e",
]
TEXT_PIECES = [b"a\n", b"b\n", b"c\r\n", b"\n", b"\r", b" ", b"\xe9", b"-- a\n", b"\\ x\n", b"@@ "]
names = joined([*NAME_PIECES, b" b/c"], max_size=4)
contents = joined(TEXT_PIECES, max_size=40) | st.binary(max_size=200)


@st.composite
def change_sets(draw):
    changes = []
    for number in range(draw(st.integers(1, 4))):
        before = draw(contents)
        start, end = sorted(draw(st.integers(0, len(before))) for _ in range(2))
        edited = before[:start] + draw(contents) + before[end:]
        old_path = b"%dold%s" % (number, draw(names))
        new_path = draw(st.sampled_from([old_path, b"%dnew%s" % (number, draw(names))]))
        sides = []
        for path, own in ((old_path, before), (new_path, edited)):
            mode = draw(st.sampled_from([FILE, FILE, FILE, PROGRAM, LINK, None]))
            content = draw(st.sampled_from([own, before]))
            if mode == LINK:
                content = b"target" + content.replace(b"\0", b"")
            sides.append(mode and version(path, content, mode))
        changes.append(tuple(sides))
    return changes


@settings(max_examples=120, deadline=None)
@given(change_sets())
def test_git_apply_produces_the_new_tree(changes):
    assert_applies(changes)


LINES = b"".join(b"%d\n" % number for number in range(40))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, version(b"empty file", b"")),
        (None, version(b"b/caf\xc3\xa9 b/x", b"x\ny", PROGRAM)),
        (version(b"gone", b"x"), None),
        (version(b"f", b"x\r\n"), version(b"f", b"x\r\ny", PROGRAM)),
        (version(b"f", b"x\n"), version(b"f", b"x\n", PROGRAM)),
        (version(b"f", b"x\n"), version(b"f", b"target", LINK)),
        (version(b"f", b"one", LINK), version(b"f", b"two", LINK)),
        (version(b"a b", b"x\n"), version(b'caf\xc3\xa9\t"', b"x\n")),
        (version(b"a b", LINES), version(b"a b", LINES.replace(b"\n20\n", b"\n")[2:] + b"end\n")),
    ],
)
def test_the_patch_is_the_one_git_writes(tmp_path, old, new):
    git(tmp_path, "init")
    lay_out(tmp_path, [old])
    git(tmp_path, "add", "-A")
    tree = git(tmp_path, "write-tree").stdout.strip()
    git(tmp_path, "rm", "-rf", ".")
    lay_out(tmp_path, [new])
    git(tmp_path, "add", "-A")
    assert patch_of((old, new)) == git(tmp_path, "diff", "--cached", "-M", tree).stdout


def test_a_directory_whose_name_ends_in_a_space_applies_without_name_lines():
    assert_applies([(None, version(b"d /empty", b"")), (None, version(b"d /binary", b"\0"))])


def test_a_directory_can_take_the_place_of_a_renamed_link():
    link = version(b"d", b"target", LINK)
    assert_applies([(link, replace(link, path=b"moved")), (None, version(b"d/f", b"x"))])


def test_what_git_cannot_see_writes_nothing():
    assert patch_of((version(b"f", b"x", 0o100600), version(b"f", b"x", 0o100655))) == b""
    assert patch_of((None, None)) == b""


def test_a_binary_file_at_the_limit_applies():
    content = random.Random(0).randbytes(100_000).ljust(MAX_BINARY_SIZE, b"\0")
    assert_applies([(version(b"f", b"text\n"), version(b"f", content))])


def test_a_binary_patch_can_be_reversed(tmp_path):
    old, new = version(b"f", b"\0old"), version(b"f", b"\0new")
    lay_out(tmp_path, [new])
    git(tmp_path, "apply", "--reverse", stdin=patch_of((old, new)))
    assert found_in(tmp_path) == {b"f": (FILE, b"\0old")}


@pytest.mark.parametrize("new", [huge(b"f"), version(b"f", bytes(MAX_BINARY_SIZE + 1))])
def test_a_file_over_its_limit_gets_a_marker_that_git_refuses(tmp_path, new):
    patch = patch_of((None, new))
    assert patch.endswith(b"\nBinary files /dev/null and b/f differ\n")
    assert git(tmp_path, "apply", stdin=patch).returncode != 0
    assert found_in(tmp_path) == {}


def test_a_huge_file_is_renamed_without_being_read(tmp_path):
    old = huge(b"old")
    (tmp_path / "old").write_bytes(b"anything")
    git(tmp_path, "apply", stdin=patch_of((old, replace(old, path=b"new", mode=PROGRAM))))
    assert found_in(tmp_path) == {b"new": (PROGRAM, b"anything")}
