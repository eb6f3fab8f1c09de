"""A diff on a terminal: colours, escapes and the pager."""

import io

import pytest

from cowfs.cli.console import Stream
from cowfs.cli.patchview import LONGEST_LINE, PatchView
from tests.cli.test_output import on_terminal

HEADER = b"diff --git a/f b/f\n@@ -1 +1 @@\n"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)

    def show(patch, piece=1 << 20):
        terminal = Terminal()
        view = PatchView(Stream(terminal))
        for start in range(0, len(patch), piece):
            view.write(patch[start : start + piece])
        return terminal.getvalue().replace("\x1b[0m", ">").replace("\x1b[", "<").splitlines()

    return show


def test_the_changed_words_of_a_line_stand_out(shown):
    assert shown(HEADER + b"-return old value\n+return new value\r\n")[2:] == [
        "<31m-><31mreturn ><7;31mold><31m value>",
        r"<32m+><32mreturn ><7;32mnew><32m value><7;32m\r>",
    ]


def test_stray_bytes_are_spelled_out_and_names_are_legible(shown):
    patch = b'diff --git "a/caf\\303\\251\\\\303\\302\\233" b/f\n@@ -0,0 +1 @@\n+caf\xe9\x1b[2J\n'
    name, _, line = shown(patch)
    assert (name, line) == (r'<1mdiff --git "a/café\\303\u009b" b/f>', r"<32m+caf\xe9\x1b[2J>")


@pytest.mark.parametrize("piece", [999, 1 << 20])
def test_a_very_long_line_is_cut_and_says_so(shown, piece):
    cut, following = shown(HEADER + b"+" * (LONGEST_LINE + 5000) + b"\n next\n", piece)[2:]
    assert cut == f"<32m{'+' * LONGEST_LINE}><33m [and 5,000 more bytes]>"
    assert following == " next"


@pytest.mark.modes("through")
def test_the_pager_is_the_users_and_may_be_missing_or_quit(view):
    (view.path / "long").write_text("line\n" * 30_000)

    def paged(*options, **env):
        return on_terminal(view.cowfs, "diff", "--exit-code", *options, **env)

    assert paged(COWFS_PAGER="head -1 | sed s/^/paged:/", PAGER="false") == (
        "paged:\x1b[1mdiff --git a/long b/long\x1b[0m\n"
    )
    assert paged("--stat", "--no-pager", COWFS_PAGER="false").endswith(" 0 deletions(-)\n")
    missing = paged("--stat", COWFS_PAGER="no-such-pager")
    assert "cannot run the pager" in missing and missing.endswith(" 0 deletions(-)\n")


@pytest.mark.modes("private")
def test_a_pipe_gets_folds_as_comments_and_hears_what_is_missing(workspace, view):
    name = "x\ndiff --git a b"
    (view.path / name).mkdir()
    (view.path / name / ".gitignore").write_text("*\n")
    with (view.path / "huge").open("wb") as file:
        file.truncate(100 << 20)
    done = view.cowfs("diff")
    assert done.stdout.endswith("\n# x\\ndiff --git a b/  +1 file, hidden by a new ignore rule\n")
    assert all(line.startswith("# ") for line in done.stdout.splitlines())
    assert "only as comments" in done.stderr and "huge: too large for a patch" in done.stderr
