"""Where a mutation of the view itself, such as a write through the API, may have changed it."""

from collections import defaultdict

from cowfs.engine.copying.manifest import parent_of
from cowfs.engine.copying.sides import Sides
from cowfs.engine.private.records import ROOT_ID
from cowfs.engine.trees import join


def own_paths(sides: Sides) -> dict[bytes, set[bytes]]:
    """By the path of their directory, and with all the directories above them."""
    known, state = sides.manifest.known, sides.parts.state
    paths = {
        path
        for path, each in known.items()
        if each.busy or each.behind or not (each.origin or each.sight.is_directory)
    }
    directories = [(b"", ROOT_ID)]
    for above, directory in directories:
        for name, entry in state.entries(directory).items():
            paths.add(join(above, name))
            if entry.child and state.object(entry.child).is_directory:
                directories.append((join(above, name), entry.child))
    linked = {
        known[path].sight.inode for path in paths & known.keys() if known[path].sight.links > 1
    }
    paths.update(path for path, each in known.items() if each.sight.inode in linked)
    found: dict[bytes, set[bytes]] = defaultdict(set)
    for deepest in paths:
        path = deepest
        while path and path not in found[parent_of(path)]:
            found[parent_of(path)].add(path)
            path = parent_of(path)
    return found
