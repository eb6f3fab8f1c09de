"""An agent's tools on Windows, through `cowfs serve`."""

import os
import sys

import pytest

from tests.support.rpc import Client


@pytest.fixture
def rpc(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "notes.txt").write_bytes(b"one\r\ntwo\r\n")
    client = Client(project, {**os.environ, "COWFS_STATE_DIR": str(tmp_path / "state")})
    client("mount", mode="copy")
    yield client
    assert client.close() == 0


def test_file_tools_work_in_a_copy_view(rpc, tmp_path):
    path = str(tmp_path / "project/notes.txt")
    rpc("edit", path=path, old="one", new="1", version=rpc("read", path=path)["version"])
    rpc("write", path="sub\\new.txt", data="first\n")
    rpc("write", path="sub/new.txt", data="second\n")
    rpc("rename", path="sub", to="moved")
    assert rpc("read", path="notes.txt")["data"] == "1\r\ntwo\r\n"
    matches = rpc("grep", pattern="o(nd)?$")["matches"]
    assert [match["path"] for match in matches] == ["moved/new.txt", "notes.txt"]
    rpc("remove", path="moved", recursive=True)
    assert [change["path"] for change in rpc("diff")["changes"]] == ["notes.txt"]


def test_a_process_takes_input_and_can_be_ended(rpc):
    program = "import sys; print(input().upper(), flush=True); sys.stdin.read()"
    process = rpc("spawn", argv=[sys.executable, "-c", program], lines=True)
    rpc("process.write", data="word\n", **process)
    assert rpc.notice("process.output")["data"] == "WORD\r\n"
    rpc("process.end", **process)
    assert rpc("process.wait", **process)["cancelled"]
    assert rpc.failure("spawn", argv=[sys.executable], pty=True).code == "unavailable"
