"""Offering the tools through the official SDK."""

import re
from collections.abc import Iterable
from typing import Any

import anyio
import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from cowfs import __version__
from cowfs.api.mcp import bounds, changes, commands, files
from cowfs.api.mcp.tool import Bench, Tool
from cowfs.errors import Error, UsageError

_INSTRUCTIONS = (
    "These tools work in a copy-on-write view of the project at {project}. Paths are relative to "
    "it, or absolute within it. Use them for all reading, editing and commands there, since other "
    "tools bypass the view. Changes stay pending until {who}."
)


def serve(bench: Bench, *, may_commit: bool) -> None:
    """On standard input and output, until the input ends."""
    offered: list[type[Tool]] = [*files.TOOLS, *commands.TOOLS, *changes.TOOLS]
    if may_commit:
        offered.append(changes.Commit)
    tools = {_name(kind): kind for kind in offered}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, offered)))

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, failed = await _parsed(tools, call).run(bench), False
        except Error as error:
            text, failed = bounds.first(list(_explanation(error)), bench.most), True
        content = types.TextContent(type="text", text=bounds.readable(text))
        return types.CallToolResult(content=[content], is_error=failed)

    who = "you or the user commit them" if may_commit else "the user reviews and commits them"
    server = Server(
        "cowfs",
        version=__version__,
        instructions=bounds.readable(_INSTRUCTIONS.format(project=bench.view.project, who=who)),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    anyio.run(run, backend="trio")


def _name(kind: type[Tool]) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower()


def _described(kind: type[Tool]) -> types.Tool:
    schema: dict[str, Any] = msgspec.json.schema_components([kind])[1][kind.__name__]
    del schema["title"]
    return types.Tool(
        name=_name(kind),
        description=" ".join(schema.pop("description").split()),
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=kind.effect == "reads",
            destructive_hint=kind.effect in ("changes", "runs"),
            open_world_hint=kind.effect == "runs",
        ),
    )


def _parsed(tools: dict[str, type[Tool]], call: types.CallToolRequestParams) -> Tool:
    if call.name not in tools:
        raise UsageError(f"there is no tool {call.name[:60]!r}")
    try:
        return msgspec.convert(call.arguments or {}, tools[call.name])
    except msgspec.ValidationError as error:
        raise UsageError(f"wrong arguments: {str(error)[:500]}") from None


def _explanation(error: Error) -> Iterable[str]:
    yield f"{error.code}: {error.message}"
    if error.hint:
        yield f"hint: {error.hint}"
    reasons = getattr(error, "reasons", {})
    for path in error.paths:
        if path not in error.message:
            yield f"{path}: {reasons[path]}" if path in reasons else path
