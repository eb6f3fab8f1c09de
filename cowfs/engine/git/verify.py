"""Reading back every snapshot that the journal names."""

import os

from cowfs.engine.git.archive import Archive
from cowfs.engine.git.parts import Parts
from cowfs.engine.git.reclaim import kept_snapshots
from cowfs.errors import DamagedStoreError
from cowfs.results import Problem


def verify(parts: Parts) -> list[Problem]:
    shadow, problems, paths = parts.shadow, [], dict[bytes, set[bytes]]()
    archive = Archive(shadow)  # One that remembers nothing.
    try:
        parts.journal.verify()
    except DamagedStoreError as error:
        return [Problem(error.file or parts.store.path, error.message)]
    for saved in kept_snapshots(parts.journal):
        try:
            shadow.read(saved.commit, "commit")
            shadow.read(saved.tree, "tree")
            for path, entry in archive.load(saved).entries.items():
                for piece in entry.pieces or ():
                    paths.setdefault(piece.blob, set()).add(path)
        except DamagedStoreError as error:
            problems.append(Problem(shadow.path, error.message))
    for blob in parts.progress.over("checking", paths):
        try:
            shadow.read(blob)
        except DamagedStoreError as error:
            problems += [Problem(shadow.path, error.message, os.fsdecode(p)) for p in paths[blob]]
    return sorted(set(problems), key=lambda problem: (problem.path or "", problem.message))
