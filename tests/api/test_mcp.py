"""`cowfs mcp`, driven by the SDK's own client."""

import os
import re
import subprocess
import sys

import anyio
import pytest

from tests.support.waiting import comes_true


class Model:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert bool(result.is_error) == fails, result
        return result.content[0].text

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}


@pytest.fixture
def converse(cowfs, project):
    def converse(script, *options, **keywords):
        from mcp import Client, StdioServerParameters, stdio_client

        command, *arguments = cowfs.argv("mcp", *options)
        server = StdioServerParameters(command=command, args=arguments, env=cowfs.env, cwd=project)

        async def run():
            async with Client(stdio_client(server), **keywords) as client:
                return await script(Model(client))

        return anyio.run(run)

    return converse


def test_a_model_works_in_the_view_and_the_person_commits(converse, cowfs, project):
    (project / os.fsdecode(b"odd\xff")).write_bytes(b"caf\xe9\n")
    (project / "long").write_text("".join(f"line {n} é\n" for n in range(1, 1001)))

    async def edits(model):
        tools = await model.tools()
        assert "commit" not in tools
        assert "no tool" in await model("commit", fails=True)
        assert tools["edit"].input_schema["required"] == ["path", "old", "new"]
        assert tools["read"].annotations.read_only_hint
        assert not tools["exec"].annotations.read_only_hint
        assert "colour" in await model("ls", fails=True, colour=1)
        assert "outside the view" in await model("write", fails=True, path="../x", content="")
        version = re.search(r"version (\w+)", await model("read", path=f"{project}/README.md"))[1]
        await model("edit", path="README.md", old="read", new="feed", version=version)
        assert "stale" in await model("write", True, path="README.md", content="", version=version)
        await model("checkpoint", name="edited")
        await model("write", path="new/a.json", content="[1]")
        await model("rename", path="new/a.json", to="b.json")
        await model("mkdir", path="made")
        await model("remove", path="src", recursive=True)
        assert await model("find", pattern="*.json") == "b.json"
        assert "3 bytes" in await model("stat", path="b.json")
        assert await model("grep", pattern="^caf") == r"odd\xff:1:caf\xe9"
        assert r"odd\xff" in await model("ls")
        assert "added b.json" in await model("abort", to="edited")
        assert "+feedme\n" in await model("diff")
        assert "pending changes: 1" in await model("status")

    async def bounds(model):
        whole, offset = "", "0"
        while offset:
            text, _, facts = (await model("read", path="long", offset=int(offset))).rpartition("\n")
            assert len(text) <= 2048
            whole, offset = whole + text, "".join(re.findall(r"offset (\d+)", facts))
        assert whole == (project / "long").read_text()
        assert (await model("read", path="long", line=7, lines=1)).startswith("line 7 é\n\n[")
        flood = await model("exec", command="seq 500000 | tee flood; touch f{1..300}; exit 3")
        assert re.match(r"1\n2\n.*left out.*500000\n\n\[exit code 3.*added f1", flood, re.DOTALL)
        assert "checkpoint" in flood
        asked = [await model("diff"), await model("grep", pattern="1"), flood]
        assert all(1024 < len(text) < 3072 for text in asked)
        await model("abort", to=re.search(r"checkpoint (\d+)", flood)[1])

    async def commands(model):
        assert "timed out" in await model("exec", command="sleep 600", timeout=0.05)
        assert await model("spawn", command="read x; stty size; cat", pty=True) == "process 1"
        await model("process_resize", process=1, rows=7, columns=33)
        await model("process_write", process=1, input="\n")
        while "7 33" not in (text := await model("process_read", process=1)):
            assert "still running" in text
        await model("process_signal", process=1, signal="SIGWINCH")
        assert "ended" in await model("process_end", process=1)
        await model("spawn", command="echo $$; exec sleep 600")
        return (await model("process_read", process=2, wait=60)).split()[0]

    async def script(model):
        await edits(model)
        await bounds(model)
        return await commands(model)

    pid = converse(script, "--mode", "private", "--max-output", "2K")
    assert comes_true(lambda: not os.path.exists(f"/proc/{int(pid)}"))
    assert (project / "README.md").read_text() == "readme\n"
    assert [change["path"] for change in cowfs.json("diff")["changes"]] == ["README.md"]


@pytest.mark.thorough
def test_an_older_client_cancels_a_command_and_commits_if_allowed(converse, workspace, project):
    workspace.mode = "private"
    pid_file = workspace.mount().path / "pid"

    async def script(model):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: model("exec", command="echo $$ >pid; exec sleep 600"))
            assert await anyio.to_thread.run_sync(comes_true, pid_file.read_text)
            tasks.cancel_scope.cancel()
        running = f"/proc/{int(pid_file.read_text())}"
        assert await anyio.to_thread.run_sync(comes_true, lambda: not os.path.exists(running))
        await model("commit", message="done")
        await model("write", path=".git/hooks/pre-commit", content="true\n")
        assert "sensitive" in await model("commit", fails=True)

    converse(script, "--allow-commit", mode="legacy")
    assert (project / "pid").exists()
    assert not (project / ".git").exists()


def test_without_the_sdk_it_is_unavailable(workspace):
    program = (
        "import sys; sys.modules['mcp'] = None;"
        "from cowfs.cli.main import main; sys.exit(main(['mcp']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], env=workspace.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (4, "")
    assert "install `mcp>=2`" in done.stderr
