"""A damaged store passes nothing on, and is no dead end."""

import os
from pathlib import Path

import pytest


@pytest.mark.modes("through")
@pytest.mark.parametrize("name", ["journal", "journal-tail", "format"])
def test_a_forced_drop_sets_the_store_aside_with_the_files_that_it_holds(workspace, view, name):
    workspace.check_stores = False
    content = (view.path / "small").read_bytes()
    (view.path / "small").unlink()
    store = Path(view.status()["store"])
    view.unmount()
    os.truncate(store / name, 0)
    assert "drop --force" in view.cowfs("drop", code=1).stderr
    place = view.cowfs("drop", "--force").stderr.split()[-1]
    view.dropped = True
    assert [path.read_bytes() for path in Path(place, "held").iterdir()] == [content]


@pytest.mark.modes("private")
def test_a_damaged_file_is_not_exported(workspace, view):
    workspace.check_stores = False
    (view.path / "new").write_text("sound\n")
    assert view.changes() == {"new": "added"}
    view.unmount()
    (file,) = workspace.state_dir.glob("projects/*/layers/*/[0-9]*")
    file.write_text("found\n")
    assert view.cowfs.json("export", "--patch", "out", code=1)["error"]["paths"] == ["new"]
