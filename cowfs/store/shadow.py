"""The shadow repository of a git view: a bare one in its store, with every object in a pack.

Git only ever adds to it. All deleting is done here, under the view's lock, so that a git process
which outlives a killed verb can cost the next one nothing.
"""

import contextlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator

from cowfs.disk import data, entries, flushing
from cowfs.errors import NO_WAY_BACK, DamagedStoreError
from cowfs.store import packs
from cowfs.store.gitprogram import Git
from cowfs.store.store import Store

_NAME = b"shadow"
_PACKS, _REFS = b"shadow/objects/pack", b"shadow/refs/snapshots"
_DIRECTORIES = (_NAME, b"shadow/objects", _PACKS, b"shadow/refs", _REFS)
_FILES = {
    b"HEAD": b"ref: refs/heads/none\n",
    b"config": b"[core]\nrepositoryformatversion = 0\nbare = true\n"
    b"[pack]\nindexVersion = 2\nwriteReverseIndex = false\n[gc]\nauto = 0\n",
}
_MOST_PACKS = 40


class Shadow:
    def __init__(self, store: Store, *, create: bool) -> None:
        self.path = os.path.join(os.path.abspath(store.path), _NAME.decode())
        self._git = Git(self.path)
        self.known: set[bytes] = set()
        """Some of the objects that it has. They are not written again."""
        self.fresh: set[bytes] = set()
        """Those that this process wrote, and git has checked."""
        self.written = 0
        """Their bytes, before compression."""
        self._pack: packs.Pack | None = None
        self._draft = b""
        self._open = {b"": store.directory}
        with contextlib.ExitStack() as opened:
            for path in _DIRECTORIES:
                self._open[path] = self._directory(path, create=create)
                opened.callback(entries.close, self._open[path])
            for name, text in _FILES.items() if create else ():
                self._write(self._open[_NAME], name, text, lasting=True)
            for fd in self._open.values() if create else ():
                flushing.flush(fd)
            self._opened = opened.pop_all()
        self._packs = self._open[_PACKS]

    def _directory(self, path: bytes, *, create: bool) -> int:
        above, _, name = path.rpartition(b"/")
        try:
            if create or (path == _REFS and entries.lacks(self._open[above], name)):
                entries.make(self._open[above], name, stat.S_IFDIR | 0o700)
            return entries.open_entry(self._open[above], name, entries.LOCATE)
        except FileNotFoundError:
            missing = os.path.join(os.path.dirname(self.path), os.fsdecode(path))
            message = f"the store is damaged: {missing} is missing"
            raise DamagedStoreError(message, hint=NO_WAY_BACK, file=missing) from None

    def close(self) -> None:
        self._git.close()
        self._opened.close()

    def read(self, identity: bytes, kind: packs.Kind = "blob") -> bytes:
        content = self._git.read(identity)
        if content is None or packs.object_id(kind, content) != identity:
            message = f"the store is damaged: {self.path} has lost the object {identity.hex()}"
            raise DamagedStoreError(message, file=self.path)
        return content

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """What is added in here is on the disk afterwards, all of it or none."""
        try:
            yield
            if self._pack is not None:
                self._install(self._pack)
        finally:
            pack, self._pack = self._pack, None
            if pack is not None:
                entries.close(pack.fd)
                self._remove(self._packs, [self._draft])

    def add(self, content: bytes, kind: packs.Kind = "blob") -> bytes:
        identity = packs.object_id(kind, content)
        if identity not in self.known:
            if self._pack is None:
                self._draft = b"tmp_" + os.urandom(8).hex().encode()
                self._pack = packs.Pack(entries.create(self._packs, self._draft, 0o600))
            if identity not in self._pack.ids:
                self._pack.add(kind, content, identity)
                self.written += len(content)
        return identity

    def _install(self, pack: packs.Pack) -> None:
        name = b"pack-%s.pack" % pack.finish().hex().encode()
        self._pack = None
        entries.close(pack.fd)
        entries.rename(self._packs, self._draft, self._packs, name)
        self._git.run("index-pack", f"objects/pack/{name.decode()}")
        flushing.flush_entry(self._packs, name.removesuffix(b"pack") + b"idx")
        flushing.flush(self._packs)
        self.known |= pack.ids
        self.fresh |= pack.ids

    def size(self) -> int:
        return sum(self._sizes().values())

    def label(self, commit: bytes) -> None:
        """Refs are for people with git in their hands. The journal is what counts."""
        name = commit.hex().encode()
        with contextlib.suppress(OSError):
            self._remove(self._open[_REFS], [b".new"])
            self._write(self._open[_REFS], b".new", name + b"\n", lasting=False)
            entries.rename(self._open[_REFS], b".new", self._open[_REFS], name)

    def keep_labels(self, commits: Iterable[bytes]) -> None:
        wanted = {commit.hex().encode() for commit in commits}
        self._remove(self._open[_REFS], set(entries.names(self._open[_REFS])) - wanted)

    def keep_only(self, objects: Collection[bytes]) -> None:
        self.known.intersection_update(objects)
        self.fresh.intersection_update(objects)
        self._git.close()
        stay, moving, mixed = set[bytes](), set[bytes](), []
        for name in self._sizes():
            has = self._objects_in(name)
            wanted = [each for each in has if each in objects]
            if len(wanted) == len(has):
                stay.update(has)
            elif wanted:
                moving.update(wanted)
                mixed.append(name)
            else:  # At once, since that takes no space.
                self._remove(self._packs, [name + b".idx", name + b".pack"])
        self._repack(moving - stay, mixed)

    def consolidate(self) -> None:
        """Merge the small packs if there are many, since git looks into each for every object."""
        sizes = self._sizes()
        if len(sizes) <= _MOST_PACKS:
            return
        merged = sorted(sizes, key=sizes.__getitem__)
        while len(merged) > _MOST_PACKS // 2 and 3 * sizes[merged[-1]] > sum(sizes.values()):
            del sizes[merged.pop()]
        self._repack({each for name in merged for each in self._objects_in(name)}, merged)

    def remove_leftovers(self) -> None:
        """Of writes that were killed."""
        whole = self._sizes()
        names = entries.names(self._packs)
        self._remove(self._packs, [name for name in names if name.partition(b".")[0] not in whole])

    def _repack(self, objects: Iterable[bytes], replaced: Iterable[bytes]) -> None:
        feed = "".join(f"{each.hex()}\n" for each in objects).encode()
        command = "pack-objects", "-q", "--window=0", "objects/pack/pack"
        made = self._git.run(*command, feed=feed) if feed else b""
        new = {b"pack-" + checksum for checksum in made.split()}
        for name in (pack + suffix for pack in new for suffix in (b".pack", b".idx")):
            flushing.flush_entry(self._packs, name)
        flushing.flush(self._packs)
        self._git.close()
        self._remove(self._packs, [name + b".idx" for name in replaced if name not in new])
        self.remove_leftovers()

    def _sizes(self) -> dict[bytes, int]:
        """Of the packs that have an index, by their names without a suffix."""
        names = set(entries.names(self._packs))
        return {
            stem: entries.status(self._packs, stem + b".pack").st_size
            for stem in (name.removesuffix(b".idx") for name in names if name.endswith(b".idx"))
            if stem + b".pack" in names
        }

    def _objects_in(self, name: bytes) -> list[bytes]:
        fd = entries.open_entry(self._packs, name + b".idx", entries.READ)
        try:
            return packs.ids_in_index(fd)
        finally:
            entries.close(fd)

    @staticmethod
    def _write(directory: int, name: bytes, text: bytes, *, lasting: bool) -> None:
        fd = entries.create(directory, name, 0o600)
        try:
            data.write(fd, 0, text)
            if lasting:
                data.sync(fd)
        finally:
            entries.close(fd)

    @staticmethod
    def _remove(directory: int, names: Iterable[bytes]) -> None:
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                entries.unlink(directory, name)
