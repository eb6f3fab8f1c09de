"""The mount follows outside edits without fanotify too."""

import subprocess
import sys

import pytest

from tests.support.waiting import comes_true

# The daemon always takes the best watcher, so this serves the mount itself until its input ends.
SERVER = """
import sys
from cowfs.review.through import ThroughWorkspace
from cowfs_linux.mount import Mount
project, store, mountpoint, kind = sys.argv[1:]
view = ThroughWorkspace(project, store, create=True)
mount = Mount(view.engine, mountpoint, lambda: None, watcher=kind)
try:
    print(mount.watching, flush=True)
    sys.stdin.read()
    mount.settle()
    print(*view.summary().tainted_paths)
finally:
    mount.unmount(force=True)
    mount.close()
    view.close()
"""


@pytest.mark.timeout(60)
@pytest.mark.parametrize("kind", ["inotify", "none"])
def test_outside_edits_show_and_the_views_own_are_no_taint(tmp_path, kind):
    project, mount = tmp_path / "project", tmp_path / "served"
    (project / "src").mkdir(parents=True)
    for name in ("app", "lib"):
        (project / f"src/{name}.py").write_text(f"{name}\n")
    mount.mkdir()
    command = [sys.executable, "-c", SERVER, project, tmp_path / "store", mount, kind]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
        assert server.stdout.readline() == f"{kind}\n"
        for name in ("mine", "both"):
            (mount / name).write_text("view")
        assert (mount / "src/app.py").read_text() == "app\n"
        assert sorted(path.name for path in (mount / "src").iterdir()) == ["app.py", "lib.py"]
        assert not (mount / "src/new").exists()
        (project / "src/app.py").write_text("APP\n")
        (project / "src/lib.py").rename(project / "src/new")
        (project / "both").write_text("the user's")
        assert comes_true(lambda: (mount / "src/app.py").read_text() == "APP\n")
        assert comes_true((mount / "src/new").exists)
        assert comes_true(lambda: not (mount / "src/lib.py").exists())
        assert comes_true(lambda: "new" in [path.name for path in (mount / "src").iterdir()])
        assert server.communicate() == ("both\n", "")
