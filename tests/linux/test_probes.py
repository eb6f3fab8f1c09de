"""Finding out whether the kernel can be made to forget an absent name."""

import itertools
import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from cowfs.engine.caches import Caches
from cowfs.engine.nodes import Node
from cowfs_linux import invalidation


class Engine(nullcontext):
    def __init__(self):
        super().__init__()
        self.caches, self.root = Caches(), Node(1, 0o40000, 1, 0, 0, {})


@pytest.fixture
def probe(monkeypatch):
    """Its kernel finds every entry. Tells whether absent names are trusted afterwards."""
    monkeypatch.setattr(
        invalidation, "time", SimpleNamespace(monotonic=itertools.count().__next__), False
    )
    engine = Engine()
    with open(os.devnull, "wb") as device:
        invalidator = invalidation.Invalidator(engine, device.fileno())

        def probe(meanwhile):
            invalidator.drops_absent(engine.root, b"name")
            meanwhile(engine.root)
            invalidator.flush()
            engine.root.children.clear()
            return invalidator.drops_absent(engine.root, b"name")

        yield probe


def change(directory):
    directory.ctime += 1


def create(directory):
    directory.children[b"name"] = directory


@pytest.mark.parametrize("spoil", [change, create])
def test_a_spoiled_probe_proves_nothing_and_is_not_the_last(probe, spoil):
    assert not any(probe(spoil) for _ in range(100))
    assert probe(lambda _: None)
