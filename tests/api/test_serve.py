"""`cowfs serve`, driven over its pipes."""

import base64
import inspect
import json
import os
import re
import signal
from pathlib import Path

import pytest

import cowfs as api
from cowfs import errors
from cowfs.api.rpc import faults
from cowfs.api.rpc.channel import LONGEST_MESSAGE
from cowfs.api.rpc.server import MOST_UNANSWERED
from tests.support.rpc import Client, RemoteError
from tests.support.waiting import comes_true

MANUAL = (Path(__file__).parents[2] / "docs/rpc.md").read_text()
LINGERING = ["sh", "-c", "sleep 600 & echo $!; wait"]


@pytest.fixture
def rpc(cowfs, project):
    client = Client(project, cowfs.env)
    yield client
    if client.process.poll() is None:
        assert client.close() == 0


@pytest.fixture
def served(rpc):
    """Requests that name no view get this private one."""
    rpc("mount", mode="private")
    return rpc


def is_gone(pid):
    return comes_true(lambda: not os.path.exists(f"/proc/{int(pid)}"))


def test_a_task_is_reviewed_and_then_reattached_to_by_another_server(rpc, cowfs, project):
    opened = rpc("mount", project=str(project), name="chat", mode="private")
    view = {"view": opened["view"]}
    assert rpc("locate", path=f"{project}/src/new", **view) == {
        "path": "src/new",
        "project_path": f"{project}/src/new",
        "view_path": f"{opened['path']}/src/new",
    }
    rpc("review.begin", kind="tool", **view)
    version = rpc("read", path="README.md", **view)["version"]
    rpc("edit", path=f"{project}/README.md", old="read", new="feed", version=version, **view)
    stale = rpc.failure("write", path="README.md", data="", version=version, **view)
    assert (stale.number, stale.code, stale.data["paths"]) == (305, "stale", ["README.md"])
    assert rpc.failure("read", path="missing", **view).data["errno"] == "ENOENT"
    assert rpc("review.skip", **view)["skipped"] == 1
    assert [m["path"] for m in rpc("grep", pattern="f.*me", **view)["matches"]] == ["README.md"]
    assert rpc.close() == 0
    assert (project / "README.md").read_text() == "readme\n"

    again = Client(project, cowfs.env)
    view = {"view": again("mount", name="chat")["view"]}
    assert "+feedme\n" in again("diff", patch=True, **view)["patch"]
    assert len(again("abort", **view)["changes"]) == 1
    assert again("undo", **view)["op"] == "abort"
    fork = {"view": again("fork", **view)["view"]}
    again("drop", force=True, **fork)
    again("commit", message="done", **view)
    assert (project / "README.md").read_text() == "feedme\n"
    again("close", **view)
    assert again.failure("status", **view).code == "unknown-view"
    assert again.close() == 0


def test_any_bytes_and_names_survive_in_both_encodings(served):
    name, data = os.fsdecode(b"new\nline \xff"), bytes(range(256)) + "é\u2028😀".encode()
    text, coded = data.decode(errors="surrogateescape"), base64.b64encode(data).decode()
    served("write", path=name, data=text)
    assert served("read", path=name, encoding="base64")["data"] == coded
    served("write", path=name, data=coded, encoding="base64")
    assert served("read", path=name)["data"] == text
    assert name in [entry["path"] for entry in served("ls")]
    assert served("exec", argv=["cat", name, "-"], stdin=text)["stdout"] == text * 2


def test_whatever_is_malformed_gets_an_error_and_the_server_lives_on(served):
    request = b'{"jsonrpc":"2.0","id":7,%s}'
    for line, number, code in [
        (b"{", None, -32700),
        (b'"\xff"', None, -32700),
        (b"[" * 100_000, None, -32700),
        (b"NaN", None, -32700),
        (b"9" * 5000, None, -32700),
        (b"[]", None, -32600),
        (b"3", None, -32600),
        (b'{"id":7,"method":"status"}', 7, -32600),
        (b'{"jsonrpc":"2.0","id":{},"method":"status"}', None, -32600),
        (b'{"jsonrpc":"2.0","id":1e999,"method":"status"}', None, -32600),
        (request % b'"method":3', 7, -32600),
        (request % b'"method":"status","params":3', 7, -32600),
        (request % b'"method":"__init__"', 7, -32601),
        (request % b'"method":"read","params":["README.md"]', 7, -32602),
        (request % (b'"method":"%s"' % (b"x" * LONGEST_MESSAGE)), None, -32001),
    ]:
        served.say(line)
        reply = served.hear()
        assert (reply["id"], reply["error"]["code"]) == (number, code), line[:80]
    for method, params in [
        ("read", {}),
        ("read", {"path": 3}),
        ("read", {"path": "README.md", "offset": True}),
        ("read", {"path": "README.md", "offset": 1 << 70}),
        ("read", {"path": "README.md", "colour": 1}),
        ("read", {"path": "README.md", "view": []}),
        ("read", {"path": "README.md", "encoding": "latin-1"}),
        ("write", {"path": "a", "data": "\ud800"}),
        ("write", {"path": "a", "data": "!", "encoding": "base64"}),
        ("exec", {"argv": "true"}),
        ("exec", {"argv": ["true"], "on_stdout": "print"}),
        ("spawn", {"argv": ["true"], "pty": {"rows": "many"}}),
        ("mount", {"state_dir": "elsewhere"}),
        ("review.begin", {"kind": "whim"}),
    ]:
        assert served.failure(method, **params).number == -32602, (method, params)
    assert served.failure("initialize", protocol=2).code == "usage"
    assert served("status")["pending_changes"] == 0


@pytest.mark.thorough
def test_a_result_over_the_limit_is_an_error_and_ranges_still_work(served):
    served("exec", argv=["truncate", "-s", "11M", "zeros"])  # Each zero takes six characters.
    assert served.failure("read", path="zeros").code == "too-large"
    end = served("read", path="zeros", offset=(11 << 20) - 2)
    assert (end["data"], end["size"]) == ("\0\0", 11 << 20)


def test_requests_keep_their_order_and_a_batch_has_one_reply(served):
    for number in range(30):
        served.say(
            {"jsonrpc": "2.0", "method": "write", "params": {"path": "n", "data": f"{number}"}}
        )
    assert served("exec", argv=["cat", "n"])["stdout"] == "29"
    silent = {"jsonrpc": "2.0", "method": "checkpoint"}
    batch = [served.message("exec", argv=["rm", "n"]), silent, 1, served.message("stat", path="n")]
    served.say([silent])
    served.say(batch)
    removed, invalid, missing = served.hear()
    assert (removed["id"], removed["result"]["exit_code"]) == (batch[0]["id"], 0)
    assert (invalid["error"]["code"], missing["error"]["data"]["errno"]) == (-32600, "ENOENT")


def test_exec_streams_while_other_requests_are_answered_until_it_is_cancelled(served):
    running = served.start("exec", argv=LINGERING, lines=True)
    output = served.notice("output")
    assert (output["id"], output["stream"]) == (running, "stdout")
    assert served("read", path="README.md")["data"] == "readme\n"
    assert served("cancel", id=running) is True
    assert served.result(running)["cancelled"]
    assert is_gone(output["data"])
    assert served("cancel", id=running) is False
    assert served("exec", argv=["sleep", "600"], timeout=0.05)["timed_out"]


@pytest.mark.thorough
def test_a_character_that_is_cut_in_two_arrives_whole(served):
    script = r"printf 'a\303'; read _; printf '\251\303'"
    process = served("spawn", argv=["sh", "-c", script])["process"]
    assert served.hear()["params"] == {"process": process, "stream": "stdout", "data": "a"}
    served("process.close_stdin", process=process)
    assert served.notice("process.exit")["result"]["exit_code"] == 0
    assert [each["params"]["data"] for each in served.heard] == ["é", "\udcc3"]


def test_a_terminal_takes_keys_a_size_and_a_signal(served):
    script = "read _; stty size; exec sleep 600"
    process = served("spawn", argv=["sh", "-c", script], pty={"rows": 5}, lines=True)
    served("process.resize", rows=30, columns=100, **process)
    served("process.write", data="\n", **process)
    served.hear(lambda message: message["params"]["data"] == "30 100\r\n")
    assert served("process.wait", timeout=0, **process) is None
    served("process.signal", signal="SIGTERM", **process)
    assert served("process.wait", **process)["signal"] == 15
    assert served.failure("process.write", data="late", **process).code == "failed"


def test_a_signal_to_a_terminals_foreground_spares_the_shell(served):
    script = "sh -c 'echo $$; exec sleep 600'; exit 7"
    process = served("spawn", argv=["bash", "-mc", script], pty=True, lines=True)
    job = int(served.notice("process.output")["data"])
    assert served("process.foreground", **process) == job
    assert served("process.foreground", signal="SIGKILL", **process) == job
    assert served("process.wait", **process)["exit_code"] == 7
    assert served("process.foreground", signal="SIGKILL", **process) is None
    assert served.failure("process.foreground", **served("spawn", argv=["cat"])).code == "usage"


@pytest.mark.parametrize(("takes_input", "kind"), [(True, "-p"), (False, "-c")])
def test_a_process_that_takes_no_input_gets_no_pipe(served, takes_input, kind):
    process = served("spawn", argv=["test", kind, "/dev/stdin"], takes_input=takes_input)
    assert served("process.wait", **process)["exit_code"] == 0


@pytest.mark.thorough
def test_a_stuck_write_holds_up_only_the_writes_after_it(served):
    process = served("spawn", argv=["sleep", "600"])
    stuck = served.start("process.write", data="x" * (1 << 20), **process)
    served.say([served.message("process.write", data="x", **process)] * (MOST_UNANSWERED - 1))
    assert served("cancel", id="nothing") is False
    served.say(served.message("status"))
    assert served.hear()["error"]["data"]["code"] == "too-many"
    served("cancel", id=stuck + 1)
    assert {each["error"]["code"] for each in served.hear()} == {-32800}
    served("process.end", **process)
    with pytest.raises(RemoteError, match="no longer takes input"):
        served.result(stuck)


@pytest.mark.parametrize("end", [0, signal.SIGINT, signal.SIGKILL])
def test_processes_end_with_the_server_and_changes_stay(served, cowfs, end):
    served("spawn", argv=LINGERING)
    pid = served.notice("process.output")["data"]
    last = served.start("write", path="kept", data="kept")
    if end:
        served.result(last)
        served.process.send_signal(end)
        served.process.wait()
    assert served.close() == -end
    assert is_gone(pid)
    assert [change["path"] for change in cowfs.json("diff")["changes"]] == ["kept"]


@pytest.mark.thorough
def test_a_command_that_outlasts_the_input_is_cancelled(served):
    running = served.start("exec", argv=["sleep", "600"])
    assert served.close() == 0
    assert served.result(running)["cancelled"]


def test_the_methods_are_the_apis_and_the_manuals(rpc):
    methods = set(rpc("initialize", protocol=1)["methods"])
    public = {
        name for name, _ in inspect.getmembers(api.View, inspect.isfunction) if name[0] != "_"
    }
    assert public - methods == {"load", "report"}  # These are `read` and `diff`.
    rows = re.findall(r"^\| (`[a-z_.]+`(?:, `[a-z_.]+`)*) \|", MANUAL, re.MULTILINE)
    assert methods <= set(re.findall(r"[a-z_.]+", " ".join(rows)))


def test_every_error_has_the_number_that_the_manual_gives():
    stated = {}
    for numbers, codes in re.findall(r"^\| ([-\d, ]+) \| (`.*?`) \|", MANUAL, re.MULTILINE):
        stated |= zip(re.findall(r"[a-z-]+", codes), json.loads(f"[{numbers}]"), strict=True)
    assert stated == faults.NUMBERS
    kinds = [k for k in vars(errors).values() if isinstance(k, type) and issubclass(k, api.Error)]
    assert {kind.code for kind in kinds} <= stated.keys()
