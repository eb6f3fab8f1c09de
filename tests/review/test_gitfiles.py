"""The parsers read files that real git wrote."""

import os
import subprocess

import pytest

from cowfs.review.gitfiles import index_essence, read_head, tracked_paths

ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "EMAIL": "test@example.org"}


class Repository:
    def __init__(self, root, object_format):
        self.root = root
        self.run(f"git init -b main --object-format={object_format}; git config user.name Test")

    def run(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.root, env=ENV, check=True)

    def read(self, path):
        file = self.root / ".git" / os.fsdecode(path)
        return file.read_bytes() if file.is_file() else None

    def essence(self):
        return index_essence(self.read(b"index"))


@pytest.fixture(params=["sha1", "sha256"])
def repository(request, tmp_path):
    return Repository(tmp_path, request.param)


def stage(path, number=0):
    return f'printf "100644 $(git rev-parse :a) {number}\t{path}\n" | git update-index --index-info'


FILL = "mkdir d; for f in a b d/a d/abcdefg; do echo $f > $f; done; git add ."


@pytest.mark.parametrize("version", [2, 3, 4])
def test_stat_data_caches_and_format_leave_the_essence_alone(repository, version):
    repository.run(f"{FILL}; {stage('c' * 200)}; {stage('c/' * 2500 + 'long')}")
    if version > 2:
        repository.run("git update-index --skip-worktree b")
    essence = repository.essence()
    repository.run(f"git update-index --index-version {version}")
    assert repository.read(b"index")[7] == version
    for script in (
        "touch -d 2001-01-01 a; git add a",
        "git write-tree",
        "git update-index --untracked-cache",
    ):
        before = repository.read(b"index")
        repository.run(script)
        assert repository.read(b"index") != before
        assert repository.essence() == essence


@pytest.mark.parametrize("version", [2, 4])
def test_every_change_to_an_entry_changes_the_essence(repository, version):
    repository.run(f"{FILL}; git update-index --index-version {version}")
    seen = {repository.essence()}
    for script in (
        "echo more >> a; git add a",
        "git update-index --chmod=+x a",
        "git mv b c",
        "git update-index --assume-unchanged c",
        "git update-index --skip-worktree d/a",
        "touch new; git add -N new",
        "git add new",
        stage("conflict", 1),
        f"git update-index --force-remove conflict; {stage('conflict', 2)}",
        "git read-tree --empty",
    ):
        repository.run(script)
        assert repository.essence() not in seen, script
        seen.add(repository.essence())


def test_a_split_index_is_digested_whole(repository):
    repository.run(f"{FILL}; git update-index --split-index")
    data = repository.read(b"index")
    assert index_essence(data) != index_essence(data[:-1] + bytes([data[-1] ^ 1]))


@pytest.mark.parametrize("version", [2, 4])
def test_a_damaged_index_still_has_a_digest(repository, version):
    repository.run(f"{FILL}; git update-index --index-version {version}")
    data = repository.read(b"index")
    assert len({index_essence(data[:end]) for end in range(len(data) + 1)}) == len(data) + 1
    for at in range(len(data)):
        assert len(index_essence(data[:at] + b"\xff" + data[at + 1 :])) == 16


def test_head_changes_exactly_when_it_moves(repository):
    commit = "git commit --allow-empty -m"
    for script, moves in (
        ("git checkout -b unborn", True),
        (f"{commit} one", True),
        ("git tag -a -m tag tag; git branch unborn2; git branch a/unborn", False),
        ("git pack-refs --all", False),
        (f"{commit} two", True),
        ("git gc", False),
        ("git branch -f unborn2", False),
        ("git checkout unborn2", True),
        ("git symbolic-ref refs/heads/via refs/heads/unborn", False),
        ("git symbolic-ref HEAD refs/heads/via", True),
        ("git update-ref refs/heads/unborn tag^{}", True),
        ("git checkout --detach", True),
        (f"{commit} three", True),
    ):
        before = read_head(repository.read)
        repository.run(script)
        assert (read_head(repository.read) != before) == moves, script


def test_without_a_head_there_is_no_value():
    assert read_head({}.get) is None


def test_reftable_follows_the_list_of_tables():
    files = {b"HEAD": b"ref: refs/heads/.invalid\n", b"reftable/tables.list": b"1.ref\n"}
    assert read_head(files.get) != read_head({**files, b"reftable/tables.list": b"2.ref\n"}.get)


@pytest.mark.parametrize(
    "name", [b"../x", b"/x", b"refs/../../x", b"refs//x", b"refs/a\\..\\x", b"refs/\0", b""]
)
def test_a_name_that_is_no_ref_is_not_followed(name):
    def read(path):
        assert path == b"HEAD"
        return b"ref: " + name

    assert read_head(read) is not None


def test_a_loop_of_symbolic_refs_ends():
    assert read_head(lambda path: b"ref: refs/heads/loop\n") is not None


@pytest.mark.parametrize("version", [2, 4])
def test_tracked_paths_are_found_in_whole_and_split_indexes(repository, version):
    repository.run(f"{FILL}; git update-index --index-version {version}")
    paths = {b"a", b"b", b"d/a", b"d/abcdefg"}
    assert tracked_paths(repository.read) == paths
    repository.run(
        "git config splitIndex.maxPercentChange 100; git update-index --split-index;"
        " echo more >> b; touch new; git add ."
    )
    assert tracked_paths(repository.read) == {*paths, b"new"}
    assert tracked_paths(lambda path: b"DIRC damaged") == set()
