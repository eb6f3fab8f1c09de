"""A commit-biased copy-on-write filesystem: mount a project, work in it, then commit or abort."""

from importlib import import_module

from cowfs.errors import (
    AmbiguousMatchError,
    BusyError,
    CancelledError,
    ConflictError,
    DamagedStoreError,
    Error,
    NoMatchError,
    OutsideEditError,
    PathError,
    PendingChangesError,
    RefusedError,
    SensitiveError,
    StaleError,
    StoreFormatError,
    UnavailableError,
    UnknownCheckpointError,
    UnknownViewError,
    UsageError,
)

# Not typing's: a Ctrl-C during that slow import would come before the command can answer it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cowfs.api.diff import Diff
    from cowfs.api.process import Process
    from cowfs.api.view import View
    from cowfs.api.views import mount, open, views
    from cowfs.results import (
        Aborted,
        Change,
        ChangeSize,
        Checkpoint,
        Collected,
        Committed,
        Conflict,
        Content,
        Denial,
        DiffReport,
        Edited,
        Executed,
        ExportedBranch,
        ExportedPatch,
        FileInfo,
        Fold,
        Found,
        Location,
        LogEntry,
        Match,
        Output,
        Problem,
        Review,
        Searched,
        TerminalSize,
        Undone,
        Updated,
        Written,
    )
    from cowfs.service.messages import Status
    from cowfs.service.survey import Overview

__version__ = "0.1.0"

__all__ = [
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

# Loaded on first use, so that importing one of the lower layers does not bring in those above it.
_HOMES = {
    "cowfs.api.diff": ("Diff",),
    "cowfs.api.process": ("Process",),
    "cowfs.api.view": ("View",),
    "cowfs.api.views": ("mount", "open", "views"),
    "cowfs.results": (
        "Aborted",
        "Change",
        "ChangeSize",
        "Checkpoint",
        "Collected",
        "Committed",
        "Conflict",
        "Content",
        "Denial",
        "DiffReport",
        "Edited",
        "Executed",
        "ExportedBranch",
        "ExportedPatch",
        "FileInfo",
        "Fold",
        "Found",
        "Location",
        "LogEntry",
        "Match",
        "Output",
        "Problem",
        "Review",
        "Searched",
        "TerminalSize",
        "Undone",
        "Updated",
        "Written",
    ),
    "cowfs.service.messages": ("Status",),
    "cowfs.service.survey": ("Overview",),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'cowfs' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
