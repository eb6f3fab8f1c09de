"""Git's rules for publishing a private view: `git fsck` passes, and nobody's commit is lost."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cowfs.engine.rulings import Rulings, Touched
from cowfs.engine.trees import Tree, find, read_file, within
from cowfs.review.checkouts import Checkout, is_state
from cowfs.review.gitdirectory import GitDirectory, git_directories, is_repository, same_entries
from cowfs.review.gitobjects import has_object
from cowfs.review.gitrefs import extend_log, is_object_id
from cowfs.review.refmerge import RefMerge, notice
from cowfs.review.refmoves import ref_moves

_WORKTREE = re.compile(rb"worktrees/[^/]+")
_SCRATCH = re.compile(
    rb"(?:worktrees/[^/]+/)?(?:[A-Z_]+_EDITMSG|EDIT_DESCRIPTION|FETCH_HEAD)"
    rb"|gc\.[^/]+|info/refs|packed-refs\.new"
)
# Each describes one side's set of packs. The project's stay true, since none of its packs goes.
_DERIVED = re.compile(
    rb"objects/(?:info/(?:packs|commit-graph.*)|pack/(?:multi-pack-index.*|.*\.bitmap)"
    rb"|(?:.*/)?\.?tmp[_-].*)"
)
_IMMUTABLE = re.compile(rb"objects/(?!info/).*|(?:worktrees/[^/]+/)?sharedindex\.[0-9a-f]+")
_LOCKED = re.compile(
    rb"(?:worktrees/[^/]+/)?(?:HEAD|ORIG_HEAD|index|refs/.+|reftable/tables\.list)"
    rb"|packed-refs|config|shallow"
)
_CONTAINERS = (b"", b"refs", b"logs", b"logs/refs", b"worktrees")
# No git command but `init` and `clone` writes all of these.
_FOUNDATIONS = (b"HEAD", b"config", b"description")


def unite(
    ours: Tree, theirs: Tree, touched: Sequence[Touched], since: int, view_name: str
) -> Rulings:
    """How to publish the touched paths of git directories. Lock files in `theirs` are ignored."""
    rulings = Rulings()
    directories = git_directories(ours, theirs, touched, since)
    kept: list[bytes] = []
    for directory in directories:
        if is_repository(ours, directory.path):
            if directory.is_quiet:
                _publish_whole(directory, rulings)
            elif not _is_replaced(directory):
                _unite(directory, view_name, rulings)
            else:
                kept.append(directory.path)
                _unite_replaced(directory, view_name, rulings)
            _lock(directory, rulings)
        elif any(within(directory.path, path) for path in kept):
            _keep(directory, rulings)
        elif all(each.is_quiet for each in directories if within(each.path, directory.path)):
            rulings.ours.update(change.path for change in directory.touched.values())
        else:
            # As a conflict, `--theirs` would keep only the contested files: half a repository.
            kept.append(directory.path)
            _keep(directory, rulings)
            rulings.notices.append(
                notice(directory, "the view deleted this repository, but it is in use and stays")
            )
    for change in touched:
        if _is_orphaned_index(ours, theirs, change):
            rulings.theirs.add(change.path)
    return rulings


def _is_orphaned_index(ours: Tree, theirs: Tree, change: Touched) -> bool:
    """Whether the view only refreshed the index of a repository that the project has deleted."""
    return (
        change.contested
        and change.path.endswith(b"/index")
        and change.base is not None
        and find(theirs, change.path.removesuffix(b"index") + b"HEAD") is None
        and same_entries(change.base, read_file(ours, change.path))
    )


def _keep(directory: GitDirectory, rulings: Rulings) -> None:
    rulings.theirs.update(change.path for change in directory.touched.values())


def _rule(rulings: Rulings, change: Touched, *, publish: bool) -> None:
    (rulings.ours if publish else rulings.theirs).add(change.path)


def _publish_whole(directory: GitDirectory, rulings: Rulings) -> None:
    for name, change in directory.touched.items():
        if name.endswith(b".lock"):
            _rule(rulings, change, publish=_clears_lock(change))
        elif change.contested:
            # A directory, or an index that was only refreshed outside.
            publish = change.is_directory or directory.we_staged(name)
            _rule(rulings, change, publish=publish)


def _clears_lock(change: Touched) -> bool:
    """A lock that the view left behind would block the project's git, so only removals count."""
    return change.deleted and not change.contested


def _unite(directory: GitDirectory, view_name: str, rulings: Rulings) -> None:
    if _uses_reftable(directory):
        for name, change in directory.touched.items():
            if _rule_storage(directory, name, change, rulings):
                continue
            if name.rpartition(b"/")[2] == b"index" and change.contested:
                if not directory.we_staged(name):
                    rulings.theirs.add(change.path)
                elif not directory.they_staged(name):
                    rulings.ours.add(change.path)
        return
    moves = ref_moves(directory)
    checkouts = [Checkout(directory, worktree) for worktree in directory.worktrees]
    if _lacks_history(checkouts[0]) and checkouts[0].our_commit(moves):
        return  # No ref to that commit would be whole, so the contested files are left to conflict.
    held = [checkout for checkout in checkouts if checkout.is_held(moves)]
    held_worktrees = {checkout.worktree for checkout in held}
    for name, change in directory.touched.items():
        linked = _WORKTREE.match(name)
        worktree = linked[0] + b"/" if linked else b""
        of_checkout = linked is not None or is_state(name)
        if of_checkout and worktree in held_worktrees:
            rulings.theirs.add(change.path)
        elif _rule_storage(directory, name, change, rulings):
            continue
        elif of_checkout:
            _rule_checkout(directory, name, change, rulings)
        elif name == b"packed-refs" or name.startswith((b"refs/", b"logs/refs/")):
            rulings.theirs.add(change.path)
        elif change.is_directory and name in _CONTAINERS:
            rulings.ours.add(change.path)
    RefMerge(directory, view_name, rulings).run(moves, held)


def _rule_storage(directory: GitDirectory, name: bytes, change: Touched, rulings: Rulings) -> bool:
    """Rule on objects, locks and scratch files. False for anything else."""
    if name.endswith(b".lock"):
        publish = _clears_lock(change)
    elif _SCRATCH.fullmatch(name):
        publish = not change.contested
    elif _DERIVED.fullmatch(name):
        publish = False
    elif change.is_directory and within(name, b"objects"):
        publish = not change.deleted
    elif _IMMUTABLE.fullmatch(name):
        publish = not (change.deleted or directory.they_have(name) or _is_stray(directory, name))
    else:
        return False
    _rule(rulings, change, publish=publish)
    return True


def _is_stray(directory: GitDirectory, name: bytes) -> bool:
    """Whether this is a pack whose mtime the view's git renewed, and which the project dropped."""
    index = directory.prefix + name.removesuffix(b".pack") + b".idx"
    return name.endswith(b".pack") and find(directory.ours, index) is None


def _rule_checkout(directory: GitDirectory, name: bytes, change: Touched, rulings: Rulings) -> None:
    """For a checkout that the project has left where it was."""
    if not change.contested or change.is_directory:
        rulings.ours.add(change.path)
    elif name.rpartition(b"/")[2] == b"index":
        _rule(rulings, change, publish=directory.we_staged(name))
    elif name.endswith(b"logs/HEAD") and (ours := directory.our_file(name)) is not None:
        rulings.theirs.add(change.path)
        rulings.written[change.path] = extend_log(change.base, ours, directory.their_file(name))
    else:
        _rule(rulings, change, publish=change.deleted or not name.endswith(b"ORIG_HEAD"))


def _uses_reftable(directory: GitDirectory) -> bool:
    path = directory.prefix + b"reftable"
    return any(find(tree, path) is not None for tree in (directory.ours, directory.theirs))


def _lacks_history(checkout: Checkout) -> bool:
    """Whether the project has pruned the commit that the view built on."""
    directory, commit = checkout.directory, checkout.start_commit
    return (
        commit is not None
        and not directory.they_have(b"objects/info/alternates")
        and not has_object(directory.ours, directory.prefix, commit)
    )


def _is_replaced(directory: GitDirectory) -> bool:
    """Whether the view has another repository here than the one that the project has."""
    if all(name in directory.touched for name in _FOUNDATIONS):
        return True
    commit = Checkout(directory, b"").start_commit
    return (
        commit is not None
        and not has_object(directory.ours, directory.prefix, commit)
        and has_object(directory.theirs, directory.prefix, commit)
    )


def _unite_replaced(directory: GitDirectory, view_name: str, rulings: Rulings) -> None:
    """The project's repository stays, and gains the objects of the view's and refs to them."""
    moves = {
        name: replace(move, diverged=True)
        for name, move in ref_moves(directory).items()
        if move.value is not None
    }
    values = [*directory.their_refs.values(), *(move.value or b"" for move in moves.values())]
    if (
        _uses_reftable(directory)
        or len({len(value) for value in values if is_object_id(value)}) > 1
        or any(
            directory.our_file(name) not in (None, directory.their_file(name))
            for name in (b"shallow", b"objects/info/alternates")
        )
    ):
        # Its objects would be of no use here, so the choice of one whole repository is the user's.
        if not any(each.contested and not each.is_directory for each in directory.touched.values()):
            _keep(directory, rulings)
            rulings.notices.append(notice(directory, "the view's new repository is not published"))
        return
    for name, change in directory.touched.items():
        if not name:
            rulings.ours.add(change.path)
        elif not (within(name, b"objects") and _rule_storage(directory, name, change, rulings)):
            rulings.theirs.add(change.path)
    rulings.notices.append(
        notice(directory, "the view replaced this repository, but it is in use and stays")
    )
    RefMerge(directory, view_name, rulings).run(moves, [Checkout(directory, b"")])


def _lock(directory: GitDirectory, rulings: Rulings) -> None:
    """Add the locks that git takes for what is published, and drop those that cannot be held."""
    for name, change in directory.touched.items():
        if _LOCKED.fullmatch(name) and not (
            change.is_directory or name.endswith(b".lock") or change.path in rulings.theirs
        ):
            rulings.locks.add(change.path + b".lock")
    for lock in [lock for lock in rulings.locks if within(lock, directory.path)]:
        name = lock.removeprefix(directory.prefix)
        parent = name.rpartition(b"/")[0]
        above = directory.touched.get(parent)
        # A lock would keep its directory from going.
        going = (
            above is not None
            and (above.deleted or not above.is_directory)
            and above.path not in rulings.theirs
        )
        if going or lock in rulings.ours or not directory.they_have_directory(parent):
            rulings.locks.remove(lock)
