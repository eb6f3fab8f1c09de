"""What a client can ask of a view. Replies are the records of `cowfs.results`, and `Status`."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from cowfs import results


class Request(Struct, frozen=True, tag_field="method", tag=str.lower, forbid_unknown_fields=True):
    # Whether it looks at file contents, so that dirty mapped pages must reach the daemon first.
    flushes: ClassVar[bool] = True
    # Whether it may simply be sent again when the daemon dies while working on it.
    repeatable: ClassVar[bool] = False


class Query(Request, frozen=True):
    repeatable: ClassVar[bool] = True


class JournalQuery(Query, frozen=True):
    flushes: ClassVar[bool] = False


class Describe(Query, frozen=True, tag="status"):
    pass


class Warnings(JournalQuery, frozen=True):
    pass


class Requests(JournalQuery, frozen=True):
    pass


class Progress(JournalQuery, frozen=True):
    """How far the verb at work has come. It does not wait for its turn."""


class Diff(Query, frozen=True):
    start: str | None = None
    end: str | None = None
    review: bool = False
    paths: tuple[str, ...] = ()


class Patch(Query, frozen=True):
    """The reply's payload is the patch."""

    of: Diff
    everything: bool = False


class Excerpt(Query, frozen=True):
    span: results.Span


class Inventory(Excerpt, frozen=True):
    open_renamed: bool = False


class Contents(Excerpt, frozen=True):
    """The reply's payload is those files that are no larger than `limit`."""

    paths: tuple[str, ...]
    old: bool = False
    limit: int | None = None


class WholePatch(Excerpt, frozen=True):
    """The reply's payload is the patch."""

    everything: bool = False


class GitHistory(Excerpt, frozen=True):
    branch: str


AnyExcerpt = Inventory | Contents | WholePatch | GitHistory


class Report(Query, frozen=True):
    """The reply's payload is the annotated patch, unless the form is `stat`."""

    of: Diff
    form: results.DiffForm = "patch"
    everything: bool = False


class Log(JournalQuery, frozen=True):
    limit: Annotated[int, Meta(ge=0)] | None = None


class Checkpoints(JournalQuery, frozen=True):
    pass


class Check(JournalQuery, frozen=True):
    pass


class Look(Query, frozen=True):
    """A tool that reads."""

    path: str


class Read(Look, frozen=True):
    """The reply's payload is that range of the file. If `versioned`, the result describes it."""

    offset: Annotated[int, Meta(ge=0)] = 0
    length: Annotated[int, Meta(ge=0)] | None = None
    versioned: bool = False


class Stat(Look, frozen=True):
    follow: bool = True


class List(Look, frozen=True):
    pass


class Scan(Look, frozen=True):
    """With `contents`, the reply's payload is its entries' files."""

    globs: tuple[str, ...] = ()
    type: results.FileType | None = None
    ignored: bool = False
    contents: bool = False
    after: str | None = None


class ReadBaseline(JournalQuery, frozen=True, tag="read.baseline"):
    """The reply's payload is the start of the file as last committed, if there is one."""

    path: str
    limit: Annotated[int, Meta(ge=0, le=1 << 20)]


class Alter(Request, frozen=True):
    """A tool that changes something."""

    path: str
    umask: Annotated[int, Meta(ge=0, le=0o777)] = 0o022


class Write(Alter, frozen=True):
    """The request's payload is the file."""

    version: str | None = None
    exclusive: bool = False


class Edit(Alter, frozen=True):
    """The request's payload is the old text, of that `length`, and then the new."""

    length: Annotated[int, Meta(ge=0)] = 0
    version: str | None = None
    everywhere: bool = False


class MakeDirectory(Alter, frozen=True, tag="mkdir"):
    pass


class Remove(Alter, frozen=True):
    recursive: bool = False


class Rename(Alter, frozen=True):
    to: str = ""
    overwrite: bool = False


AnyTool = Read | Stat | List | Scan | Write | Edit | MakeDirectory | Remove | Rename


class Checkpoint(Request, frozen=True):
    name: str | None = None


class Commit(Request, frozen=True):
    message: str | None = None
    side: results.Side | None = None
    dry_run: bool = False
    paths: tuple[str, ...] = ()
    allow_sensitive: bool = False


class SettleText(Request, frozen=True, tag="settle.text"):
    """The request's payload is the text, and then what the view is expected to have."""

    path: str
    length: int
    commits: bool
    allow_sensitive: bool = False


class Undo(Request, frozen=True):
    dry_run: bool = False
    force: bool = False
    touch: bool = False


class Collect(JournalQuery, frozen=True, tag="gc"):
    everything: bool = False


class Update(Request, frozen=True):
    pass


class Fork(Request, frozen=True):
    """Make the store of the unfinished view that has this `uid` and `directory` in the registry."""

    directory: str
    uid: str
    checkpoint: str | None = None


class Abort(Request, frozen=True):
    to: str | None = None
    everything: bool = False
    force: bool = False
    keep_outside: bool = False
    dry_run: bool = False
    paths: tuple[str, ...] = ()
    touch: bool = False


class BeginReview(Request, frozen=True, tag="review.begin"):
    kind: results.ReviewKind = "task"
    label: str | None = None


class SkipReview(Request, frozen=True, tag="review.skip"):
    flushes: ClassVar[bool] = False


class BeginCommand(Request, frozen=True, tag="command.begin"):
    """The reply has the fields of the request that ends it."""

    line: str


class EndCommand(JournalQuery, frozen=True, tag="command.end"):
    """A process writes its mapped pages back as it exits, so there is nothing to flush."""

    checkpoint: int
    since: Annotated[int, Meta(ge=0, le=1 << 62)]
    lists_changes: bool = True


class Denied(JournalQuery, frozen=True, tag="command.denied"):
    """A connection that the proxy refused."""

    text: str


class Traces(Struct, frozen=True):
    """What a command has left in the view."""

    changes: list[results.Change]
    denials: list[results.Denial]


class Unmount(Request, frozen=True):
    repeatable: ClassVar[bool] = True

    force: bool = False


AnyRequest = (
    Describe
    | Warnings
    | Requests
    | Progress
    | Diff
    | Patch
    | Report
    | AnyExcerpt
    | Log
    | Checkpoints
    | Check
    | AnyTool
    | ReadBaseline
    | Checkpoint
    | Commit
    | SettleText
    | Undo
    | Collect
    | Update
    | Fork
    | Abort
    | BeginReview
    | SkipReview
    | BeginCommand
    | EndCommand
    | Denied
    | Unmount
)


class Status(Struct, frozen=True, kw_only=True):
    """One view in full. `pid` is the daemon's, and `watching` how it hears of outside edits."""

    name: str
    project: str
    mountpoint: str
    mounted: bool
    pid: int | None
    requested_mode: str
    mode: str
    provider: str
    visibility: str
    durability: str
    rollback_guarantee: str
    fallback_reason: str | None
    tainted: bool
    tainted_paths: list[str]
    pending_changes: int
    checkpoints: list[results.Checkpoint]
    review: results.Review | None
    store_bytes: int
    store: str
    watching: str | None
    group_commit_ms: int = 0
    quota: int = 0
    review_mode: results.ReviewKind = "task"
    barriers: int = 0
    """How often the journal has been synced since the view was opened."""
