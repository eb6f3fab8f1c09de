"""View before commit = project after commit = a plain directory given the same commands.

tests/mount/test_real_tools.py does the same for a long session on a large repository.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.support import layouts
from tests.support.snapshot import Snapshot, assert_same, snapshot
from tests.support.view import View
from tests.support.workspace import Workspace

START = r"""
cp -r "$("$PYTHON" -Ic 'import json; print(*json.__path__)')" package
rm -rf package/__pycache__
echo 'int answer(void) { return 42; }' >answer.c
echo 'int answer(void); int main(void) { return answer(); }' >main.c
echo 'main: main.o answer.o' >Makefile
"$PYTHON" -I - <<'END'
import sqlite3
with sqlite3.connect("data.db") as database:
    database.execute("create table rows (data)")
    database.executemany("insert into rows values (?)", ([f"{n:4}" * 250] for n in range(3000)))
END
git init -q; git add -A; git commit -qm start
"""
# Each script has two halves, and the view commits after each.
WORKLOADS = {
    "git": (
        """
        git checkout -qb topic; git mv package renamed; git commit -qm rename
        git checkout -q main; echo '# main' >>package/tool.py; git commit -qam edit
        git rebase -q main topic; echo dirty >>main.c; git stash -q; git log --format=%H
        """,
        """
        git stash pop -q; git commit -qam stashed; git checkout -q main; git merge -q topic
        git gc -q --prune=now; git fsck --no-dangling; git log --format=%H; git status --short
        """,
    ),
    "make": (
        "make -s; ./main || echo $?; ar rcD answer.a answer.o",
        "make -q; sed -i s/42/7/ answer.c; make -s; ./main || echo $?; strip main; rm main.o",
    ),
    "sqlite": tuple(
        f""" "$PYTHON" -I - <<'END'
import sqlite3
database = sqlite3.connect("data.db", isolation_level=None)
database.executescript("{statements}")
print(database.execute("select count(*), max(data) from rows").fetchone())
print(database.execute("pragma integrity_check").fetchone())
database.close()
END"""
        for statements in (
            "update rows set data = 'edited' where rowid % 500 = 0; pragma journal_mode=wal",
            "delete from rows where rowid > 2000; vacuum",
        )
    ),
    "archives": (
        "tar -cf ~/a.tar package; rm -r package/*; tar -xf ~/a.tar; cp -al package linked; ls *",
        "gzip -n data.db; echo '# both' >>linked/tool.py; mv package linked/; cat linked/*/tool.py",
    ),
}


def without_git_internals(tree: Snapshot) -> Snapshot:
    """The index holds inode numbers, and packs differ from run to run."""
    return {path: entry for path, entry in tree.items() if not path.startswith(".git/")}


@pytest.fixture
def project(workspace: Workspace) -> Path:
    workspace.sh(workspace.project, START, {"PYTHON": sys.executable})
    layouts.backdate(workspace.project)
    return workspace.project


@pytest.mark.parametrize("workload", WORKLOADS)
def test_published_work_is_what_a_plain_directory_gets(
    workspace: Workspace, baseline: Snapshot, mount: Callable[..., View], workload: str
) -> None:
    date = "2020-01-01T00:00:00Z"
    env = {"PYTHON": sys.executable, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    plain = workspace.root / "plain"
    workspace.sh(workspace.root, "cp -a project plain")
    view, published = mount(), baseline
    for script in WORKLOADS[workload]:
        assert workspace.sh(view.path, script, env) == workspace.sh(plain, script, env) != ""
        assert_same(published, snapshot(view.project))
        published = view.assert_commit_publishes()
        expected = without_git_internals(snapshot(plain))
        assert_same(expected, without_git_internals(published), times=False)
    state = "git fsck --no-dangling; git for-each-ref; git status --short --branch"
    assert workspace.sh(view.project, state) == workspace.sh(plain, state)
