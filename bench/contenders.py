"""The things compared. Each turns a directory of its own into a place to work in."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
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


def mount(project: Path) -> cowfs.View:
    """Mount a project, with the mountpoint and the store beside it."""
    return cowfs.mount(
        project,
        project.with_suffix(".mount"),
        mode="through",
        durability="fast",
        state_dir=project.with_suffix(".state"),
    )


@contextmanager
def mounted(project: Path) -> Iterator[cowfs.View]:
    view = mount(project)
    try:
        yield view
    finally:
        view.unmount(force=True)
        view.close()


@contextmanager
def plain(project: Path) -> Iterator[Site]:
    yield Site(project)


@contextmanager
def through(project: Path) -> Iterator[Site]:
    with mounted(project) as view:

        def remount() -> None:
            view.unmount()
            mount(project).close()

        yield Site(view.path, cool=remount, keep=view.commit)


REFERENCE = "plain"
CONTENDERS: dict[str, Contender] = {REFERENCE: plain, "through": through}
