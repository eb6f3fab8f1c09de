"""Checking that a private view still has all that it wrote."""

import os
from collections.abc import Iterator

from cowfs.disk import entries
from cowfs.engine.private.parts import Parts
from cowfs.engine.private.publishing.outline import Outline
from cowfs.engine.private.records import ROOT_ID
from cowfs.engine.trees import join
from cowfs.errors import DamagedStoreError
from cowfs.results import Problem


def verify(parts: Parts) -> list[Problem]:
    try:
        parts.journal.verify()
        return list(_layers(parts, Outline(parts.state)))
    except DamagedStoreError as error:
        return [Problem(f"{parts.store.path}/journal", error.message)]


def _layers(parts: Parts, outline: Outline) -> Iterator[Problem]:
    waiting = [(ROOT_ID, b"")]
    while waiting:
        directory, above = waiting.pop()
        for name, entry in outline.entries.get(directory, {}).items():
            path = join(above, name)
            if entry.child:
                waiting.append((entry.child, path))
                for stratum in outline.record(entry.child).strata:
                    yield from _file(parts, stratum.epoch, b"%d" % entry.child, None, path)
            base = outline.record(entry.base).base if entry.base else None
            if base is not None and base.saved:
                yield from _file(parts, base.saved, b"%d.base" % entry.base, base.stamp.size, path)


def _file(
    parts: Parts, epoch: int, name: bytes, size: int | None, path: bytes
) -> Iterator[Problem]:
    try:
        status = entries.status(parts.contents.layer(epoch), name)
    except FileNotFoundError:
        message = "the view's copy of this file is missing"
    else:
        if size in (None, status.st_size):
            return
        message = "the saved base of this file has the wrong size"
    file = os.fsdecode(parts.contents.layer_name(epoch) + b"/" + name)
    yield Problem(f"{parts.commons.path}/layers/{file}", message, os.fsdecode(path))
