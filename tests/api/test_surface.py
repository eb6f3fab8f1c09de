"""What `import cowfs` offers, and what it costs."""

import subprocess
import sys

import cowfs
from cowfs import errors


def test_public_names_are_pinned():
    assert cowfs.__all__ == [
        "Aborted",
        "AmbiguousMatchError",
        "BusyError",
        "CancelledError",
        "Change",
        "ChangeSize",
        "Checkpoint",
        "Collected",
        "Committed",
        "Conflict",
        "ConflictError",
        "Content",
        "DamagedStoreError",
        "Denial",
        "Diff",
        "DiffReport",
        "Edited",
        "Error",
        "Executed",
        "ExportedBranch",
        "ExportedPatch",
        "FileInfo",
        "Fold",
        "Found",
        "Location",
        "LogEntry",
        "Match",
        "NoMatchError",
        "Output",
        "OutsideEditError",
        "Overview",
        "PathError",
        "PendingChangesError",
        "Problem",
        "Process",
        "RefusedError",
        "Review",
        "Searched",
        "SensitiveError",
        "StaleError",
        "Status",
        "StoreFormatError",
        "TerminalSize",
        "UnavailableError",
        "Undone",
        "UnknownCheckpointError",
        "UnknownViewError",
        "Updated",
        "UsageError",
        "View",
        "Written",
        "mount",
        "open",
        "views",
    ]


def test_every_public_name_loads():
    assert [getattr(cowfs, name).__name__ for name in cowfs.__all__] == cowfs.__all__
    assert not hasattr(cowfs, "no_such_name")


def test_every_error_is_public_and_has_a_code_of_its_own():
    kinds = [k for k in vars(errors).values() if isinstance(k, type) and issubclass(k, cowfs.Error)]
    assert {kind.__name__ for kind in kinds} <= set(cowfs.__all__)
    assert len({kind.code for kind in kinds}) == len(kinds)


def test_status_of_a_mounted_view_imports_no_engine(workspace, view):
    program = (
        "import sys; from cowfs.cli.main import main; assert main(['status']) == 0;"
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=view.path,
        env=workspace.env,
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = set(done.stderr.split())
    assert "cowfs.cli.verbs.status" in loaded
    assert not loaded & {"trio", "lmdb", "cowfs.engine", "cowfs.cli.verbs.diff"}
