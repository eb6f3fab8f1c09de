"""Private views and forks through the Python API."""

import mmap

import pytest

import cowfs


@pytest.fixture
def private(project):
    with cowfs.mount(project, mode="private") as view:
        yield view


@pytest.fixture(params=["mounted", "unmounted"])
def conflicting(request, private, project):
    private.write("README.md", b"view\n")
    (project / "README.md").write_text("project\n")
    if request.param == "unmounted":
        private.unmount()
    return private


def paths(view):
    return sorted(change.path for change in view.diff().changes)


def test_conflict_carries_its_reasons(conflicting):
    with pytest.raises(cowfs.ConflictError) as raised:
        conflicting.commit()
    assert raised.value.paths == list(raised.value.reasons) == ["README.md"]
    assert [conflict.path for conflict in conflicting.update().conflicts] == ["README.md"]


@pytest.mark.parametrize(("side", "text"), [("ours", "view\n"), ("theirs", "project\n")])
def test_conflict_is_settled_for_the_chosen_side(conflicting, project, side, text):
    with pytest.raises(cowfs.UsageError):
        conflicting.commit(ours=True, theirs=True)
    assert conflicting.commit(**{side: True}, dry_run=True).dry_run
    assert paths(conflicting) == ["README.md"]
    assert [conflict.path for conflict in conflicting.commit(**{side: True}).settled] == [
        "README.md"
    ]
    assert (project / "README.md").read_text() == text


def test_forks_get_fresh_names_and_unmount_on_leaving(project):
    with cowfs.mount(project, mode="private", name="n" * 64) as source:
        source.write("work", b"work")
        with source.fork() as first, source.fork() as second, first.fork() as third:
            assert len({view.name for view in (source, first, second, third)}) == 4
            assert (third.path / "work").read_text() == "work"
        assert [view.name for view in cowfs.views() if view.mounted] == [source.name]


def test_fork_takes_a_name_a_checkpoint_and_a_mountpoint(workspace, project):
    state = workspace.root / "elsewhere"
    with cowfs.mount(project, mode="private", state_dir=state) as source:
        source.write("early", b"")
        point = source.checkpoint()
        source.write("late", b"")
        with source.fork("named", checkpoint=point, mountpoint=workspace.root / "here") as fork:
            assert (fork.name, fork.path) == ("named", workspace.root / "here")
            assert paths(fork) == ["early"]
    assert len(cowfs.views(state_dir=state)) == 2


def test_plain_abort_in_a_fork_keeps_what_it_inherited(private, project):
    private.write("inherited", b"")
    with cowfs.mount(project, name="fork", from_="default") as fork:
        fork.write("own", b"")
        assert fork.abort().to.name == "fork"
        assert paths(fork) == ["inherited"]
        fork.abort(everything=True)
        assert paths(fork) == []


def test_fork_has_the_pages_that_were_dirty_in_its_source(private):
    with open(private.path / "README.md", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:4] = b"READ"
        with private.fork() as fork:
            assert fork.read("README.md") == b"READme\n"


def test_through_view_has_nothing_to_update_and_cannot_be_forked(project):
    with cowfs.mount(project) as view:
        assert view.update() == cowfs.Updated([], [])
        with pytest.raises(cowfs.UsageError, match="only a private view"):
            view.fork()
