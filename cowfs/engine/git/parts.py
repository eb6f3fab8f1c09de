"""The parts of a git view's engine."""

import contextlib

from cowfs.disk import entries
from cowfs.engine.conventions import Conventions
from cowfs.engine.git.archive import Archive
from cowfs.engine.git.contents import Contents
from cowfs.engine.git.project import Project
from cowfs.engine.live import Live
from cowfs.engine.parts import CommonParts, hidden_name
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
            own = entries.reopen(root, entries.LOCATE)
            self.live = Live(own, store.held, self.descriptors, self.caches, hidden_name(root))
            self.opened = opened.pop_all()
        # The file operations are the user's own, with the user's permissions, and keep no records.
        self.live.identify, self.live.ease = lambda _: 0, lambda *_: False
        self.archive = Archive(self.shadow)
        self.contents = Contents(self.shadow)
