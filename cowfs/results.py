"""What the verbs return. Field names are the JSON field names.

Paths are relative to the project and use `/`; bytes that are not UTF-8 are surrogate escapes.
Times are seconds since the Unix epoch.
"""

from typing import Literal

from msgspec import Struct

ChangeKind = Literal["added", "modified", "deleted", "renamed", "metadata"]
FileType = Literal["file", "directory", "symlink", "fifo", "socket", "device"]
DiffForm = Literal["patch", "display", "stat"]
Stream = Literal["stdout", "stderr"]
Side = Literal["ours", "theirs"]
ReviewKind = Literal["task", "tool", "risky"]
Span = Literal["pending", "review", "earlier"]
"""From the baseline to now, from where an abort would go to now, or from the one to the other."""

SCANNED = "found by a scan"
"""The `detail` of a logged mutation whose maker and moment are unknown."""


class Change(Struct, frozen=True, gc=False):
    """One net difference between two trees. `sensitive` is why publishing it needs consent."""

    path: str
    change: ChangeKind
    type: FileType
    old_path: str | None = None
    ignored: bool = False
    sensitive: str | None = None


class Fold(Struct, frozen=True):
    """The changes to `.git` or ignored paths in one directory, as counts of files.

    `whole` is false if the directory is not ignored itself, but only these files in it; `names`
    are then the first few. `new_rule` says that the older tree's rules would not hide them all.
    """

    directory: str
    whole: bool
    added: int
    modified: int
    deleted: int
    directories: int
    names: list[str] = []
    new_rule: bool = False


class ChangeSize(Struct, frozen=True, gc=False):
    """How much one change is: in lines if `content` is text, and in bytes."""

    change: Change
    content: Literal["none", "text", "binary", "large", "unreadable"] = "none"
    insertions: int = 0
    deletions: int = 0
    old_size: int = 0
    new_size: int = 0
    modes: tuple[int, int] | None = None


class DiffReport(Struct, frozen=True):
    """What a diff summarised. `changes` counts the folded ones too, and `left_out` says by path
    why a patch holds a change only as a comment."""

    changes: int
    folds: list[Fold]
    sensitive: dict[str, str]
    left_out: dict[str, str] = {}
    sizes: list[ChangeSize] = []


class Checkpoint(Struct, frozen=True):
    """A point to rewind to. Verbs accept its name, or its id in decimal."""

    id: int
    name: str | None
    time: float


class Review(Struct, frozen=True):
    """The open review, and the id of the checkpoint that it is anchored at."""

    kind: ReviewKind
    label: str | None
    checkpoint: int
    skipped: int = 0


class LogEntry(Struct, frozen=True):
    """A mutation, checkpoint, commit or abort. `detail` is a new path, a name or a message."""

    seq: int
    time: float
    op: str
    path: str | None
    pid: int
    detail: str | None = None
    command: str | None = None
    """The start of that process's command line at the time, quoted as for a shell."""


class Summary(Struct, frozen=True):
    """The part of a view's status that its journal knows."""

    rollback_guarantee: str
    tainted_paths: list[str]
    pending_changes: int
    checkpoints: list[Checkpoint]
    review: Review | None
    store_bytes: int


class Conflict(Struct, frozen=True):
    """A path that a private view and the project both changed."""

    path: str
    reason: str


class Committed(Struct, frozen=True):
    """A finished commit, or with `dry_run` what one would do. It counts journal records, since
    listing changes would cost time.

    The lists concern private views: `merged` are the paths merged with the project's edits,
    `settled` the conflicts that were decided for one side, and `notices` tell what happened in git.
    """

    mutations: int
    message: str | None
    merged: list[str] = []
    settled: list[Conflict] = []
    notices: list[str] = []
    dry_run: bool = False
    changes: list[Change] = []
    """Listed for a dry run, and when paths were named."""
    completed: list[str] = []
    """The paths that came along unnamed, such as the other end of a rename."""


class Updated(Struct, frozen=True):
    """The paths that an update merged cleanly, and those that now await a resolution."""

    merged: list[str]
    conflicts: list[Conflict]


class Aborted(Struct, frozen=True):
    """A finished abort, or with `dry_run` what one would do.

    `changes` are the ones taken back, with a new directory standing for all that it holds.
    `kept` are the paths left alone for the sake of outside edits. `to` is None for the baseline.
    """

    to: Checkpoint | None
    changes: list[Change]
    kept: list[str]
    dry_run: bool = False
    notices: list[str] = []
    completed: list[str] = []


class Undone(Struct, frozen=True):
    """The commit or abort that was undone, and its changes, which are pending again. `op` is None
    if there was none. A through view's commit of everything has no list of changes."""

    op: Literal["commit", "abort"] | None = None
    time: float | None = None
    message: str | None = None
    changes: list[Change] = []
    dry_run: bool = False
    checkpoint: int | None = None
    """After a forced undo, the one that has the newer changes."""


class Collected(Struct, frozen=True):
    """What `gc` freed, and how many commits and aborts can still be undone."""

    freed_bytes: int
    undoable: int


class ExportedPatch(Struct, frozen=True):
    """`left_out` counts the changes in `.git` and ignored paths. `beyond` are the paths whose
    change a patch cannot hold, or not all of it."""

    files: int
    size: int
    left_out: int
    beyond: list[str]
    notices: list[str]


class ExportedBranch(Struct, frozen=True):
    """`commits` counts the view's own and the one on top, which changes `files` paths. `mixed` are
    those in which the user's uncommitted edits could not be told from the view's. `commit` is None,
    and no branch is made, if there is neither a change nor a commit."""

    branch: str
    commit: str | None
    commits: int
    files: int
    left_out: int
    beyond: list[str]
    mixed: list[str]
    notices: list[str]


class Denial(Struct, frozen=True):
    """Something that the policy kept from a command. `remedy` is the flag or setting that would
    allow it, if one would."""

    kind: Literal["read", "write", "network", "env"]
    target: str
    reason: str
    remedy: str | None = None


class Executed(Struct, frozen=True, kw_only=True):
    """A command that has ended, with all its processes.

    `exit_code` is as a shell reports it: 128 and the `signal` that killed it, 124 after a timeout,
    126 or 127 with the `failure` that kept it from starting. `changes` are the view's since the
    command's `checkpoint`, so they include those of others who wrote meanwhile.
    """

    exit_code: int
    stdout: bytes
    stderr: bytes
    duration: float
    timed_out: bool
    truncated: bool
    cancelled: bool
    signal: int | None
    failure: str | None
    checkpoint: int
    changes: list[Change]
    denials: list[Denial]
    isolation: str
    directory: str
    warnings: list[str]


class Output(Struct, frozen=True, gc=False):
    """A piece or a line of what a command wrote. All that goes to a terminal is `stdout`."""

    stream: Stream
    data: bytes


class TerminalSize(Struct, frozen=True, forbid_unknown_fields=True):
    rows: int = 24
    columns: int = 80


class Location(Struct, frozen=True):
    """One path: relative, where commands find it, and in the mount."""

    path: str
    project_path: str
    view_path: str


class FileInfo(Struct, frozen=True, gc=False):
    """`mode` is the permission bits, and `target` a symlink's. Only `stat` gives a `version`, and
    only of a regular file that may be read."""

    path: str
    type: FileType
    size: int
    mode: int
    mtime: float
    target: str | None = None
    version: str | None = None


class Content(Struct, frozen=True):
    """Some or all of a file's bytes, with the size and the version of the whole."""

    data: bytes
    size: int
    version: str


class Written(Struct, frozen=True):
    path: str
    size: int
    version: str
    created: bool


class Edited(Struct, frozen=True):
    path: str
    size: int
    version: str
    replacements: int


class Found(Struct, frozen=True):
    """`truncated` says that there are more than the limit."""

    entries: list[FileInfo]
    truncated: bool


class Match(Struct, frozen=True):
    """A line, counted from 1, and those around it. None has its line ending."""

    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]


class Searched(Struct, frozen=True):
    """`skipped` are the paths that were too large or could not be read."""

    matches: list[Match]
    truncated: bool
    skipped: list[str]


class Scanned(Struct, frozen=True):
    """One page of a walk. The next starts `after` that path, unless this is the last."""

    entries: list[FileInfo]
    skipped: list[str]
    after: str | None


class Problem(Struct, frozen=True):
    """Damage that `check` found: the file in the store, and the project path that depends on it."""

    file: str
    message: str
    path: str | None = None
