"""Checking that a private view still has all that it wrote."""

import os
from collections.abc import Iterator

from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing.outline import Outline
from cowfs.engine.private.publishing.reasons import DOUBTFUL
from cowfs.engine.private.records import ROOT_ID, Portion
from cowfs.engine.trees import join
from cowfs.errors import DamagedStoreError
from cowfs.results import Problem


def verify(parts: Parts) -> list[Problem]:
    try:
        parts.journal.verify()
        outline = Outline(parts.state)
        return [*_layers(parts, outline), *_bases(parts, outline)]
    except DamagedStoreError as error:
        return [Problem(error.file or f"{parts.store.path}/journal", error.message)]


def require_sound(parts: Parts, portion: Portion | None) -> None:
    """Before a publish."""
    parts.journal.verify_once()
    problems = [p for p in _layers(parts, Outline(parts.state, portion)) if p.message != DOUBTFUL]
    if problems:
        raise DamagedStoreError(
            f"saved content is damaged: {problems[0].file}",
            hint="nothing was published; write these files anew or delete them in the view",
            paths=sorted({problem.path for problem in problems if problem.path}),
            file=problems[0].file,
        )


def _layers(parts: Parts, outline: Outline) -> Iterator[Problem]:
    waiting = [(ROOT_ID, b"")]
    while waiting:
        directory, above = waiting.pop()
        for name, entry in outline.entries.get(directory, {}).items():
            path = join(above, name)
            if entry.child:
                waiting.append((entry.child, path))
                for stratum in outline.record(entry.child).strata:
                    yield from _file(parts, stratum.epoch, b"%d" % entry.child, path)


def _bases(parts: Parts, outline: Outline) -> Iterator[Problem]:
    for object_id in {entry.base for names in outline.entries.values() for entry in names.values()}:
        base = outline.record(object_id).base if object_id else None
        if base is not None and base.saved and parts.contents.saved_base(object_id, base) is None:
            file = _path(parts, base.saved, b"%d.base" % object_id)
            path = os.fsdecode(parts.lower.path(parts.state, object_id))
            yield Problem(
                file, "the saved base of this file is damaged, so it cannot be merged", path
            )


def _path(parts: Parts, epoch: int, name: bytes) -> str:
    layer = parts.contents.layer_name(epoch)
    return f"{parts.commons.path}/layers/{os.fsdecode(layer)}/{os.fsdecode(name)}"


def _file(parts: Parts, epoch: int, name: bytes, path: bytes) -> Iterator[Problem]:
    message = parts.integrity.complaint(epoch, name)
    if message is None and parts.integrity.is_doubtful(epoch, name):
        message = DOUBTFUL
    if message is not None:
        yield Problem(_path(parts, epoch, name), message, os.fsdecode(path))
