"""Settings on real mounts: what they change, and when they are read."""

import json
import os
import signal
from contextlib import closing

import pytest

from cowfs import OutsideEditError, UnknownViewError, UsageError, mount
from cowfs.service import stores
from cowfs.service.registry import Registry


def terms_of(project):
    with closing(stores.open_workspace(Registry().slot(str(project), "default"))) as opened:
        return opened.engine.terms


def test_a_view_keeps_its_settings_when_the_files_break(project, files, config):
    files.user.write_text('group_commit_ms = 2\nhistory = {count = 3, age = "2d", size = "1M"}')
    files.project.write_text(
        'durability = "strict"\nquota = "1G"\nreview.mode = "tool"\nenv.allow = []\n'
        'filesystem.volatile = [".turbo"]'
    )
    with mount(project) as view:
        assert view.warnings == []
        for path in (files.user, files.project):
            path.write_text("broken")
        os.kill(view.status().pid, signal.SIGKILL)
        status = view.status()
        assert (status.durability, status.group_commit_ms, status.quota) == ("strict", 2, 1 << 30)
        assert status.review_mode == view.review.begin().kind == "tool"
        for name in ("src/.turbo", "src/app.py"):
            view.write(name, b"inside")
            (project / name).write_text("edited outside")
        with pytest.raises(OutsideEditError) as raised:
            view.abort()
        assert raised.value.paths == ["src/app.py"]
    assert view.status().tainted_paths == ["src/app.py"]
    view.commit()
    view.undo()
    assert "src/app.py" in [change.path for change in view.diff().changes]
    terms = terms_of(project)
    assert (terms.history_count, terms.history_days, terms.history_bytes) == (3, 2, 1 << 20)
    with pytest.raises(UsageError, match=r"cowfs\.toml:1: "):
        mount(project)


@pytest.mark.parametrize(
    ("mode", "in_place"), [("through", False), ("through", True), ("private", True)]
)
def test_an_edit_in_the_view_has_no_effect_until_committed(project, files, config, mode, in_place):
    files.project.write_text('quota = "1G"')
    with mount(project, mode=mode, in_place=in_place) as view:
        view.write("cowfs.toml", b'quota = "2G"')
        view.commit(allow_sensitive=True)
        view.write("cowfs.toml", b'quota = "3G"')
        assert (config("quota")["value"], config("quota", "--new")["value"]) == (1 << 30, 2 << 30)
        os.kill(view.status().pid, signal.SIGKILL)
    with mount(project) as view:
        assert view.status().quota == 2 << 30
        view.commit(allow_sensitive=True)
        assert "quota becomes 3G" in config()["warnings"][0]


def test_another_views_pending_edit_has_no_effect_either(project, files):
    files.project.write_text('review.mode = "tool"')
    with mount(project) as through:
        (through.path / "cowfs.toml").unlink()
        with mount(project, name="other", mode="private") as other:
            assert other.status().review_mode == "tool"
            assert "pending in view default" in other.warnings[0]


def test_a_resumed_view_keeps_what_is_safer_than_the_files_ask(project, files):
    files.project.write_text('mode = "private"\ndurability = "strict"')
    with mount(project, quota="1G") as view:
        files.project.write_text('mode = "through"\ndurability = "fast"\nquota = "5G"')
    with mount(project) as view:
        status = view.status()
        assert (status.mode, status.durability, status.quota) == ("private", "strict", 1 << 30)
        assert view.warnings == []


def test_a_resumed_view_is_no_quiet_downgrade(project, files):
    with mount(project, durability="FAST"):
        files.user.write_text('mode = "private"\ndurability = "strict"')
        with pytest.raises(UsageError, match=f"cannot become private as {files.user}:1"):
            mount(project)
        with closing(mount(project, mode="through")) as view:
            assert "stays fast" in view.warnings[0]


def test_a_record_without_settings_still_resumes(project, state_dir, config):
    with mount(project, durability="strict", group_commit_ms=3, quota="1G") as view:
        (record,) = state_dir.glob("views/*/view.json")
    fields = json.loads(record.read_text())
    for name in ("settings", "given", "settings_files"):
        del fields[name]
    record.write_text(json.dumps(fields))
    assert (view.status().review_mode, config("durability")["value"]) == ("task", "strict")
    with mount(project) as view:
        status = view.status()
        assert (status.durability, status.group_commit_ms, status.quota) == ("strict", 3, 1 << 30)


def test_the_from_setting_forks_every_new_view_but_its_source(project, files):
    files.project.write_text('from = "base"')
    with pytest.raises(UnknownViewError, match=r"cowfs\.toml:1 starts new views from base"):
        mount(project)
    with mount(project, name="base") as base:
        base.write("installed", b"yes")
        with mount(project) as fork, mount(project, name="plain", from_=False) as plain:
            assert fork.read("installed") == b"yes"
            assert not (plain.path / "installed").exists()


def test_each_review_mode_says_when_a_review_is_due(project):
    with mount(project, review_mode="risky") as view:

        def due():
            return [event for event in ("Bash", "grep", None) if view.review.due(event)]

        assert due() == []
        view.write("README.md", b"first")
        assert due() == ["Bash"]
        view.commit()
        view.review.begin("tool")
        view.write("README.md", b"second")
        assert due() == ["Bash", "grep"]
        view.review.skip()
        view.review.begin("tool")
        assert due() == []
        view.review.begin("task")
        assert due() == [None]
