"""A working session on a real repository, taken back or kept."""

import os
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support.snapshot import assert_same, snapshot
from tests.support.view import View
from tests.support.workspace import Workspace

SESSION = r"""
git checkout -q feature
sed -i 's/^import /import  /' asyncio/*.py
git commit -qam 'Widen the imports'
git gc -q --prune=now
git fsck --no-dangling

"$PYTHON" -I -m venv .venv
.venv/bin/pip install -q --no-index --disable-pip-version-check "$WHEEL"
.venv/bin/greet

mkdir native
echo 'int answer(void) { return 42; }' >native/answer.c
echo 'int answer(void); int main(void) { return answer(); }' >native/main.c
printf 'main: main.o answer.o\n' >native/Makefile
make -s -C native
native/main || echo "exit $?"
make -s -q -C native

"$PYTHON" -I - <<'END'
import sqlite3
writer, reader = (sqlite3.connect("data.db", isolation_level=None) for _ in range(2))
print(*writer.execute("pragma journal_mode=wal").fetchone())
writer.execute("create table rows (data)")
for number in range(50):
    writer.execute("insert into rows values (?)", (str(number) * 999,))
print(*reader.execute("select count(*) from rows").fetchone())
print(*reader.execute("pragma integrity_check").fetchone())
END
"""
OUTPUT = "hello\nexit 42\nwal\n50\nok\n"
GIT_STATE = "git fsck --no-dangling; git for-each-ref; git status --short --branch; git ls-files -s"


def build_wheel(directory: Path) -> Path:
    files = {
        "greeter.py": "def main():\n    print('hello')\n",
        "greeter-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1\n",
        "greeter-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeter-1.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main\n",
    }
    files["greeter-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
    wheel = directory / "greeter-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return wheel


@pytest.fixture
def work(workspace: Workspace) -> Callable[[Path], str]:
    """Runs the session in a directory. Fixed dates make its commit the same everywhere."""
    date = "2020-01-01T00:00:00Z"
    env = {
        "PYTHON": sys.executable,
        "WHEEL": str(build_wheel(workspace.root)),
        "GIT_AUTHOR_DATE": date,
        "GIT_COMMITTER_DATE": date,
    }
    return lambda directory: workspace.sh(directory, SESSION, env)


def test_abort_undoes_a_session_that_ends_by_removing_everything(
    workspace: Workspace, library: Path, mount: Callable[..., View], work: Callable[[Path], str]
) -> None:
    baseline = snapshot(library)
    assert len(baseline) > 2000
    view = mount()
    assert work(view.path) == OUTPUT
    workspace.sh(view.path, "rm -rf -- * .[!.]*")
    assert os.listdir(view.path) == []
    view.assert_abort_restores(baseline)
    status = workspace.sh(view.path, "git fsck --no-dangling; git status --short --branch")
    assert status == "## main\n?? notes.txt\n"


@pytest.mark.thorough  # tests/private/test_real_tools.py does this for shorter sessions.
def test_committed_session_stays_and_is_what_a_plain_directory_gets(
    workspace: Workspace, library: Path, mount: Callable[..., View], work: Callable[[Path], str]
) -> None:
    plain = workspace.root / "plain"
    workspace.sh(workspace.root, "cp -a project plain")
    assert work(plain) == OUTPUT
    baseline = snapshot(library)
    view = mount()
    assert work(view.path) == OUTPUT
    if view.mode == "private":
        assert_same(baseline, snapshot(library))
    worked = view.assert_commit_publishes()
    view.cowfs("abort")
    view.drop()

    kept, expected = snapshot(library), snapshot(plain)
    assert_same(worked, kept)
    assert workspace.sh(library, GIT_STATE) == workspace.sh(plain, GIT_STATE)
    # The environment holds its own path, and the repository inode numbers and pack names.
    assert {p for p in kept if p.startswith(".venv")} == {
        p for p in expected if p.startswith(".venv")
    }
    expected, kept = (
        {path: entry for path, entry in tree.items() if not path.startswith((".venv/", ".git/"))}
        for tree in (expected, kept)
    )
    assert_same(expected, kept, times=False)
