import stat
import sys

import pytest

from cowfs_windows.winfsp.statuses import Status
from tests.windows.winfsp.programs import refused


def test_any_case_finds_an_entry_and_winfsp_is_told_its_spelling(win):
    with win.opened(r"\SRC\app.PY") as handle:
        assert handle.path == r"\Src\App.py"
    with refused(Status.OBJECT_NAME_COLLISION):
        win.create(r"\readme.md")
    win.save(r"\README.MD", b"one")
    win.save(r"\readme.md", b"two")
    win.save(r"\src\Ärger", b"one")
    win.save(r"\SRC\äRGER", b"two")
    assert win.changes() == {"ReadMe.md": "modified", "Src/Ärger": "added"}
    win.abort()


def test_names_that_windows_tells_apart_stay_apart(win):
    different = ["straße", "STRASSE", "\N{LATIN SMALL LETTER E WITH ACUTE}", "e\u0301"]
    for name in different:
        win.save(f"\\Src\\{name}", name.encode())
    assert [win.load(f"\\Src\\{name}").decode() for name in different] == different


@pytest.mark.parametrize("ending", ["abort", "commit"])
def test_case_only_renames(win, ending):
    win.move(r"\readme.md", r"\README.MD")
    win.move(r"\Src", r"\src", replaces=True)
    win.delete(r"\src\App.py")
    win.save(r"\src\APP.py", b"again")
    assert (win.names("\\"), win.names(r"\SRC")) == (["README.MD", "src"], [".", "..", "APP.py"])
    if ending == "abort":
        win.abort()
        assert (win.names("\\"), win.load(r"\src\app.py")) == (["ReadMe.md", "Src"], b"app")
    else:
        assert win.commit() == {"README.MD": b"0123456789", "src": None, "src/APP.py": b"again"}


def test_a_rename_replaces_only_a_file_and_only_when_asked(win):
    with refused(Status.OBJECT_NAME_COLLISION):
        win.move(r"\Src\App.py", r"\readme.md")
    with refused(Status.ACCESS_DENIED):
        win.move(r"\ReadMe.md", r"\src", replaces=True)
    with refused(Status.ACCESS_DENIED):
        win.move(r"\Src", r"\ReadMe.md", replaces=True)
    with refused(Status.INVALID_PARAMETER):
        win.move(r"\Src", r"\Src\inner")
    win.move(r"\Src\App.py", r"\readme.md", replaces=True)
    assert win.commit() == {"Src": None, "readme.md": b"app"}


def test_a_handle_follows_a_rename(win):
    with win.opened(r"\Src\App.py") as handle:
        win.volume.rename(handle, handle.path, r"\moved", False)
        win.volume.write(handle, b"A", 0, False, False)
    assert win.commit()["moved"] == b"App"


def test_a_missing_name_and_a_missing_directory_differ(win):
    with refused(Status.OBJECT_NAME_NOT_FOUND):
        win.open(r"\Src\absent")
    for path in (r"\absent\App.py", r"\ReadMe.md\inner"):
        with refused(Status.OBJECT_PATH_NOT_FOUND):
            win.open(path)


def test_no_entry_gets_a_name_that_programs_could_not_use(win):
    devices = ["nul", "CON.txt", "Aux .tar.gz", "com1", "LPT²", "conin$"]
    for name in [*devices, "dot.", "space ", "a:b", "a*", "a/b", "..", "x" * 256, "😀" * 128]:
        with refused(Status.OBJECT_NAME_INVALID):
            win.create(f"\\{name}")
        with refused(Status.OBJECT_NAME_INVALID):
            win.move(r"\ReadMe.md", f"\\{name}")
    for name in ["null", "com10", "a.nul", ".con"]:
        win.save(f"\\{name}", b"")
    assert len(win.changes()) == 4


def test_a_reserved_name_in_the_project_can_be_read_and_deleted(win):
    extended = "\\\\?\\{}\\nul" if sys.platform == "win32" else "{}/nul"
    with open(extended.format(win.project), "wb") as file:
        file.write(b"oops")
    assert win.load(r"\NUL") == b"oops"
    win.delete(r"\nul")
    assert win.names("\\") == ["ReadMe.md", "Src"]


def test_a_path_may_be_as_long_as_winfsp_carries(win):
    path = ""
    for _ in range(4):
        path += "\\" + "d" * 200
        win.make_directory(path)
    win.save(path + "\\" + "f" * 200, b"deep")
    assert win.load(path.upper() + "\\" + "F" * 200) == b"deep"
    win.abort()


def test_a_listing_goes_on_after_its_marker_whatever_has_gone(win):
    for name in ("!first", "b", "C", "d"):
        win.save(f"\\Src\\{name}", b"")
    whole = [".", "..", "!first", "App.py", "b", "C", "d"]
    assert [win.names(r"\Src", room) for room in (1, 2, 99)] == [whole] * 3
    with win.opened(r"\Src") as handle:
        assert win.page(handle, None, 5) == whole[:5]
        win.delete(r"\Src\b")
        win.delete(r"\Src\C")
        assert win.page(handle, "b", 5) == ["d"]
        listed = next(win.volume.read_directory(handle, "!first"))
    assert listed == {"file_name": "App.py", **win.information(r"\Src\App.py")}
    with win.opened(r"\ReadMe.md") as handle, refused(Status.NOT_A_DIRECTORY):
        win.page(handle, None, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="Wine makes no symlinks")
def test_a_link_shows_as_a_file_that_holds_its_target(win):
    (win.project / "link").symlink_to("Src")
    assert win.load(r"\link") == b"Src"
    assert win.volume.attributes(r"\link") == stat.FILE_ATTRIBUTE_ARCHIVE
    with win.opened(r"\link") as handle, refused(Status.ACCESS_DENIED):
        win.volume.overwrite(handle, 0, False)
    with refused(Status.OBJECT_PATH_NOT_FOUND):
        win.open(r"\link\App.py")
    win.delete(r"\link")
    assert "link" not in win.commit()
