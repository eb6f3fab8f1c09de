"""The things compared. Each turns a directory of its own into a place to work in."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cowfs


@dataclass(frozen=True)
class Site:
    """`cool` empties the contender's own caches, and leaves the underlying filesystem's warm.

    `keep` accepts the changes so far, so that one run does not burden the next.
    """

    path: Path
    cool: Callable[[], object] = lambda: None
    keep: Callable[[], object] = lambda: None


Contender = Callable[[Path], AbstractContextManager[Site]]


def mount(project: Path, mode: str, group_commit_ms: int | None = None) -> cowfs.View:
    """Mount a project, with the mountpoint and the store beside it.

    Any `group_commit_ms`, 0 included, makes the view a strict one.
    """
    return cowfs.mount(
        project,
        project.with_suffix(".mount"),
        mode=mode,
        durability="fast" if group_commit_ms is None else "strict",
        group_commit_ms=group_commit_ms,
        state_dir=project.with_suffix(".state"),
    )


@contextmanager
def dropping(view: cowfs.View) -> Iterator[cowfs.View]:
    try:
        yield view
    finally:
        view.unmount(force=True)
        view.drop(force=True)
        view.close()


def mounted(project: Path, mode: str) -> AbstractContextManager[cowfs.View]:
    return dropping(mount(project, mode))


@contextmanager
def plain(project: Path) -> Iterator[Site]:
    yield Site(project)


@contextmanager
def in_view(mode: str, project: Path) -> Iterator[Site]:
    with mounted(project, mode) as view:

        def remount() -> None:
            view.unmount()
            mount(project, mode).close()

        yield Site(view.path, cool=remount, keep=view.commit)


REFERENCE = "plain"
CONTENDERS: dict[str, Contender] = {
    REFERENCE: plain,
    "through": partial(in_view, "through"),
    "private": partial(in_view, "private"),
}
