"""Settling some paths and leaving the others pending.

A mask hides the before-images of some names and objects in a run of epochs. Every checkpoint then
shows them as they were when the mask was made, and undo has only to take it away.
"""

from cowfs.engine.selection import NEW, OLD, Selection, lies_under
from cowfs.engine.through.parts import Parts
from cowfs.engine.through.past import Past
from cowfs.engine.through.records import NAME_IMAGES, NAMES, Mask, NameImage, Place
from cowfs.store.table import number, one, two

_ABSENT = NameImage(0, 0, 0)


def mask_of(past: Past, selection: Selection, *, commits: bool) -> Mask:
    """Names that are as they were count too: they may have differed at a checkpoint between."""
    objects = {key for key in selection.objects if key > 0}
    names = {Place(directory, name) for directory, name in selection.names if directory > 0}
    for directory, images in past.images.items():
        for name, image in images.items():
            place = Place(directory, name)
            if image.child in objects or (
                name not in past.names.get(directory, ())
                and not past.is_new(directory)
                and lies_under(past.path_at(place), selection.tops)
            ):
                names.add(place)
    return Mask(past.point.epoch, list(names), list(objects), commits, b".git" in selection.tops)


def narrow(past: Past, selection: Selection, mask: Mask) -> None:
    """Leave only the selection to be rewound, also where it lies in a new directory that stays."""
    past.narrow(set(mask.names), set(mask.objects))
    outline = selection.outline
    for directory, name in selection.names:
        stays = directory > 0 and directory not in selection.objects
        if (
            stays
            and directory not in outline.directories[OLD]
            and outline.key(NEW, (directory, name))
        ):
            past.names[directory][name] = _ABSENT


def trace_the_rest(parts: Parts, past: Past, selection: Selection) -> None:
    """A new directory is being committed without all that is in it. Its names have needed no
    before-images so far, and now do."""
    for directory in selection.objects & selection.outline.directories[NEW].keys():
        if directory < 0 or not past.is_new(directory):
            continue
        born = parts.ledger.require(directory).born
        for key, known in list(parts.journal.scan(NAMES, one(directory), one(directory + 1))):
            if known.mine >= 0 and (number(key), key[8:]) not in selection.names:
                parts.journal.put(NAME_IMAGES, two(born, directory) + key[8:], _ABSENT)
