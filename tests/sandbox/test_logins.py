import errno
import json
import os
import time

import pytest

from cowfs.errors import Error
from cowfs.sandbox.logins import Login, Renewals

OLD = {"type": "oauth", "access": "a1", "refresh": "r1", "expires": 1}
NEW = {"type": "oauth", "access": "a2", "refresh": "r2", "expires": 2}
OTHER = {"type": "oauth", "access": "a3", "refresh": "r3", "expires": 3}
BLANKED = b'{"one": {"access": "a1", "refresh": "", "expires": 0}}'
START = {"one": OLD, "two": OLD, "keyed": {"type": "api_key", "key": "k"}}


class File:
    def __init__(self, directory):
        directory.mkdir()
        self.path = directory / "auth.json"
        self.write(START)

    def write(self, document):
        self.path.with_suffix(".new").write_text(json.dumps(document))
        self.path.with_suffix(".new").replace(self.path)

    def read(self):
        return json.loads(self.path.read_text())


@pytest.fixture
def real(tmp_path):
    return File(tmp_path / "real")


@pytest.fixture
def copy(tmp_path):
    return File(tmp_path / "copy")


@pytest.fixture
def renewals(real, copy, request):
    login = Login(str(real.path), ("access", "refresh", "expires"))
    given, interval = copy.path.read_bytes(), getattr(request, "param", 3600)
    renewals = Renewals(login, given, lambda _: os.open(copy.path.parent, os.O_RDONLY), interval)
    yield renewals
    renewals.close()


@pytest.mark.parametrize("renewals", [0.01], indirect=True)
def test_a_renewal_reaches_the_users_file_while_the_command_runs(real, copy, renewals):
    copy.write(START | {"one": NEW})
    while real.read() == START:
        time.sleep(0.02)
    assert real.read() == START | {"one": NEW}
    assert real.path.stat().st_mode & 0o777 == 0o600


def test_each_side_gets_the_renewals_of_the_other_again_and_again(real, copy, renewals):
    copy.write(START | {"one": NEW})
    renewals.exchange()
    real.write(real.read() | {"two": NEW})
    renewals.exchange()
    assert real.read() == copy.read() == START | {"one": NEW, "two": NEW}
    copy.write(copy.read() | {"one": OTHER, "two": OTHER})
    renewals.close()
    assert real.read() == START | {"one": OTHER, "two": OTHER}
    assert os.listdir(real.path.parent) == ["auth.json"]


def test_the_users_file_wins_when_both_renewed(real, copy, renewals):
    real.write(START | {"one": OTHER})
    copy.write(START | {"one": NEW})
    renewals.close()
    assert real.read() == START | {"one": OTHER}


def test_nothing_but_the_tokens_of_an_existing_login_leaves_the_copy(real, copy, renewals):
    command = {"type": "api_key", "key": "!command"}
    two = OLD | {"access": {"key": "!command"}}
    copy.write({"one": NEW | command, "two": two, "keyed": NEW | command, "added": NEW})
    renewals.close()
    assert real.read() == START | {"one": NEW}


@pytest.mark.parametrize(
    "contents",
    [b"", b"[]", b'{"one": {"acc', b'{"\xff": 1}', b'{"a":' * 9999, BLANKED],
    ids=["empty", "list", "half", "bytes", "deep", "blanked"],
)
def test_a_spoilt_copy_leaves_the_users_file_alone(real, copy, renewals, contents):
    before = real.path.read_bytes()
    copy.path.write_bytes(contents)
    renewals.close()
    assert real.path.read_bytes() == before


@pytest.mark.parametrize("kind", ["link", "linked directory", "pipe"])
def test_only_a_plain_file_in_the_first_directory_is_the_copy(tmp_path, real, copy, renewals, kind):
    other = File(tmp_path / "other")
    other.write(START | {"one": OTHER})
    copy.path.unlink()
    if kind == "link":
        copy.path.symlink_to(other.path)
    elif kind == "pipe":
        os.mkfifo(copy.path)
    else:
        copy.path.parent.rmdir()
        copy.path.parent.symlink_to(other.path.parent)
    real.write(START | {"two": NEW})
    renewals.close()
    assert (real.read(), other.read()) == (START | {"two": NEW}, START | {"one": OTHER})


def test_a_logout_outside_is_not_undone(real, copy, renewals):
    real.path.unlink()
    copy.write(START | {"one": NEW})
    renewals.close()
    assert not real.path.exists()


def test_a_login_that_is_a_link_stays_one(tmp_path, real, copy, renewals):
    real.path.rename(tmp_path / "kept")
    real.path.symlink_to(tmp_path / "kept")
    copy.write(START | {"one": NEW})
    renewals.close()
    assert real.path.is_symlink()
    assert real.read() == START | {"one": NEW}


def test_a_renewal_that_cannot_be_saved_is_reported(real, copy, renewals, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    copy.write(START | {"one": NEW})
    with pytest.raises(Error, match="could not be saved: No space"):
        renewals.close()
    assert real.read() == START
    assert os.listdir(real.path.parent) == ["auth.json"]
