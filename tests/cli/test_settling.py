"""Random changes and random decisions: none is exceeded, and what is held back is said to be."""

import os
import random
import re
import shutil
from contextlib import suppress

import pytest

import cowfs
from cowfs.cli.reviewing.items import gather
from cowfs.cli.reviewing.settling import Settlement

SEEDS = int(os.environ.get("COWFS_TEST_SEEDS", "6"))
NAMES = ["a", "b", "c", "a/a", "a/b", "b/a", "b/b", "a/a/a", "c/a"]


def meddle(root, rng, steps):
    for _ in range(steps):
        path, other = (root / name for name in rng.sample(NAMES, 2))
        with suppress(OSError):
            match rng.choice(["write", "write", "write", "mkdir", "mkdir", "remove", "rename"]):
                case "write":
                    path.write_text(f"{rng.random()}\n")
                case "mkdir":
                    path.mkdir(parents=True)
                case "remove":
                    (shutil.rmtree if path.is_dir() else os.unlink)(path)
                case "rename":
                    path.rename(other)


def files(root):
    return {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


def settle(view, decide):
    items = gather(view.excerpts.inventory("review"), view.excerpts.inventory("earlier"))
    for item in items:
        item.decisions = [decide(item)]
    settlement = Settlement(view, items)
    settlement.run()
    return items, settlement.outcome.held


@pytest.mark.timeout(60 + 2 * SEEDS)
def test_each_file_ends_as_it_was_decided(workspace, mode):
    acted = 0
    with cowfs.mount(workspace.project, mode=mode) as view:
        for seed in range(SEEDS):
            rng = random.Random(seed)
            meddle(view.path, rng, 20)
            view.commit()
            old = files(view.path)
            meddle(view.path, rng, 12)
            new = files(view.path)
            items, held = settle(view, lambda _, rng=rng: rng.choice(["keep", "drop", "skip"]))
            shown, committed = dict(new), dict(old)
            for item in items:
                if item in held or item.is_all("skip"):
                    continue
                acted += 1
                target, source = (committed, new) if item.is_all("keep") else (shown, old)
                tops = tuple(f"{path}/" for path in item.paths)
                for path in [p for p in {*old, *new} if f"{p}/".startswith(tops)]:
                    target.pop(path, None)
                    target |= {path: source[path]} if path in source else {}
            story = seed, [(item.name, item.decisions, held.get(item)) for item in items]
            assert all(re.search("take along|as a whole", why) for why in held.values()), story
            assert files(view.path) == shown, story
            view.abort()
            assert files(workspace.project) == committed, story
    assert acted


@pytest.mark.long
def test_a_kept_file_is_not_lost_to_the_directory_that_it_replaced(workspace, project, mode):
    with cowfs.mount(project, mode=mode) as view:
        workspace.sh(view.path, "rm -r src; echo file > src")
        _, held = settle(view, lambda item: "keep" if item.name == "src" else "drop")
        assert view.read("src") == b"file\n"
    assert len(held) == 3


@pytest.mark.long
def test_a_directory_that_was_made_again_is_settled_with_its_files(workspace, project, mode):
    with cowfs.mount(project, mode=mode) as view:
        workspace.sh(view.path, "rm -r src; mkdir src; echo 1 > src/app.py; echo 2 > other")
        _, held = settle(view, lambda item: "skip" if item.name == "other" else "drop")
        assert (held, [change.path for change in view.diff().changes]) == ({}, ["other"])
