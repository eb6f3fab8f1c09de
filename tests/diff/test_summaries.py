"""What a diff folds, counts or leaves unread."""

import io
import subprocess
import tracemalloc

import pytest

from cowfs.cli import statview
from cowfs.cli.console import Stream
from cowfs.engine.private.tree import PrivateTree
from cowfs.engine.through.tree import ThroughTree
from cowfs.review.patch import MAX_TEXT_SIZE, write_patch
from tests.review.test_patch import version

HUGE = 5 << 30


@pytest.fixture
def bytes_read(monkeypatch):
    lengths = []
    for tree in (ThroughTree, PrivateTree):

        def read(self, item, offset, length, real=tree.read):
            lengths.append(length)
            assert sum(lengths) < 1 << 20, "a large file is being read"
            return real(self, item, offset, length)

        monkeypatch.setattr(tree, "read", read)
    return lengths


def stat_of(view, **options):
    text = io.StringIO()
    statview.show(Stream(text), view.report("stat", **options)[1])
    return text.getvalue().splitlines()


def test_stat_counts_lines_and_names_every_other_kind(subject):
    view = subject({"a.txt": b"1\n2\n3\n", "gone": b"x", "run": b"", "dir/f": b"f\n", "img": b"\0"})
    view.put({"a.txt": b"1\ntwo\n3\n4", "gone": None, "img": bytes(2048), "ln": "/etc"})
    view.put({"long": b"line\n" * 1000})
    view.do("chmod", "run", 0o755)
    view.do("rename", "dir", "lib")
    assert stat_of(view) == [
        "added    ln           | symlink"
        " sensitive: a symlink that leads out of the project, to /etc",
        "modified a.txt        |     3 +-",
        "deleted  gone         |     1 -",
        "modified img          | binary, 1 B -> 2.0 KiB",
        "renamed  dir/ -> lib/",
        "added    long         | 1,000 " + "+" * 49,
        "metadata run          | mode 644 -> 755",
        "7 changes: 2 added, 1 deleted, 1 metadata, 2 modified, 1 renamed;"
        " 1,003 insertions(+), 2 deletions(-)",
    ]


def test_ignored_paths_fold_by_directory_and_sensitive_ones_never(subject, bytes_read):
    rules = b"node_modules/\n*.o\n"
    view = subject({".gitignore": rules, ".git/HEAD": b"a\n", ".git/old": b"", "src/a.c": b""})
    view.put({f"node_modules/p{n % 3}/{n}.js": bytes(100_000) for n in range(20)})
    view.put({".git/HEAD": b"b\n", ".git/old": None, "src/a.o": b"", ".git/hooks/x": b"run\n"})
    view.put({"venv/.gitignore": b"*\n", "venv/lib/x": b"", "node_modules/su": b"root\n"})
    view.do("chmod", "node_modules/su", 0o4755)
    patch, report = view.report()
    assert list(map(statview.folded, report.folds)) == [
        ".git/  ~1 -1 files",
        "node_modules/  +20 files",
        "src/  +1 ignored file: a.o",
        "venv/  +2 files, hidden by a new ignore rule",
    ]
    assert report.sensitive == {".git/hooks/x": "a git hook", "node_modules/su": "a setuid file"}
    assert patch.count(b"diff --git") == 2 and b"\n+root\n" in patch
    assert report.changes == len(view.view.diff()) == 34
    everything, report = view.report(everything=True, paths=["src", ".git"])
    assert report.folds == [] and b"b/src/a.o" in everything and b"# +b\n" in everything


def test_huge_files_are_summarised_unread(subject, bytes_read):
    view = subject()
    view.bench.close()
    for name in ("edited", "replaced", "moved", "deleted"):
        with (view.project / name).open("wb") as file:
            file.truncate(HUGE)
    view.reopen()
    view.do("write", "edited", HUGE // 2, b"edit")
    view.do("rename", "moved", "renamed")
    view.put({"replaced": b"", "new": b"", "deleted": None, ".gitignore": b"", ".git/config": b""})
    for name in ("replaced", "new", ".gitignore", ".git/config"):
        view.do("truncate", name, HUGE)
    patch, report = view.report()
    assert {*report.left_out} == {
        "edited",
        "replaced",
        "new",
        "deleted",
        ".gitignore",
        ".git/config",
    }
    assert b"\nrename to renamed\n" in patch
    assert "modified replaced         | large, 5.0 GiB -> 5.0 GiB" in stat_of(view)
    assert bytes_read, "the edited range is compared"


@pytest.mark.parametrize("old", [b"", b"a\n" * (MAX_TEXT_SIZE // 8)], ids=["new", "rewritten"])
def test_millions_of_lines_take_memory_by_their_bytes(old):
    new, out = b"b\n" * (MAX_TEXT_SIZE // 8), io.BytesIO()
    tracemalloc.start()
    try:
        write_patch(out, version(b"f", old), version(b"f", new))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert out.getvalue().count(b"+b\n") == MAX_TEXT_SIZE // 8
    assert peak < 10 * len(new)


@pytest.mark.modes("through")
def test_what_either_index_tracks_is_never_ignored(subject, tmp_path):
    def index(*paths):
        script = 'git init -q; rm -f .git/index; mkdir -p build; touch "$@"; git add -f "$@"'
        subprocess.run(["sh", "-ec", script, "sh", *paths], cwd=repository, check=True)
        return (repository / ".git/index").read_bytes()

    (repository := tmp_path / "repository").mkdir()
    files = dict.fromkeys(["old.o", "loose.o", "build/run", "build/out", "sub/in.o"], b"1\n")
    inner = {"sub/.git/HEAD": b"", "sub/.git/index": index("in.o"), "sub/.gitignore": b"*.o"}
    outer = {".git/index": index("old.o", "build/run"), ".gitignore": b"*.o\nbuild/"}
    view = subject(files | inner | outer)
    view.put(dict.fromkeys([*files, "new.o"], b"2\n") | {".git/index": index("new.o")})
    shown = {change.path for change in view.view.diff() if not change.ignored}
    assert shown == {"old.o", "new.o", "build/run", "sub/in.o"}


@pytest.mark.modes("private")
def test_the_views_own_rules_hide_nothing_silently(subject):
    view = subject({".gitignore": b"*.o\n", ".git/info/exclude": b"*.tmp\n*.py\n!b.py\n*.c\n"})
    view.put({".git/info/exclude": b"*.tmp\n*.py\nconftest\n", "lib/.gitignore": b"*\n"})
    view.put(dict.fromkeys(["conftest", "b.py", "c.c", "lib/x.c", "a.tmp"], b"new\n"))
    view.put({f"src/{name}.o": b"" for name in "abcde"})
    report = view.report("stat")[1]
    assert [size.change.path for size in report.sizes] == ["b.py", "c.c", "conftest", "src"]
    assert list(map(statview.folded, report.folds)) == [
        "./  +1 ignored file: a.tmp",
        ".git/  ~1 file",
        "lib/  +2 files, hidden by a new ignore rule",
        "src/  +5 ignored files: a.o, b.o, c.o and 2 more",
    ]
