"""The one error hierarchy. Codes and exit statuses are part of the public interface."""

from collections.abc import Iterable, Mapping

NO_WAY_BACK = (
    "the project was not touched; `cowfs drop --force` leaves it as it is, forgets the view,"
    " and sets its store aside"
)
"""The hint for a journal that cannot be used."""


class Error(Exception):
    """Something cowfs could not do: the cause, the paths concerned and the next step."""

    code = "failed"
    exit_code = 1

    def __init__(self, message: str, *, hint: str | None = None, paths: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.paths = list(paths)


class DamagedStoreError(Error):
    """The journal or a saved file fails its checks, so it is not used."""

    code = "damaged-store"

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        paths: Iterable[str] = (),
        file: str | None = None,
    ) -> None:
        super().__init__(message, hint=hint, paths=paths)
        self.file = file


class StoreFormatError(Error):
    """The store was written by a newer cowfs."""

    code = "store-format"


class BusyError(Error):
    """Another process holds the view or its mount."""

    code = "busy"


class PathError(Error):
    """A path in the view cannot be read or written. `errno` names the cause, as in "ENOENT"."""

    code = "path"

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        paths: Iterable[str] = (),
        errno: str | None = None,
    ) -> None:
        super().__init__(message, hint=hint, paths=paths)
        self.errno = errno


class NoMatchError(Error):
    """The text that an edit is to replace is not in the file."""

    code = "no-match"


class AmbiguousMatchError(Error):
    """The text that an edit is to replace is in the file more than once."""

    code = "ambiguous-match"


class CancelledError(Error):
    """The caller gave up on a call that had not begun, or that only reads or waits."""

    code = "cancelled"


class UsageError(Error):
    """Wrong arguments or configuration."""

    code = "usage"
    exit_code = 2


class UnknownViewError(UsageError):
    """No view matches, or several do."""

    code = "unknown-view"


class UnknownCheckpointError(UsageError):
    """The view has no checkpoint of that name or number."""

    code = "unknown-checkpoint"


class RefusedError(Error):
    """Refused in order to protect data. Nothing changed."""

    code = "refused"
    exit_code = 3

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        paths: Iterable[str] = (),
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message, hint=hint, paths=paths)
        self.reasons = dict(reasons or {})


class OutsideEditError(RefusedError):
    """Going on would overwrite an edit made outside the view."""

    code = "outside-edit"


class ConflictError(RefusedError):
    """A private view and the project both changed these paths. `reasons` says how, by path."""

    code = "conflict"


class SensitiveError(RefusedError):
    """Publishing these paths needs consent. `reasons` says why, by path."""

    code = "sensitive"


class PendingChangesError(RefusedError):
    """The view still holds changes that were neither committed nor aborted."""

    code = "pending-changes"


class StaleError(RefusedError):
    """The file is no longer the version that the caller read."""

    code = "stale"


class UnavailableError(Error):
    """This machine, or this release, cannot do what was asked for."""

    code = "unavailable"
    exit_code = 4
