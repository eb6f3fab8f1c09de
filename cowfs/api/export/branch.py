"""Exporting a branch. The project's repository gains one pack and one ref, and nothing else.

The pack holds all that the baseline's refs do not reach, so it needs nothing that an abort takes.
"""

import os
import re
import time
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO

from msgspec import convert

from cowfs.api.excerpts import Excerpts
from cowfs.api.export import taints
from cowfs.api.export.repository import Repository, locate
from cowfs.api.export.scratch import Scratch
from cowfs.api.export.topcommit import TopCommit, chunks
from cowfs.errors import UnavailableError, UsageError
from cowfs.results import Change, ExportedBranch
from cowfs.review.inventory import History
from cowfs.service import attendance, messages
from cowfs.service.inside import refuse_if_covered
from cowfs.service.locations import holds
from cowfs.service.mountpoints import mount_holding
from cowfs.service.session import Session

# The rules of git-check-ref-format(1) and git-branch(1), and the length of a name with `.lock`.
_BAD_NAME = re.compile(
    rb"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(?:\A|/)\.|\.lock(?:/|\Z)|[./]\Z|\A[-/]"
    rb"|\A(?:@|HEAD)?\Z|[^/]{251}"
)
_OBJECT = re.compile(r"\.git/objects/(?:[0-9a-f]{2}/[0-9a-f]+|pack/[\w-]+\.(?:pack|idx))")


def export(session: Session, name: str, message: str | None) -> ExportedBranch:
    record = session.record
    text = _checked(name, message or f"Export the pending changes of view {record.name}")
    history = convert(session.call(messages.GitHistory("pending", name)), History | None)
    if mount_holding(record.project):
        refuse_if_covered(record.project)
        raise UnavailableError(
            "a view that is mounted in place hides the repository that the branch has to go to",
            hint="`cowfs unmount` keeps the pending changes; export then, or use --patch",
        )
    repository = locate(record.project)
    repository.require_free(name)
    excerpts = Excerpts(session)
    changes = [entry.change for entry in excerpts.inventory("pending", open_renamed=True)]
    if history is None:
        history = _outer_history(repository, record.project, changes)
    with (
        TemporaryDirectory(prefix="export-", dir=session.slot.directory) as directory,
        TemporaryFile(dir=directory) as spool,
    ):
        scratch = Scratch(Path(directory), repository)
        known = scratch.existing(filter(None, [history.first_head, *history.tips]))
        if record.visibility == "on-commit":
            _copy_objects(excerpts, changes, spool, scratch)
        head = scratch.files(history.head)
        first = head if history.first_head == history.head else scratch.files(history.first_head)
        top = TopCommit(
            scratch, spool, head, first, prefix=repository.prefix, hash_name=repository.hash_name
        )
        top.gather(excerpts, changes)
        mixed = sorted({*top.mixed, *taints.among(top.changes, taints.paths(session))})
        notices = [f"the view's {ref} is not exported" for ref in history.other_refs]
        tip = _commit(scratch, history.head, top, text, notices) if top else history.head
        commits = 0
        if tip is not None:
            since = [f"^{history.first_head}"] if history.first_head else []
            commits = int(scratch.git("rev-list", "--count", tip, *since))
            pack = scratch.pack(tip, known)
            with attendance.whole("export"):
                if pack is not None:
                    repository.add_pack(pack)
                repository.add_branch(name, tip)
    session.call(messages.Checkpoints())  # Makes the mount show the branch.
    return ExportedBranch(
        name, tip, commits, len(top), top.left_out, sorted(top.beyond), mixed, notices
    )


def _checked(name: str, message: str) -> bytes:
    try:
        encoded, text = os.fsencode(name), os.fsencode(message)
    except UnicodeError:
        raise UsageError("the branch's name or the message is not valid text") from None
    if _BAD_NAME.search(encoded):
        raise UsageError(f"{name!r} cannot name a branch", hint="see `git help check-ref-format`")
    if b"\0" in text:
        raise UsageError("a commit's message cannot hold a NUL")
    return text.rstrip(b"\n") + b"\n"


def _outer_history(repository: Repository, project: str, changes: list[Change]) -> History:
    """The view does not cover this git directory, so any commits made in it are there already."""
    if holds(project, str(repository.common)) or any(
        ".git" in (c.path, c.old_path) for c in changes
    ):
        raise UsageError(
            "the project's .git is a pointer that the view could take back or redirect",
            hint="`cowfs export --patch FILE` needs no repository",
        )
    head = repository.head()
    return History(head, head, [], [])


def _copy_objects(
    excerpts: Excerpts, changes: list[Change], spool: BinaryIO, scratch: Scratch
) -> None:
    """Those that only the view has."""
    paths = [
        change.path
        for change in changes
        if change.change not in ("deleted", "metadata") and _OBJECT.fullmatch(change.path)
    ]
    for path, piece in excerpts.contents("pending", paths, spool, old=False, limit=None).items():
        if piece.offset is not None:
            copy = scratch.directory / path.removeprefix(".git/")
            copy.parent.mkdir(exist_ok=True)
            with copy.open("wb") as file:
                file.writelines(chunks(spool, piece))
    spool.truncate(0)


def _commit(
    scratch: Scratch, parent: str | None, top: TopCommit, message: bytes, notices: list[str]
) -> str:
    author, committer = scratch.identity("AUTHOR"), scratch.identity("COMMITTER")
    if not (author and committer):
        notices.append("git has no identity for you, so the commit is by cowfs <cowfs@localhost>")
    nobody = b"cowfs <cowfs@localhost> %d +0000" % time.time()
    opening = [
        b"commit refs/heads/export\n",
        b"author %s\ncommitter %s\n" % (author or nobody, committer or nobody),
        b"data %d\n%s\n" % (len(message), message),
        f"from {parent}\n".encode() if parent else b"",
    ]
    feed = chain(opening, top.commands(), [b"\ndone\n"])
    scratch.git("fast-import", "--quiet", "--done", feed=feed)
    return (scratch.directory / "refs/heads/export").read_text().strip()
