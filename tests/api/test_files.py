"""The file tools, in each kind of view."""

import errno
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

import cowfs
from cowfs.engine.caches import Unmounted
from cowfs.review import paths
from cowfs.review.tools import looking, scanning
from tests.support.waiting import comes_true

MOUNTED = ["through", "private"]
IN_A_DIRECTORY = [*MOUNTED, "copy", "git"]
KINDS = [*IN_A_DIRECTORY, "unmounted-through", "unmounted-private"]


def opened(project, kind):
    view = cowfs.mount(project, mode=kind.removeprefix("unmounted-"))
    if kind.startswith("unmounted"):
        view.unmount()
    return view


@pytest.fixture(params=KINDS)
def handle(request, project):
    with opened(project, request.param) as view:
        yield view
        assert view.check() == []


@pytest.fixture(params=MOUNTED)
def mounted(request, project):
    with opened(project, request.param) as view:
        yield view


@pytest.fixture(params=KINDS[2:])
def here(request, project):
    """Its verbs run in this process, where a test can hinder them."""
    with opened(project, request.param) as view:
        yield view


@contextmanager
def failing(name):
    with pytest.raises(cowfs.PathError) as caught:
        yield
    assert caught.value.errno == name


def found(view, *arguments, **keywords):
    return [entry.path for entry in view.find(*arguments, **keywords).entries]


def test_files_are_read_described_and_listed(project, handle):
    (project / "link").symlink_to("src/app.py")
    handle.update()  # Only so does a copy get it.
    handle.write("link", b"0123456789")
    assert handle.read("src/app.py", offset=2, length=3) == b"234"
    assert handle.read("link", offset=1 << 62) == handle.read("link", length=0) == b""
    info, part = handle.stat("link"), handle.load("link", offset=8)
    assert (info.path, info.type, info.size) == ("src/app.py", "file", 10)
    assert part == cowfs.Content(b"89", 10, info.version)
    assert handle.stat("link", follow=False).target == "src/app.py"
    assert handle.stat(project).path == "."
    listed = [(entry.path, entry.type) for entry in handle.ls()]
    assert listed == [("README.md", "file"), ("link", "symlink"), ("src", "directory")]
    with failing("ENOENT"):
        handle.stat("missing")
    with failing("ENOTDIR"):
        handle.ls("README.md")
    with failing("EISDIR"):
        handle.write("src", b"")


def test_a_version_or_a_text_that_does_not_match_changes_nothing(handle):
    first = handle.write("a", b"aaa b b", exclusive=True)
    with failing("EEXIST"):
        handle.write("a", b"", exclusive=True)
    with pytest.raises(cowfs.NoMatchError):
        handle.edit("a", b"c", b"")
    for twice in (b"b", b"aa"):
        with pytest.raises(cowfs.AmbiguousMatchError):
            handle.edit("a", twice, b"")
    second = handle.edit("a", b"b", b"c", version=first.version, everywhere=True)
    assert (first.created, second.replacements) == (True, 2)
    with pytest.raises(cowfs.StaleError):
        handle.edit("a", b"aaa", b"", version=first.version)
    for path in ("a", "no/such"):
        with pytest.raises(cowfs.StaleError):
            handle.write(path, b"", version=first.version)
    assert handle.load("a") == cowfs.Content(b"aaa c c", 7, second.version)
    assert not handle.write("a", b"short", version=second.version).created
    assert handle.read("a") == b"short"
    assert [change.path for change in handle.diff().changes] == ["a"]


@pytest.mark.thorough
def test_a_large_files_version_follows_its_stamp(here, monkeypatch):
    monkeypatch.setattr(looking, "LARGEST_HASHED", 4)
    first = here.write("README.md", b"large")
    assert here.stat("README.md").version == first.version
    here.edit("README.md", b"large", b"larger", version=first.version)
    with pytest.raises(cowfs.StaleError):
        here.write("README.md", b"", version=first.version)


@pytest.mark.thorough
def test_writing_keeps_mode_xattrs_and_hard_links_and_abort_restores(project):
    script = project / "src/app.py"
    script.chmod(0o751)
    os.setxattr(script, "user.note", b"kept")
    os.link(project / "README.md", project / "twin")
    for kind in IN_A_DIRECTORY:
        with opened(project, kind) as view:
            view.write("src/app.py", b"new")
            view.write("README.md", b"both")
            assert (view.path / "src/app.py").stat().st_mode & 0o777 == 0o751
            assert os.getxattr(view.path / "src/app.py", "user.note") == b"kept"
            assert (view.path / "twin").read_bytes() == b"both"
            assert {change.change for change in view.diff().changes} == {"modified"}
            view.drop(force=True)
        assert (script.read_text(), os.getxattr(script, "user.note")) == ("app\n", b"kept")


def test_names_are_made_moved_and_removed(handle):
    handle.mkdir("a/b")
    handle.mkdir("a/b")
    handle.rename("src", "a/c/src")
    with failing("EEXIST"):
        handle.rename("README.md", "a/c/src/app.py")
    handle.rename("README.md", "a/c/src/app.py", overwrite=True)
    assert handle.read("a/c/src/app.py") == b"readme\n"
    with failing("EINVAL"):
        handle.rename("a", "a/b/a")
    with failing("ENOTEMPTY"):
        handle.remove("a")
    with failing("EINVAL"):
        handle.remove(".", recursive=True)
    handle.remove("a", recursive=True)
    assert handle.ls() == []
    handle.abort()
    assert found(handle) == ["README.md", "src", "src/app.py", "src/lib.py"]


@pytest.mark.parametrize("mounted", IN_A_DIRECTORY, indirect=True)
def test_the_views_directory_and_the_tools_see_each_others_work_at_once(mounted):
    def seen():
        return {p.name: p.is_dir() or p.read_text() for p in mounted.path.rglob("*")}

    seen()
    mounted.write("README.md", b"longer than it was")
    mounted.edit("src/app.py", b"app", b"a")
    mounted.remove("src/lib.py")
    assert seen() == {"README.md": "longer than it was", "src": True, "app.py": "a\n"}
    mounted.rename("src", "lib")
    mounted.rename("README.md", "lib/app.py", overwrite=True)
    mounted.mkdir("src")
    assert seen() == {"lib": True, "src": True, "app.py": "longer than it was"}
    assert not os.path.exists(mounted.path / "src/app.py")
    version = mounted.stat("lib/app.py").version
    (mounted.path / "lib/app.py").write_text("LONGER than it was")
    assert [match.path for match in mounted.grep("LONGER").matches] == ["lib/app.py"]
    with pytest.raises(cowfs.StaleError):
        mounted.edit("lib/app.py", b"was", b"is", version=version)


def test_no_path_leads_out_of_the_view(workspace, project, handle):
    (outside := workspace.root / "outside").mkdir()
    (outside / "secret").write_text("secret")
    targets = {"up": "../outside", "far": outside, "round": f"{project}/../outside"}
    for name, target in targets.items():
        (handle.path if handle.status().mounted else project).joinpath(name).symlink_to(target)
    for way in (*targets, "../outside", "src/../../outside", outside):
        for attempt in (
            lambda path: handle.read(f"{path}/secret"),
            lambda path: handle.write(f"{path}/new", b""),
            lambda path: handle.edit(f"{path}/secret", b"secret", b""),
            lambda path: handle.remove(f"{path}/secret"),
            lambda path: handle.rename("README.md", f"{path}/new"),
            lambda path: handle.mkdir(f"{path}/new"),
            lambda path: handle.grep("secret", path),
            handle.ls,
            handle.stat,
        ):
            with failing("EXDEV"):
                attempt(way)
    assert handle.grep("secret").matches == []
    handle.remove("far", recursive=True)
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("secret", "secret")]


@pytest.mark.thorough
def test_a_link_to_the_projects_own_path_leads_into_the_view(project):
    (project / "home").symlink_to(project / "src")
    with opened(project, "private") as view:
        assert view.write("home/app.py", b"view").path == "src/app.py"
    assert (project / "src/app.py").read_text() == "app\n"


@pytest.mark.parametrize("kind", KINDS)
def test_the_tools_obey_the_rules(project, kind, monkeypatch):
    monkeypatch.setenv("COWFS_UNENFORCED", "warn")  # Without a mount, they alone do.
    rules = 'allow_write = ["src", "README.md"]\ndeny_write = ["lib.py"]\ndeny_read = ["key"]'
    (project / "cowfs.toml").write_text(f"[filesystem]\n{rules}")
    (project / "src/key").write_text("app secret")
    with opened(project, kind) as view:
        for attempt in (
            lambda: view.load("src/key"),
            lambda: view.edit("src/key", b"guess", b""),
            lambda: view.write("src/key", b"", version="guess"),
            lambda: view.write("src/lib.py", b""),
            lambda: view.edit("src/lib.py", b"lib", b""),
            lambda: view.rename("src/key", "src/open"),
            lambda: view.rename("src/app.py", "src/lib.py", overwrite=True),
            lambda: view.remove("src/lib.py"),
            lambda: view.mkdir("new"),
            lambda: view.write("new", b""),
        ):
            with failing("EACCES"):
                attempt()
        assert view.stat("src/key").version is None
        searched = view.grep("app")
        assert ([m.path for m in searched.matches], searched.skipped) == (
            ["src/app.py"],
            ["src/key"],
        )
        assert not view.diff()
        view.write("README.md", b"allowed")
        assert [change.path for change in view.diff().changes] == ["README.md"]


@pytest.mark.unprivileged
def test_the_tools_obey_permissions(project, handle):
    handle.exec(["sh", "-c", "chmod 400 README.md; chmod 200 src/lib.py; chmod 500 src"])
    for attempt in (
        lambda: handle.write("README.md", b""),
        lambda: handle.read("src/lib.py"),
        lambda: handle.write("src/new", b""),
        lambda: handle.mkdir("src/new/deeper"),
        lambda: handle.remove("src/app.py"),
    ):
        with failing("EACCES"):
            attempt()
    handle.write("src/app.py", b"in place")
    assert handle.read("src/app.py") == b"in place"
    handle.abort()


def test_edits_and_appends_through_the_mount_lose_nothing_of_each_other(mounted):
    mounted.write("log", b"count 0\n")
    appends = "for n in $(seq 300); do echo $n >> log; done"
    count = 0
    with subprocess.Popen(["sh", "-c", appends], cwd=mounted.path) as appender:
        while appender.poll() is None or not count:
            seen = mounted.load("log")
            old, new = b"count %d\n" % count, b"count %d\n" % (count + 1)
            try:
                if count % 2:
                    mounted.edit("log", old, new)
                else:
                    mounted.write("log", seen.data.replace(old, new), version=seen.version)
            except cowfs.StaleError:
                continue
            count += 1
    expected = [f"count {count}", *map(str, range(1, 301))]
    assert (mounted.path / "log").read_text().splitlines() == expected


@pytest.mark.parametrize("kind", IN_A_DIRECTORY)
def test_whoever_has_a_file_open_goes_on_writing_after_an_edit(project, kind):
    with opened(project, kind) as view:
        with open(view.path / "README.md", "ab", buffering=0) as file:
            file.write(b"one\n")
            view.edit("README.md", b"readme", b"README")
            file.write(b"two\n")
        view.commit()
    assert (project / "README.md").read_text() == "README\none\ntwo\n"


@pytest.mark.parametrize("kind", KINDS[-2:])
def test_no_write_can_pass_the_engine_during_an_edit(project, kind, monkeypatch):
    """It would come between the edit's write and its truncation."""
    lent = []
    monkeypatch.setattr(
        Unmounted, "lend", lambda _, number, fd, safe_from, *__: lent.append(safe_from)
    )
    with opened(project, kind) as view:
        view.edit("README.md", b"readme", b"read")
        view.abort_text("README.md", b"r\n", expected=b"read\n")
    assert set(lent) <= {-1}


def test_a_reader_through_the_mount_never_finds_half_a_write(mounted):
    versions = [b"a" * 300_000, b"b" * 100_000]
    mounted.write("big", versions[0])
    wrong, done = [], threading.Event()

    def read():
        while not done.is_set():
            try:
                if (data := (mounted.path / "big").read_bytes()) not in versions:
                    wrong.append(len(data))
            except OSError as error:
                wrong.append(error)

    (reader := threading.Thread(target=read)).start()
    try:
        for turn in range(40):
            mounted.write("big", versions[turn % 2])
    finally:
        done.set()
        reader.join()
    assert wrong == []


CHANGES = {
    "new": lambda view: view.write("new", b"x" * 100),
    "replace": lambda view: view.write("notes", b"x" * 100),
    "edit": lambda view: view.edit("notes", b"pending", b"x" * 100),
}


def halfway(monkeypatch, then):
    fill = paths.fill

    def interrupted(engine, using, node, content, pid):
        monkeypatch.setattr(paths, "fill", fill)
        time.sleep(0.02)  # Into another tick of the clock that stamps files.
        using.files.write(node, 0, content[:50], pid)
        then()

    monkeypatch.setattr(paths, "fill", interrupted)


def test_a_write_that_fails_halfway_leaves_the_old_content(here, monkeypatch):
    def run_out():
        raise OSError(errno.ENOSPC, "No space left on device")

    here.write("notes", b"pending")
    for change in CHANGES.values():
        halfway(monkeypatch, run_out)
        with failing("ENOSPC"):
            change(here)
        assert here.read("notes") == b"pending"
        assert [change.path for change in here.diff().changes] == ["notes"]


@pytest.mark.parametrize("change", ["replace", "edit"])
def test_a_write_that_is_killed_halfway_leaves_the_old_content(here, monkeypatch, change):
    kill_halfway(here, monkeypatch, change)
    assert here.read("notes") == b"pending"
    assert here.undo().op is None
    assert here.check() == []


@pytest.mark.parametrize("kind", ["unmounted-through", "git", "copy"])
def test_recovery_spares_what_the_user_saved_after_a_killed_edit(project, monkeypatch, kind):
    with opened(project, kind) as view:
        kill_halfway(view, monkeypatch, "edit")
        ((view.path if kind == "copy" else project) / "notes").write_bytes(b"the user's")
        assert view.read("notes") == b"the user's"


@pytest.mark.parametrize("kind", ["git", "copy"])
def test_recovery_spares_the_same_edit_made_by_hand(project, monkeypatch, kind):
    with opened(project, kind) as view:
        kill_halfway(view, monkeypatch, "edit")
        (view.path / "notes").write_bytes(b"x" * 100)
        assert view.read("notes") == b"x" * 100


def kill_halfway(view, monkeypatch, change):
    view.write("notes", b"pending")
    if not (pid := os.fork()):
        try:
            halfway(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGKILL))
            CHANGES[change](view)
        finally:
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == signal.SIGKILL


def test_the_tools_recover_a_crashed_view(mounted):
    version = mounted.write("notes", b"one").version
    for tool in (
        lambda: mounted.edit("notes", b"one", b"two", version=version).replacements,
        lambda: mounted.grep("two").matches,
    ):
        os.kill(pid := mounted.status().pid, signal.SIGKILL)
        assert comes_true(lambda pid=pid: "State:\tS" not in _status(pid))
        assert tool()


def _status(pid):
    try:
        with open(f"/proc/{pid}/status") as file:
            return file.read().replace("State:\tR", "State:\tS")
    except OSError:
        return ""


def test_asking_for_a_version_does_not_excuse_a_stale_read(project):
    with opened(project, "private") as view:
        seen = view.read("README.md")
        (project / "README.md").write_text("the user's newer work\n")
        view.stat("README.md")
        view.write("README.md", seen + b"more\n")
        with pytest.raises(cowfs.ConflictError):
            view.commit()


def test_find_matches_globs_and_leaves_out_what_git_ignores(handle):
    for path in (".git/HEAD", "build/out.py", "src/deep/er.c", "src/x.log", "#odd"):
        handle.write(path, b"")
    handle.write(".gitignore", b"build/\n*.log\n")
    assert found(handle, "*.py") == ["src/app.py", "src/lib.py"]
    assert found(handle, "src/**/*.{c,log}") == found(handle, "deep/*", "src") == ["src/deep/er.c"]
    assert found(handle, "./*.{py,md}") == ["README.md"]
    assert found(handle, "#*") == ["#odd"]
    assert found(handle, type="directory") == ["src", "src/deep"]
    assert found(handle, "{HEAD,*.log}", ignored=True) == [".git/HEAD", "src/x.log"]
    assert found(handle, path="build") == ["build/out.py"]
    assert [handle.find("*.py", limit=n).truncated for n in (1, 2)] == [True, False]
    for broken in ("[", "", "{a,b}" * 20):
        with pytest.raises(cowfs.UsageError):
            handle.find(broken)


@pytest.mark.thorough
def test_a_negated_glob_is_refused_rather_than_matching_nothing(mounted):
    with pytest.raises(cowfs.UsageError, match="negate"):
        mounted.grep("app", glob="!*.md")


def test_a_search_in_many_pages_finds_each_path_once(project, here, monkeypatch):
    for path in ("a/b/c", "a/b.c", "a/b0/d", "a.b", "a-b/a/b"):
        here.write(path, b"app")
    whole, matches = found(here), here.grep("app", "a").matches
    assert len(whole) == 14
    monkeypatch.setattr(scanning, "_UNMOUNTED_SECONDS", -1)
    assert (found(here), here.grep("app", "a").matches) == (whole, matches)


def test_grep_gives_lines_and_their_context(handle):
    handle.write("text", b"one\r\ntwo \xff\r\nThree (3)\nfour")
    handle.write("binary", b"two\0")
    assert handle.grep(r"^t\w+ ", ignore_case=True, context=1).matches == [
        cowfs.Match("text", 2, "two \udcff", ["one"], ["Three (3)"]),
        cowfs.Match("text", 3, "Three (3)", ["two \udcff"], ["four"]),
    ]
    assert [m.line for m in handle.grep("(3", "text", literal=True).matches] == [3]
    assert [m.path for m in handle.grep("p", glob="*.py").matches] == ["src/app.py"]
    some = handle.grep(".", limit=2)
    assert (len(some.matches), some.truncated) == (2, True)
    with pytest.raises(cowfs.UsageError, match="regular expression"):
        handle.grep("(3")


@pytest.mark.thorough
def test_an_endless_expression_can_be_timed_out_or_cancelled(project):
    (project / "trap").write_text("a" * 100 + "!")
    with opened(project, "unmounted-through") as view:
        with pytest.raises(cowfs.Error, match="took more than"):
            view.grep("(a+)+$", timeout=0.2)
        threading.Timer(0.2, (cancel := threading.Event()).set).start()
        with pytest.raises(cowfs.CancelledError):
            view.grep("(a+)+$", timeout=None, cancel=cancel)
