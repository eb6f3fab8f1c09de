"""Many changes between two scans, in any order, and then any verb."""

import contextlib
import os
import random
import shutil

import pytest

from tests.engine import faults
from tests.support.snapshot import assert_same, snapshot

NAMES = ("a", "a.b", "c", "d")


def change(root, chance):
    """One call with few names to choose from, so that they are reused and swapped."""
    paths = sorted(path for path in root.rglob("*"))
    directories = [root, *(path for path in paths if path.is_dir() and not path.is_symlink())]
    new = chance.choice(directories) / chance.choice(NAMES)
    old = chance.choice(paths or [new])
    text = f"{chance.random():.3f}\n"
    calls = [
        lambda: new.write_text(text),
        lambda: old.write_text(text),
        lambda: (root / "draft").write_text(text) and (root / "draft").replace(old),
        new.mkdir,
        new.mkdir,
        lambda: old.replace(new),
        lambda: old.replace(new),
        lambda: os.link(old, new, follow_symlinks=False),
        lambda: new.symlink_to(f"absent/{text}"),
        old.unlink,
        lambda: shutil.rmtree(old),
        lambda: old.chmod(chance.choice([0o700, 0o755])),
        lambda: os.setxattr(old, "user.note", text.encode()),
        lambda: os.utime(old, (1, chance.randrange(1 << 30)), follow_symlinks=False),
    ]
    with contextlib.suppress(OSError):
        chance.choice(calls)()


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 40))]
)
def test_verbs_give_the_trees_that_were_there(copy, seed):
    chance = random.Random(seed)
    baseline, points = snapshot(copy.path), []
    for _ in range(25):
        for _ in range(chance.choice([2, 8, 25])):
            change(copy.path, chance)
        now = snapshot(copy.path)
        verb = chance.choice(["checkpoint", "checkpoint", "kill", "commit", "abort", "undo"])
        if verb == "checkpoint":
            points.append((copy.checkpoint(), now))
        elif verb == "kill":
            faults.killed_at(chance.randrange(1, 40), copy.status)
        elif verb == "commit":
            copy.commit(allow_sensitive=True)
            baseline, points = now, []
        elif verb == "abort" and points:
            del points[chance.randrange(len(points)) + 1 :]
            point, now = points[-1]
            copy.abort(to=point)
        elif copy.diff().changes:
            copy.abort()
            assert_same(baseline, snapshot(copy.path))
            copy.undo()
        assert_same(now, snapshot(copy.path))
        assert_same(baseline, snapshot(copy.project), links=False)
    assert copy.check() == []
