"""The rules inside the project, on real mounts: each forbidden act, and its allowed twin."""

import errno
import mmap
import os
import subprocess
from contextlib import suppress

import pytest

import cowfs
from tests.support import syscalls
from tests.support.modes import MODES
from tests.support.snapshot import assert_same, snapshot
from tests.support.syscalls import fails_with, opened
from tests.support.waiting import comes_true
from tests.support.workspace import Workspace

POLICY = """
[filesystem]
allow_write = ["w", "*.log"]
deny_write = ["./w/locked", "*.lock", "w/ci/flows/**", "./w/new/hooks", "~/elsewhere"]
deny_read = [".env*", "{project}/w/vault"]
allow_read = ["w/.env.example", "w/vault/public"]
"""
TREE = """
mkdir -p docs w/locked/empty w/free/empty w/vault/public w/ci/flows w/deep/er w/staged/hooks
for f in docs/f w/locked/f w/free/f w/a.lock w/.env w/.env.example w/vault/f w/vault/public/f \
    w/ci/flows/f w/deep/er/.env w/staged/hooks/f w/other out.log docs/out.log \
    w/locked/linked w/vault/linked w/free/linked
do echo "content of $f" > $f; done
for d in locked vault free; do ln w/$d/linked w/$d-alias; done
ln -s .env w/to-env; ln -s locked w/to-locked; ln -s free w/to-free
head -c 300000 /dev/zero > w/vault/large
touch -d '1 hour ago' $(find . -type f)
git init -q; git add -A; git commit -qm first
"""
CLOSED = ["docs/f", "docs/out.log", "w/locked/f", "w/a.lock", "w/ci/flows/f", "w/to-locked/f"]
HIDDEN = ["w/.env", "w/vault/f", "w/deep/er/.env", "w/to-env"]


def set_policy(workspace, text):
    config = workspace.root / "home/.config/cowfs/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(text.format(project=workspace.project))


@pytest.fixture(scope="module", params=MODES)
def shared(request, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("rules"), request.param)
    workspace.sh(workspace.project, TREE)
    for name in (*CLOSED, *HIDDEN, "w/free/f", "out.log", "w/.env.example", "w/vault/public/f"):
        os.setxattr(workspace.project / name, "user.note", b"kept")
    workspace.sh(workspace.project, "git status -s")
    set_policy(workspace, POLICY)
    try:
        view = workspace.mount()
        with view.handle() as handle:
            yield workspace, view, handle
    finally:
        workspace.close()


@pytest.fixture
def ruled(shared):
    """The mount. Whatever a test does to it, an abort must leave the project exact."""
    _, view, handle = shared
    before = snapshot(view.project, exclude=[".git"])
    yield view.path
    handle.abort(everything=True)
    assert_same(before, snapshot(view.project, exclude=[".git"]))


@pytest.fixture
def handle(shared):
    return shared[2]


def denied(handle, since):
    return [(e.path, e.detail) for e in handle.log() if e.op == "denied" and e.seq > since]


def with_descriptor(act, flags=os.O_RDWR):
    def run(path):
        with opened(path, flags) as file:
            act(file)

    return run


def write_mapped(file):
    with mmap.mmap(file, 0) as mapping:
        mapping[:4] = b"evil"
        mapping.flush()


def link_nameless(path):
    with opened(path.parent, os.O_TMPFILE | os.O_RDWR) as file:
        syscalls.link_descriptor(file, path)


def test_no_change_reaches_a_protected_file_and_each_reaches_its_twin(ruled, handle):
    other, spare = ruled / "w/other", ruled / "w/spare"

    def copy_into(file):
        with opened(other, os.O_RDONLY) as source:
            os.copy_file_range(source, file, 4)

    def there_and_back(move):
        return lambda path: (move(path, spare), move(spare, path))

    def exchange(a, b):
        syscalls.renameat2(a, b, syscalls.RENAME_EXCHANGE)

    acts = [
        with_descriptor(lambda file: os.write(file, b"x")),
        with_descriptor(lambda file: os.write(file, b"x"), os.O_WRONLY | os.O_APPEND),
        with_descriptor(lambda file: syscalls.fallocate(file, 0, 0, 9000)),
        with_descriptor(copy_into),
        with_descriptor(lambda file: None, os.O_WRONLY | os.O_TRUNC),
        lambda path: os.truncate(path, 1),
        lambda path: os.chmod(path, 0o600),
        lambda path: os.chown(path, os.geteuid(), os.getegid()),
        os.utime,
        lambda path: os.setxattr(path, "user.new", b"x"),
        lambda path: os.removexattr(path, "user.note"),
        lambda path: (os.link(path, spare), spare.unlink()),
        there_and_back(os.rename),
        lambda path: exchange(path, other),
        lambda path: exchange(other, path),
        lambda path: (os.rename(other, path), other.write_text("other")),
        os.unlink,
    ]
    for act in acts:
        for name in (*CLOSED, *HIDDEN[:-1]):
            with fails_with(errno.EACCES):
                act(ruled / name)
    assert handle.diff().changes == []
    assert (ruled / "w/locked/f").read_text() == "content of w/locked/f\n"
    for name in ("w/to-free/f", "out.log", "w/.env.example", "w/vault/public/f"):
        for act in acts:
            act(ruled / name)


def test_nothing_new_takes_a_protected_name(ruled, handle):
    makers = [
        lambda path: path.write_text("new"),
        os.mkdir,
        os.mkfifo,
        lambda path: os.symlink("x", path),
        lambda path: os.link(ruled / "w/other", path),
        link_nameless,
    ]
    for make in makers:
        for name in ("new", "docs/new", "w/locked/new", "w/free/b.lock", "w/free/.env.local"):
            with fails_with(errno.EACCES):
                make(ruled / name)
    with fails_with(errno.EACCES):
        os.rmdir(ruled / "w/locked/empty")
    with fails_with(errno.EACCES):
        os.chmod(ruled, 0o700)
    assert handle.diff().changes == []
    for index, make in enumerate(makers):
        make(ruled / f"w/free/{index}")
    os.rmdir(ruled / "w/free/empty")


def test_a_denied_write_to_a_mapping_fails_and_leaves_the_cache(ruled):
    with fails_with(errno.EACCES, errno.EIO):
        with_descriptor(write_mapped)(ruled / "w/locked/f")
    assert comes_true(lambda: (ruled / "w/locked/f").read_text() == "content of w/locked/f\n")
    with_descriptor(write_mapped)(ruled / "w/free/f")
    assert (ruled / "w/free/f").read_text().startswith("evil")


def test_no_way_of_reading_gets_hidden_content(ruled):
    def copy_out(file):
        with opened(ruled / "w/other") as target:
            os.copy_file_range(file, target, 4)

    acts = [
        with_descriptor(lambda file: os.lseek(file, 0, os.SEEK_DATA), os.O_RDONLY),
        with_descriptor(lambda file: os.read(file, 4), os.O_RDONLY),
        with_descriptor(lambda file: os.read(file, 4), os.O_RDONLY | os.O_DIRECT),
        with_descriptor(copy_out, os.O_RDONLY),
        lambda path: os.getxattr(path, "user.note"),
    ]
    for act in acts:
        for name in HIDDEN:
            with fails_with(errno.EACCES):
                act(ruled / name)
        for name in ("w/.env.example", "w/vault/public/f", "w/locked/f"):
            act(ruled / name)


def test_hidden_files_are_still_listed_and_git_finds_them_unchanged(shared, ruled):
    script = "git --no-optional-locks status -s 2>&1; ls -lR >/dev/null; find w -name .env -size 1"
    assert sorted(shared[0].sh(ruled, script).split()) == ["w/.env", "w/deep/er/.env"]


def test_a_directory_carries_nothing_out_of_a_rule_or_into_one(ruled, handle):
    for start, end in [
        ("w/locked", "w/x"),
        ("w/ci", "w/x"),
        ("w/deep", "w/x"),
        ("w/staged", "w/new"),
        ("w/to-free", "w/new"),
        ("w/free", "w/locked/empty"),
    ]:
        with fails_with(errno.EACCES):
            os.rename(ruled / start, ruled / end)
    with fails_with(errno.EACCES):
        os.symlink("staged", ruled / "w/new")
    with fails_with(errno.EACCES):
        syscalls.renameat2(ruled / "w/free", ruled / "w/deep", syscalls.RENAME_EXCHANGE)
    assert handle.diff().changes == []
    os.rename(ruled / "w/staged", ruled / "w/x")
    os.rename(ruled / "w/free", ruled / "w/new")
    with fails_with(errno.EACCES):
        os.mkdir(ruled / "w/new/hooks")
    with fails_with(errno.EACCES):
        syscalls.renameat2(ruled / "w/new", ruled / "w/x", syscalls.RENAME_EXCHANGE)
    with fails_with(errno.EACCES):
        os.rename(ruled / "w/new", ruled / "w/y")


def test_the_python_api_obeys_the_rules_and_names_the_one_in_the_way(ruled, handle):
    with pytest.raises(cowfs.PathError, match=r'deny_read = "\.env\*"'):
        handle.read("w/to-env")
    for name in ("w/locked/f", "w/locked/new", "new/f", "w/.env"):
        with pytest.raises(cowfs.PathError, match="Permission denied"):
            handle.write(name, b"x")
    assert handle.diff().changes == []
    handle.write("w/free/new/f", handle.read("w/locked/f"))


def test_denials_are_logged_once_for_each_checkpoint_and_within_bounds(shared, ruled, handle):
    def attempt():
        script = "for i in 1 2 3; do cat w/.env; rm -f docs/f; done"
        subprocess.run(["sh", "-c", script], cwd=ruled, capture_output=True, timeout=60)

    expected = [
        ("w/.env", 'read: deny_read = ".env*"'),
        ("docs/f", "write: allow_write does not cover it"),
    ]
    for _ in range(2):
        handle.checkpoint()
        since = handle.log()[-1].seq
        attempt()
        assert denied(handle, since) == expected
    shown = shared[1].cowfs("log", "-n", "2").stdout
    assert '!! denied a read of w/.env: deny_read = ".env*"' in shown
    assert "!! denied a write of docs/f by `rm -f docs/f`: allow_write does not" in shown

    for index in range(100):
        with suppress(PermissionError):
            os.mkdir(ruled / f"w/locked/{index}")
    logged = denied(handle, since)
    assert len(logged) == 2 + 32 and logged[-1][1].endswith("further paths are not logged")
    assert handle.commit(dry_run=True).mutations == 0


def test_a_new_mount_enforces_new_rules_on_what_was_there_before(workspace, mode):
    """Links that nothing has looked at, and files that an abort or the user moves under a rule."""
    workspace.mode = mode
    project = workspace.project
    workspace.sh(
        project,
        "mkdir vault box room;"
        "for f in .env vault/f box/.env a.lock plain open; do echo 1 > $f; done;"
        "head -c 300000 /dev/zero > room/large; ln box/.env seen; ln a.lock fixed; ln plain free;"
        "echo 1 > vault/linked; ln vault/linked alias; echo 1 > key",
    )
    view = workspace.mount()
    at = view.path.joinpath
    workspace.sh(view.path, "mv .env moved; mkdir out; mv vault/f out/f")
    view.unmount()
    set_policy(
        workspace, '[filesystem]\ndeny_read = [".env", "vault", "key"]\ndeny_write = ["*.lock"]'
    )
    view.mount()

    with fails_with(errno.EACCES):
        at("alias").read_text()
    with fails_with(errno.EACCES):
        at("fixed").write_text("2")
    at("box/.env").stat()
    with fails_with(errno.EACCES):
        at("seen").read_text()
    at("free").write_text("2")

    with opened(at("moved"), os.O_RDONLY) as moved, opened(at("out/f"), os.O_RDONLY) as inner:
        assert os.pread(moved, 9, 0) == os.pread(inner, 9, 0) == b"1\n"
        view.cowfs("abort", "--all")
        for name in (".env", "vault/f"):
            with fails_with(errno.EACCES):
                at(name).read_text()

    def cannot_read(file):
        try:
            os.pread(file, 9, 0)
        except OSError as error:
            return error.errno in (errno.EACCES, errno.ESTALE)
        return False

    with opened(at("room/large"), os.O_RDONLY) as large, opened(at("key"), os.O_RDONLY) as key:
        assert not cannot_read(large)
        assert os.lseek(large, 0, os.SEEK_DATA) == 0  # It is cached, and now lent as well.
        os.fsync(key)  # So that the daemon holds on to it.
        os.rename(project / "open", project / "key")
        os.rename(project / "room", project / "vault/room")
        # No verb is used to wait, since that would take back every loan.
        assert comes_true(lambda: cannot_read(large))
        assert cannot_read(key)


def test_the_users_verbs_are_not_restricted_and_leave_no_way_in(workspace, project, mode):
    workspace.mode = mode
    (project / "key").write_text("old\n")
    view = workspace.mount()
    workspace.sh(view.path, "echo new > key; echo new > README.md")
    view.unmount()
    set_policy(workspace, '[filesystem]\nallow_write = []\ndeny_read = ["key"]')
    view.mount()
    with view.handle() as handle:
        assert "+new" in view.cowfs("diff", "key").stdout
        for name in ("key", "README.md"):
            handle.abort_text(name, b"half\n", expected=b"new\n")
            with fails_with(errno.EACCES), opened(view.path / name) as file:
                os.pwrite(file, b"x", 5)
        handle.commit(allow_sensitive=True)
        assert (project / "key").read_text() == "half\n"
        handle.undo()
        handle.abort(everything=True)
    assert (project / "key").read_text() == "old\n"
    with fails_with(errno.EACCES):
        (view.path / "key").read_text()
