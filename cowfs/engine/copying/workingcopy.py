"""Keeping a working copy and its view alike, around each verb."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from cowfs.disk import entries
from cowfs.engine.copying.intake import Intake
from cowfs.engine.copying.manifest import Debt, Manifest
from cowfs.engine.copying.plain import PlainCopy
from cowfs.engine.copying.sides import Sides
from cowfs.engine.copying.writeback import WriteBack
from cowfs.engine.private.engine import PrivateEngine
from cowfs.engine.scanning.folder import Folder
from cowfs.errors import Error


class WorkingCopy:
    """Under another `identity` than last time, the directory is a new one, and gets filled."""

    def __init__(self, engine: PrivateEngine, path: str, uid: str, identity: str) -> None:
        self._engine = engine
        self._path = path
        self._staging = b".cowfs-" + uid[:12].encode()
        self._identity = f"{uid} {identity}"
        self._manifest = Manifest(engine.store.journal)
        self.unreadable: list[bytes] = []
        """What the project has and the copy could not be given."""

    @contextmanager
    def around(self, debt: Debt) -> Iterator[None]:
        """Take in the copy's changes before a verb, and write the verb's back. `debt` is what it
        may leave besides mutations. The caller holds the engine's lock."""
        engine, manifest = self._engine, self._manifest
        with self._sides() as sides:
            Intake(sides).run()
            sides.folder.release()
            sides.texts.save(manifest.unused_digests())
            manifest.note(debt=debt, level=engine.timeline.mutations)
            engine.save()
            began = engine.log.now
            try:
                yield
            except BaseException:
                if engine.log.now == began and not engine.parts.frozen:
                    manifest.note(debt=Debt.NOTHING)  # A verb that is refused changes nothing.
                elif not engine.parts.frozen:
                    with suppress(Error, OSError):
                        self._pay(sides)
                raise
            engine.save()
            self._pay(sides)

    @contextmanager
    def plain(self) -> Iterator[PlainCopy]:
        """For a tool's call, which scans nothing. The caller holds the engine's lock."""
        with self._sides() as sides, closing(PlainCopy(sides.parts, sides.folder)) as plain:
            yield plain

    @contextmanager
    def _sides(self) -> Iterator[Sides]:
        """With nothing left to write back."""
        manifest = self._manifest
        if manifest.standing.identity != self._identity:
            manifest.start_afresh(self._identity)
        with ExitStack() as stack:
            root = entries.open_root(self._path)
            stack.callback(entries.close, root)
            folder = Folder(root, manifest.standing.eased, self._remember)
            stack.callback(folder.release)
            sides = Sides(self._engine, folder, manifest, self._staging)
            stack.callback(sides.texts.close)
            stack.callback(lambda: sides.texts.save(manifest.unused_digests()))
            folder.release()
            self._pay(sides)
            yield sides

    def _remember(self, eased: dict[bytes, int]) -> None:
        self._manifest.note(eased=eased)
        self._engine.save()

    def _pay(self, sides: Sides) -> None:
        standing, mutations = self._manifest.standing, self._engine.timeline.mutations
        debt = standing.debt or (Debt.NOTHING if standing.level in (None, mutations) else Debt.OWN)
        if debt:
            self._manifest.note(debt=debt)
            write_back = WriteBack(sides, debt)
            write_back.run()
            sides.folder.release()
            self.unreadable += write_back.unreadable
            self._manifest.note(debt=Debt.NOTHING, level=mutations)
            self._engine.save()
