"""The piped diff of random changes, applied to the baseline by git, gives the view's content."""

import os
import random
import shutil
import stat

import pytest

from cowfs.review import hunks
from cowfs.review.patch import MAX_BINARY_SIZE, MAX_TEXT_SIZE
from tests.review.test_patch import FILE, LINK, PROGRAM, assert_applies, found_in, git, version

SEEDS = int(os.environ.get("COWFS_TEST_DIFFS", "8"))
NAMES = [
    "a",
    "b",
    "c d",
    "é",
    "t\tb",
    "n\nl",
    'q"',
    "s\\",
    "\udcff",
    "-x",
    "#",
    "@@ -1 +1 @@",
    "e ",
]
LINES = [b"one\n", b"two\n", b"crlf\r\n", b"\n", b"\r", b"caf\xe9\n", b"-- a\n", b"# c\n", b"end"]


def content(draw):
    text = b"".join(draw.choices(LINES, k=draw.randrange(25)))
    other = [b"", draw.randbytes(60), text.decode("latin-1").encode("utf-16")]
    return draw.choice([text, text, text, *other])


def target(draw):
    return draw.choice(["", "../", "/"]) + draw.choice(NAMES)


def shown(view):
    """Files and links as git sees them, and the directories."""
    engine, files, directories = view.view.engine, {}, [""]
    with engine:
        for directory in directories:
            for name in sorted(engine.names(view.do.node(directory))):
                path = os.path.join(directory, os.fsdecode(name))
                node = view.do.node(path)
                mode = engine.status(node).st_mode
                if stat.S_ISDIR(mode):
                    directories.append(path)
                elif stat.S_ISLNK(mode):
                    files[os.fsencode(path)] = LINK, engine.files.read_link(node)
                else:
                    kind = PROGRAM if mode & stat.S_IXUSR else FILE
                    files[os.fsencode(path)] = kind, engine.files.read(node, 0, 1 << 20)
    return files, directories


def change(view, draw):
    files, directories = shown(view)
    place = os.path.join(draw.choice(directories), draw.choice(NAMES))
    plain = [os.fsdecode(path) for path, (mode, _) in files.items() if mode != LINK]
    anything = [*map(os.fsdecode, files), *directories[1:]]
    acts = [("save", place, content(draw)), ("mkdir", place)]
    acts += [("symlink", place, os.fsencode(target(draw)))]
    if plain:
        file = draw.choice(plain)
        acts += [("write", file, draw.randrange(40), draw.choice(LINES)), ("link", file, place)]
        acts += [("truncate", file, draw.randrange(30)), ("append", file, content(draw))]
        acts += [("chmod", file, draw.choice([0o755, 0o600, 0o4755]))]
    if anything:
        path = draw.choice(anything)
        acts += [("rename", path, place), ("unlink", path), ("rmdir", path)] * 2
    op, *arguments = draw.choice(acts)
    if op == "rename" and place.startswith(arguments[0] + "/"):
        return  # The kernel refuses this before the engine hears of it.
    try:
        view.do(op, *arguments)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        return
    except OSError as error:
        if error.strerror != "Directory not empty":
            raise


def applied(copy, patch):
    done = git(copy, "apply", "--allow-empty", stdin=patch)
    assert done.returncode == 0, (done.stderr, patch)
    return found_in(copy) | {
        os.fsencode(path.relative_to(copy)): (LINK, os.fsencode(os.readlink(path)))
        for path in copy.rglob("*")
        if path.is_symlink()
    }


@pytest.mark.parametrize("seed", range(SEEDS))
def test_git_apply_turns_each_state_into_the_next(subject, tmp_path, seed):
    draw = random.Random(seed)
    names = draw.sample(NAMES, 8)
    files = {name: content(draw) for name in names[:4]} | {names[4]: target(draw)}
    files |= {f"{top}/{draw.choice(NAMES)}": content(draw) for top in names[5:] * 2}
    view = subject(files)
    whole, stepwise = tmp_path / "whole", tmp_path / "stepwise"
    for copy in (whole, stepwise):
        shutil.copytree(view.project, copy, symlinks=True)
    points, states = [None], []
    for _ in range(2):
        for _ in range(25):
            change(view, draw)
        points.append(view.bench.checkpoint())
        states.append(shown(view)[0])
    assert applied(whole, view.report()[0]) == states[1]
    assert applied(stepwise, view.report(end=points[1])[0]) == states[0]
    assert applied(stepwise, view.report(start=points[1], end=points[2])[0]) == states[1]


def test_what_git_would_refuse_is_a_comment_and_the_rest_applies(subject, tmp_path):
    view = subject({"kept": b"old\n", ".git/HEAD": b"x\n", ".git/leaves": b"text\n"})
    copy = shutil.copytree(view.project, tmp_path / "copy")
    smuggled = "x\ndiff --git a/y b/y\nnew file mode 100644\n"
    view.put({"kept": b"new\n", ".git/hooks/" + smuggled.replace("/", "|"): b"run\n"})
    view.put({"link": "/" + smuggled, "huge": b"", "binary": b""})
    view.do("truncate", "huge", MAX_TEXT_SIZE + 1)
    view.do("truncate", "binary", MAX_BINARY_SIZE + 1)
    view.do("rename", ".git/leaves", "left")
    view.do("mkfifo", "fifo")
    patch, report = view.report()
    assert b"\n# +run\n" in patch and b"# added: fifo: a fifo\n" in patch
    assert b"# large: huge: 16,777,217 bytes\n" in patch
    assert len(report.left_out) == 4 and report.left_out["huge"] == "too large for a patch"
    assert applied(copy, patch) == {
        b".git/HEAD": (FILE, b"x\n"),
        b".git/leaves": (FILE, b"text\n"),
        b"kept": (FILE, b"new\n"),
        b"left": (FILE, b"text\n"),
        b"link": (LINK, b"/" + smuggled.encode()),
    }


@pytest.mark.parametrize("most", [0, 12])
def test_texts_of_too_many_lines_still_give_exact_hunks(monkeypatch, most):
    monkeypatch.setattr(hunks, "MOST_LINES", most)
    draw, changes = random.Random(most), []
    for number in range(300):
        head, old, new, tail = (b"".join(draw.choices(LINES, k=draw.randrange(7))) for _ in "1234")
        before, after, name = head + old + tail, head + new + tail, b"%d" % number
        changes.append((version(name, before), version(name, after)))
        lines = b"".join(hunks.hunks(before, after)).split(b"\n") if before != after else []
        signs = [line[:1] for line in lines]
        assert hunks.line_counts(before, after) == (signs.count(b"+"), signs.count(b"-"))
    assert_applies(changes)
