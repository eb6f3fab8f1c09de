"""Checking that the store can still do what it promises."""

import os
import stat
from collections.abc import Iterator

from cowfs.engine.through import held
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.records import EXTENTS, Attach, Restore, Step
from cowfs.engine.through.resolver import Resolver
from cowfs.errors import DamagedStoreError
from cowfs.results import Problem
from cowfs.store.saved import BY_NAME
from cowfs.store.table import number, one


def verify(parts: Parts) -> list[Problem]:
    try:
        parts.journal.verify()
        past = Past(parts, Resolver(parts), parts.timeline.baseline)
        return [*_saved_contents(parts, past), *_held_files(parts, past), *_unclaimed(parts)]
    except DamagedStoreError as error:
        return [Problem(error.file or f"{parts.store.path}/journal", error.message)]


def require_sound(parts: Parts, past: Past, steps: list[Step]) -> None:
    """Read all that these steps would restore, so that damage shows before anything changes."""
    for step in parts.progress.over("verifying", steps):
        if isinstance(step, Restore) and step.content:
            try:
                for piece in past.pieces(step.object):
                    past.bytes_of(piece)
            except DamagedStoreError as error:
                error.paths = list(filter(None, [_path(past, step.object)]))
                raise
        elif isinstance(step, Attach):
            node = past.resolver.node(step.object)
            if node is not None and held.is_damaged(parts, node):
                file = f"{parts.store.path}/held/{step.object}"
                raise DamagedStoreError(
                    f"saved content is damaged: {file}",
                    hint=BY_NAME,
                    paths=[os.fsdecode(past.path_at(step.target))],
                    file=file,
                )


def is_sound(parts: Parts, past: Past, step: Step) -> bool:
    try:
        require_sound(parts, past, [step])
    except DamagedStoreError:
        return False
    return True


def _unclaimed(parts: Parts) -> Iterator[Problem]:
    if count := held.count_unclaimed(parts):
        yield Problem(
            f"{parts.store.path}/{held.UNCLAIMED.decode()}",
            f"deleted files whose names were lost in a power cut: {count};"
            " take what you need, and remove this directory",
        )


def _path(past: Past, object_id: int) -> str | None:
    path = past.path(object_id)
    return None if path is None else os.fsdecode(path)


def _saved_contents(parts: Parts, past: Past) -> Iterator[Problem]:
    reported = set()
    for span in parts.timeline.spans(past.point.epoch):
        for key, extent in parts.journal.scan(EXTENTS, one(span.start), one(span.stop)):
            if extent.position is None or key[:16] in reported:
                continue
            try:
                parts.store.saved.read(extent)
            except DamagedStoreError as error:
                reported.add(key[:16])
                file = parts.store.saved.path(extent.epoch)
                yield Problem(file, error.message, _path(past, number(key, 1)))


def _held_files(parts: Parts, past: Past) -> Iterator[Problem]:
    for object_id in parts.progress.over("verifying", sorted(past.held())):
        node, record = past.resolver.node(object_id), parts.ledger.require(object_id)
        file = f"{parts.store.path}/held/{object_id}"
        former = past.objects.get(object_id)
        if node is None:
            gone = not record.places and not stat.S_ISDIR(record.mode)
            if gone and not (former and (former.whole or not former.contents)):
                yield Problem(file, "a deleted file's only copy is missing", _path(past, object_id))
        elif held.is_damaged(parts, node):
            yield Problem(file, "a deleted file fails its checksum", _path(past, object_id))
        elif node.held and not node.is_directory and object_id in past.homes:
            status = parts.live.status(node)
            home = past.homes[object_id]
            deleted_at = past.names[home.directory][home.name].at
            if status.st_nlink == 1 and parts.ledger.observe(node, status).token > deleted_at:
                message = "a deleted file was changed after the store took it"
                yield Problem(file, message, _path(past, object_id))
