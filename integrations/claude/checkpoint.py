"""Claude Code's hook: a checkpoint before each tool call. It needs only the `cowfs` command."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

BLOCK = 2
"""The exit status with which Claude Code does not run the tool."""

_MOST_CHARACTERS = 48
_TELLING = ("command", "file_path", "notebook_path", "pattern", "url", "description")


class CowfsError(Exception):
    pass


def cowfs(*arguments: str) -> Any:
    done = subprocess.run(["cowfs", "--json", *arguments], capture_output=True, text=True)
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        raise CowfsError(done.stderr.strip()) from None
    if done.returncode:
        raise CowfsError(answer["error"]["message"])
    return answer


def view_of(directory: Path) -> list[str] | None:
    """The options that pick the view through which this directory is seen.

    A view that merely has it as its project does not count: to that, these edits are outside edits.
    """
    if (covered := os.environ.get("COWFS_INSIDE")) and directory.is_relative_to(covered):
        return None if is_in_copy(covered) else ["-C", covered]
    if shutil.which("cowfs"):
        for view in cowfs("list")["views"]:
            if view["state"] != "unmounted" and directory.is_relative_to(view["mountpoint"]):
                return ["-C", view["mountpoint"], "--view", view["name"]]
    return None


def is_in_copy(project: str) -> bool:
    """A copy view has no daemon, and from where it covers its project cowfs cannot compare them."""
    ours = project, os.environ.get("COWFS_VIEW"), "copy"
    return any((v["project"], v["name"], v["mode"]) == ours for v in cowfs("list")["views"])


def name_for(event: dict[str, Any], directory: Path) -> str:
    """Names have to differ, hence the random end."""
    given = event.get("tool_input") or {}
    subject = str(next((given[key] for key in _TELLING if given.get(key)), ""))
    words = [event["tool_name"], *subject.removeprefix(f"{directory}{os.sep}").split()]
    text = "".join(c for c in " ".join(words) if c.isprintable())
    return f"before {text[:_MOST_CHARACTERS]} #{os.urandom(4).hex()}"


def main() -> int:
    event = json.load(sys.stdin.buffer)
    directory = Path(os.path.realpath(os.environ.get("CLAUDE_PROJECT_DIR") or event["cwd"]))
    try:
        view = view_of(directory)
        if event["hook_event_name"] == "SessionStart":
            if view is None:
                notice = "cowfs: no view can be reached from here, so no checkpoints are made"
                print(json.dumps({"systemMessage": notice}))
        elif view is not None:
            cowfs(*view, "checkpoint", name_for(event, directory))
    except (CowfsError, OSError) as error:
        print(f"cowfs could not make a checkpoint: {error}", file=sys.stderr)
        return BLOCK
    return 0


if __name__ == "__main__":
    sys.exit(main())
