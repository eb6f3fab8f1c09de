"""What a snapshot notices, and what a restore brings back."""

import os
import random
import shutil
import subprocess
from contextlib import suppress

import pytest
from msgspec.structs import replace

from cowfs.engine.git import contents, snapshots
from cowfs.engine.scanning import folder
from tests.git.conftest import Opened
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import opened as descriptor
from tests.support.syscalls import patch
from tests.support.upheaval import upheave

SEEDS = range(int(os.environ.get("COWFS_TEST_GIT_SEEDS", "2")))
ODD = [b"new\nline", b"\xff\xfe", b"%manifest", b"a%at-0", b'"q"', b"back\\slash", b"git~1", b"-r"]
ODD += [b".GIT", b".gitmodules", b".gitattributes", b".g\xe2\x80\x8cit", b"x" * 255, b"d-", b"d0"]


def test_names_that_git_cannot_hold_come_back_and_leave_a_sound_repository(project, open_view):
    (project / "d").mkdir()
    for name in map(os.fsdecode, ODD):
        (project / name).write_bytes(b"* text eol=crlf\r\n[submodule\n")
        (project / "d" / name).symlink_to(name)
        (project / "empty" / name).mkdir()
    baseline, view = snapshot(project), open_view()
    subprocess.run(["find", project, "-mindepth", "1", "-delete"], check=True)
    view.abort()
    assert_same(baseline, snapshot(project))
    view.gc()
    git = ["git", "--git-dir", view.shadow]
    fsck = subprocess.run([*git, "fsck", "--strict", "--no-dangling"], capture_output=True)
    assert (fsck.returncode, b"warning" in fsck.stderr) == (0, False), fsck
    shown = subprocess.check_output([*git, "log", "--all", "-p", "--", "files/dir/sub/d"])
    assert b"+dir/sub/d" in shown


def test_a_path_longer_than_the_system_allows_comes_back(project, open_view):
    script = "for i in $(seq 40); do mkdir $0; cd -P $0; done; echo deep >file"
    subprocess.run(["bash", "-ec", script, "n" * 200], cwd=project, check=True)
    baseline, view = snapshot(project), open_view()
    subprocess.run(["rm", "-r", "n" * 200], cwd=project, check=True)
    view.abort()
    assert_same(baseline, snapshot(project))


def test_an_edit_within_the_tick_of_a_checkpoint_is_noticed(project, open_view, monkeypatch):
    """On a filesystem that rounds its times to two seconds, as FAT does."""
    exact, tick, view = folder.stamp_of, 2 * 10**9, open_view()

    def coarse(status):
        return replace(exact(status), ctime=status.st_ctime_ns // tick * tick)

    monkeypatch.setattr(folder, "stamp_of", coarse)
    for text in ("1", "2"):
        (project / "a").write_text(text)
        os.utime(project / "a", ns=(5, 5))
        if text == "1":
            view.checkpoint("first")
    assert view.changes(start="first") == {"a": "modified"}


def test_unchanged_files_are_not_read_again(opened, project, monkeypatch):
    (project / "a").write_text("edited")
    sizes, cut = [], contents.cut
    monkeypatch.setattr(contents, "cut", lambda fd, n, keep: sizes.append(n) or cut(fd, n, keep))
    opened.checkpoint()
    opened.checkpoint()
    assert sizes == [6]
    opened.abort()
    del sizes[:]
    assert (opened.changes(), sizes) == ({}, [])


def test_a_small_edit_to_a_large_file_saves_one_piece(project, open_view, monkeypatch):
    for module in (snapshots, contents):
        monkeypatch.setattr(module, "PIECE", 1 << 16)
    (project / "large").write_bytes(os.urandom(1 << 20))
    with open(project / "hollow", "wb") as file:
        file.truncate(1 << 36)
    view, old = open_view(), (project / "large").read_bytes()
    before = view.summary().store_bytes
    patch(project / "large", 200_000, b"edit")
    view.checkpoint()
    assert view.summary().store_bytes - before < 1 << 18
    (project / "hollow").unlink()
    view.abort()
    assert (project / "large").read_bytes() == old
    assert ((project / "hollow").stat().st_size, (project / "hollow").stat().st_blocks) == (
        1 << 36,
        0,
    )


def test_a_link_to_somebody_elses_file_is_never_written_through(opened, project, baseline):
    (shared := project.parent / "shared").write_text("the package store's")
    (project / "a").unlink()
    os.link(shared, project / "a")
    with descriptor(shared):
        opened.abort()
    assert shared.read_text() == "the package store's"
    assert_same(baseline, snapshot(project))


def test_a_writer_keeps_its_file_also_after_that_was_once_made_anew(opened, project):
    (project / "a").unlink()
    opened.abort()
    with descriptor(project / "a") as file:
        os.write(file, b"first")
        opened.abort()
        os.pwrite(file, b" and later", 1)
    assert (project / "a").read_text() == "a and later"


def test_the_names_of_one_file_are_settled_together(opened, project):
    (project / "twin").write_text("both")
    (project / "a").write_text("other")
    assert opened.abort(paths=["twin"]).completed == ["dir/twin"]
    assert (project / "twin").samefile(project / "dir/twin")
    assert opened.changes() == {"a": "modified"}


def test_a_partial_commit_holds_at_every_checkpoint_until_it_is_undone(opened, project):
    (project / "b").write_text("early")
    opened.checkpoint("early")
    (project / "new/inner").mkdir(parents=True)
    for name in ("a", "b", "new/inner/kept", "new/dropped"):
        (project / name).write_text("late")
    pending = opened.changes()
    opened.commit(paths=["a", "new/inner/kept"])
    opened.gc()
    opened.abort(to="early")
    assert opened.changes() == {"b": "modified"}
    assert [(project / name).read_text() for name in ("a", "new/inner/kept")] == ["late"] * 2
    assert [opened.undo().op, opened.undo().op] == ["abort", "commit"]
    assert opened.changes() == pending


def test_undo_is_exact_and_when_forced_keeps_the_newer_work(opened, project):
    upheave(project)
    changed = snapshot(project)
    opened.abort()
    opened.gc()
    opened.undo()
    assert_same(changed, snapshot(project))
    opened.abort()
    (project / "a").write_text("newer")
    newer = snapshot(project)
    checkpoint = opened.undo(force=True).checkpoint
    assert_same(changed, snapshot(project))
    opened.abort(to=str(checkpoint))
    assert_same(newer, snapshot(project))


def stir(project, chance):
    """One change among few names, so that they collide. It may well fail."""
    one, other = (project.joinpath(*chance.choices("pqr", k=chance.randint(1, 3))) for _ in "12")
    with suppress(OSError):
        chance.choice(
            [
                lambda: one.mkdir(parents=True),
                lambda: one.write_text(str(chance.random())),
                lambda: one.write_text("the same"),
                lambda: one.rename(other),
                lambda: one.rename(other),
                lambda: os.link(one, other, follow_symlinks=False),
                lambda: one.symlink_to("nowhere/" + other.name),
                lambda: one.chmod(chance.choice([0o700, 0o755])),
                lambda: os.setxattr(one, "user.n", chance.randbytes(1)),
                one.unlink,
                lambda: shutil.rmtree(one),
            ]
        )()


@pytest.mark.parametrize("seed", SEEDS)
def test_any_series_of_changes_is_rewound_whole_or_in_part_and_undone(tmp_path, seed):
    (project := tmp_path / "project").mkdir()
    chance, states = random.Random(seed), {}
    for _ in range(80):
        stir(project, chance)
    view, states["baseline"] = Opened(project, tmp_path / "store"), snapshot(project)
    for number in range(4):
        for _ in range(40):
            stir(project, chance)
        view.checkpoint(name := f"c{number}")
        states[name] = snapshot(project)
        for _ in range(40):
            stir(project, chance)
        now, pending = snapshot(project), view.changes()
        for verb in (view.abort, view.commit) if pending else ():
            path = chance.choice(sorted(pending))
            verb(paths=[path])
            assert path not in view.changes()
            view.undo()
            assert_same(now, snapshot(project))
            assert view.changes() == pending
        target = chance.choice(sorted(states))
        view.abort(to=target)
        assert_same(states[target], snapshot(project))
        view.gc()
        assert view.undo().op or not view.changes(start=target)
        view.abort(to=target)
        assert_same(states[target], snapshot(project))
        states = {name: states[name] for name in states if name <= target}
    assert view.check() == []
