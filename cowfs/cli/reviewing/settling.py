"""Acting on the decisions, with as few verbs as will do.

The view may have changed since it was shown, and a verb may take more along than it is given. So
each is tried first, and an item that would reach beyond its decision is left pending.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from cowfs import View
from cowfs.cli.reviewing import texts
from cowfs.cli.reviewing.items import Item, above, grouped, key, parents, paths_of, without_holders
from cowfs.errors import ConflictError, Error, RefusedError, SensitiveError
from cowfs.review.inventory import Entry

Verb = Literal["abort", "commit"]


@dataclass
class Outcome:
    dropped: list[Item] = field(default_factory=list)
    kept: list[Item] = field(default_factory=list)
    held: dict[Item, str] = field(default_factory=dict)
    """Left pending against the decision, and why."""
    verbs: int = 0
    """How many times `undo` has to run."""
    notices: list[str] = field(default_factory=list)


class Settlement:
    """Drops come first, so that a kept directory no longer holds what is dropped in it."""

    def __init__(self, view: View, items: list[Item]) -> None:
        self._view = view
        self._items = [item for item in items if not item.is_all("skip")]
        self._rewritten: dict[Item, bytes] = {}
        self.outcome = Outcome()

    def run(self) -> None:
        self._hold_changed()
        for item in self._chosen(lambda item: "drop" in item.decisions and not item.is_all("drop")):
            self._drop_hunks(item)
        self._settle("abort", self._chosen(lambda item: item.is_all("drop")))
        self._items = self._chosen(lambda item: "keep" in item.decisions)
        if self._items and self.outcome.verbs:
            self._hold_changed()
        for item in self._chosen(lambda item: "skip" in item.decisions):
            self._keep_hunks(item)
        self._settle("commit", self._chosen(lambda item: "skip" not in item.decisions))

    def _chosen(self, wanted: Callable[[Item], bool]) -> list[Item]:
        return [item for item in self._items if item not in self.outcome.held and wanted(item)]

    def _hold_changed(self) -> None:
        excerpts = self._view.excerpts
        now = grouped(excerpts.inventory("review"))
        for item in self._items:
            same = item in self._rewritten or now.get(key(item)) == item.entries
            # A size and an mtime can stay as they were.
            if same and (shown := self._text(item)) is not None:
                path = item.entries[0].change.path
                same = texts.content(excerpts, "review", path, old=False) == shown
            if not same:
                self.outcome.held[item] = "it has changed since it was shown"

    def _text(self, item: Item) -> bytes | None:
        return self._rewritten.get(item, item.text.new if item.text else None)

    def _drop_hunks(self, item: Item) -> None:
        path, text = item.entries[0].change.path, item.text_with("keep", "skip")
        try:
            self._view.abort_text(path, text, expected=self._text(item) or b"")
        except Error as error:
            self.outcome.held[item] = _reason(error)
        else:
            self._rewritten[item] = text
            self._done("abort", [item])

    def _keep_hunks(self, item: Item) -> None:
        try:
            self._view.commit_text(
                item.entries[0].change.path,
                item.text_with("keep"),
                expected=self._text(item) or b"",
                allow_sensitive=bool(item.sensitive),
            )
        except Error as error:
            self.outcome.held[item] = _reason(error)
        else:
            self._done("commit", [item])

    def _done(self, verb: Verb, items: list[Item]) -> None:
        (self.outcome.dropped if verb == "abort" else self.outcome.kept).extend(items)
        self.outcome.verbs += 1

    def _settle(self, verb: Verb, items: list[Item]) -> None:
        while items:
            listing = self._view.excerpts.inventory("review" if verb == "abort" else "pending")
            batch = _Batch(self._view, verb, items, listing)
            held = batch.objections()
            if not held:
                try:
                    self.outcome.notices += batch.perform()
                except Error as error:
                    held = dict.fromkeys(items, _reason(error))
                else:
                    self._done(verb, items)
                    return
            self.outcome.held |= held
            items = [item for item in items if item not in held]


class _Batch:
    """Items for one verb. `listing` is all that the verb would settle if it were given no path."""

    def __init__(self, view: View, verb: Verb, items: list[Item], listing: list[Entry]) -> None:
        self._view = view
        self._verb = verb
        self._items = items
        self._paths = {
            item: item.paths | paths_of(item.earlier if verb == "commit" else ()) for item in items
        }
        agreed = {path for paths in self._paths.values() for path in paths}
        listed = without_holders(listing)
        self._others = paths_of(each for each in listed if not agreed.issuperset(each.paths))
        self._barred = self._others | above(self._others)
        # Where a file and a directory have changed places, neither can be settled alone.
        files = paths_of(each for each in listed if each.change.type != "directory")
        self._other_files = self._others & files
        self._replaced: set[str] = set()
        self._holders = paths_of(listing) - paths_of(listed) - self._barred
        self._listed = paths_of(listing)
        self._consented = {path for item in items if item.sensitive for path in self._paths[item]}
        self._allow_sensitive = False

    def objections(self) -> dict[Item, str]:
        barred = {}
        for item, paths in self._paths.items():
            if in_the_way := self._other_files & above(paths):
                barred[item] = _overrides(sorted(in_the_way))
            elif not self._barred.isdisjoint(paths):
                barred[item] = _overrides(self._others_under(paths))
        if barred or (objection := self._try(self._items)) is None:
            return barred
        return self._blame(self._items, objection)

    def perform(self) -> list[str]:
        paths = self._selection(self._items)
        if paths is None:
            return []
        if self._verb == "abort":
            return self._view.abort(paths=paths or None).notices
        committed = self._view.commit(paths=paths or None, allow_sensitive=self._allow_sensitive)
        merged = [f"{path} was merged with the project's edits" for path in committed.merged]
        return merged + committed.notices

    def _blame(self, items: list[Item], objection: str) -> dict[Item, str]:
        """By halving, so that one conflict among many files takes few trials."""
        blamed: dict[Item, str] = {}
        middle = len(items) // 2
        for half in (items[:middle], items[middle:]) if middle else ():
            if (found := self._try(half)) is not None:
                blamed |= self._blame(half, found)
        return blamed or dict.fromkeys(items, objection)

    def _try(self, items: list[Item], *, allow_sensitive: bool = False) -> str | None:
        paths = self._selection(items)
        try:
            if paths is None:
                return None
            if self._verb == "abort":
                completed = self._view.abort(paths=paths or None, dry_run=True).completed
            else:
                completed = self._view.commit(
                    paths=paths or None, dry_run=True, allow_sensitive=allow_sensitive
                ).completed
        except SensitiveError as error:
            if allow_sensitive or not all(_is_under(p, self._consented) for p in error.paths):
                return _reason(error)
            self._allow_sensitive = True
            return self._try(items, allow_sensitive=True)
        except Error as error:
            # A directory that was removed and made again is no change, but has to be named.
            named = set(error.paths) - self._replaced
            if type(error) is RefusedError and named and named <= above(paths or ()) - self._barred:
                self._replaced |= named
                return self._try(items, allow_sensitive=allow_sensitive)
            return _reason(error)
        overridden = self._others_under(self._barred.intersection(completed))
        return _overrides(overridden) if overridden else None

    def _selection(self, items: list[Item]) -> list[str] | None:
        """Empty for everything, which also closes the review. None if there is nothing to do."""
        if not self._others and len(items) == len(self._items):
            return []
        # A change that only undoes an earlier one leaves nothing pending.
        paths = {path for item in items for path in self._paths[item]} & self._listed
        paths |= above(paths) & self._replaced
        if len(items) == len(self._items):
            folds = {item.fold for item in items if item.fold} - self._barred
            paths |= above(paths) & (self._holders | folds)
        return sorted(path for path in paths if paths.isdisjoint(parents(path))) or None

    def _others_under(self, tops: set[str]) -> list[str]:
        return sorted(path for path in self._others if _is_under(path, tops))


def _is_under(path: str, tops: set[str]) -> bool:
    return path in tops or not tops.isdisjoint(parents(path))


def _overrides(paths: list[str]) -> str:
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return f"it would take along {paths[0]}{more}, which you did not decide the same way"


def _reason(error: Error) -> str:
    if isinstance(error, ConflictError | SensitiveError) and error.reasons:
        return f"{error.code}: {next(iter(error.reasons.values()))}"
    return error.message.rstrip(":")
