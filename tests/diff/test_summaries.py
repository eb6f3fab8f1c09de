"""What a diff folds, counts or leaves unread."""

import io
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
        "src/  +1 ignored file",
        "venv/  +2 files",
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
