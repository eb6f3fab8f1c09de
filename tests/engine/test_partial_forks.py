"""A partial verb or an undo in a fork, or in its source, costs the other one nothing."""

import random

import pytest

from tests.engine.acts import PID, plain_tree
from tests.engine.test_partial_histories import SEEDS, settle, without_links, work


def shown(bench):
    return without_links(bench.do("tree"))


@pytest.mark.parametrize("seed", SEEDS[::6])
@pytest.mark.parametrize("actor", ["source", "fork"])
@pytest.mark.parametrize("deed", ["commit-some", "undo-some", "undo-all", "abort-some"])
def test_the_other_view_keeps_its_tree_and_can_publish_it(private, seed, actor, deed):
    source, chance = private(), random.Random(seed)
    work(source, chance, 8)
    fork = private("two", source)
    acting, other = (source, fork) if actor == "source" else (fork, source)
    expected, project = shown(source), without_links(plain_tree(source.project))
    done = settle(acting, chance, deed.split("-")[0].replace("undo", "commit"), whole="all" in deed)
    if acting.changes() or not deed.startswith("undo"):  # Else a fork takes it all for its base.
        other.view.summary()
        assert shown(other) == expected
    if done and deed.startswith("undo"):
        acting.view.undo(pid=PID)
        assert without_links(plain_tree(source.project)) == project
        assert shown(acting) == expected
    if chance.random() < 0.5:
        acting.view.gc(everything=True)
    other.view.summary()
    assert shown(other) == expected
    assert other.view.check() == []
    # The source goes first, so that the fork may take what it inherited for published.
    source.commit(allow_sensitive=True)
    # After a partial abort it may not. Its large and linked files can then conflict with their
    # twins, and the view that aborted nothing wins.
    winner = "ours" if other is fork else "theirs"
    fork.commit(allow_sensitive=True, side=winner if deed == "abort-some" else None)
    assert without_links(plain_tree(source.project)) == expected


@pytest.mark.parametrize("change", [("append", "b", b"more\n"), ("rename", "b", "moved")])
def test_what_a_fork_dropped_of_its_inheritance_is_no_deletion(private, change):
    source = private()
    source.do(*change)
    source.do("create", "other")
    fork = private("two", source)
    fork.abort(paths=["b"], everything=True)
    source.commit()
    published = plain_tree(source.project)
    fork.commit()
    assert plain_tree(source.project) == published


@pytest.mark.parametrize("verb", ["abort", "abort_text"])
def test_what_the_source_dropped_is_still_the_forks_to_publish(private, verb):
    source = private()
    source.do("append", "a/b/c", b"more\n")
    source.do("create", "other")
    fork = private("two", source)
    if verb == "abort":
        source.abort(paths=["a/b/c"])
    else:
        source.view.settle_text("a/b/c", b"deep\n", b"deep\nmore\n", commits=False, pid=PID)
    source.commit()
    fork.commit()
    assert (source.project / "a/b/c").read_text() == "deep\nmore\n"
