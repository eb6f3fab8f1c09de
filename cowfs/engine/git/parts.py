"""The parts of a git view's engine."""

import contextlib

from cowfs.disk import entries
from cowfs.engine.conventions import Conventions
from cowfs.engine.git.archive import Archive
from cowfs.engine.git.contents import Contents
from cowfs.engine.git.project import Project
from cowfs.engine.parts import CommonParts
from cowfs.engine.scanning.direct import live_in
from cowfs.engine.terms import Terms
from cowfs.store.shadow import Shadow
from cowfs.store.store import Store


class Parts(CommonParts):
    def __init__(
        self, project: str, store: Store, conventions: Conventions, terms: Terms, *, create: bool
    ) -> None:
        super().__init__(store, conventions, terms, lambda _: None)
        with contextlib.ExitStack() as opened:
            self.shadow = Shadow(store, create=create)
            opened.callback(self.shadow.close)
            root = entries.open_root(project)
            opened.callback(entries.close, root)
            self.project = Project(root, store)
            self.live = live_in(self.project, self)
            self.opened = opened.pop_all()
        self.archive = Archive(self.shadow)
        self.contents = Contents(self.shadow)
