"""Real Pi in its RPC mode, where a test is the person: it prompts, and answers dialogs."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

SCRIPTED = ["--offline", "-e", Path(__file__).with_name("scripted.js"), "--model", "scripted/model"]
ALL_TOOLS = ["--tools", "read,write,edit,bash,grep,find,ls"]


def call(tool, **arguments):
    return [tool, arguments]


def write(path, content="new\n"):
    return call("write", path=str(path), content=content)


def edit(path, old, new):
    return call("edit", path=str(path), edits=[{"oldText": old, "newText": new}])


def bash(command, **options):
    return call("bash", command=command, **options)


def script(*turns):
    """A turn is a call, or a tuple of calls that the model makes at once."""
    return json.dumps([turn if isinstance(turn, tuple) else [turn] for turn in turns])


@dataclass
class Result:
    text: str
    failed: bool
    content: list


class Pi:
    def __init__(self, directory, env, *options):
        self._process = subprocess.Popen(
            ["pi", "--mode", "rpc", *SCRIPTED, *options],
            cwd=directory,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.pid = self._process.pid
        self.notices, self.questions, self.footer = [], [], ""
        self._answers, self._results = [], []
        self.state = self.request("get_state")

    @property
    def told(self):
        """The notices since the last prompt."""
        return "\n".join(self.notices)

    def task(self, *turns, answers=()):
        """Exactly the dialogs that `answers` expects must come."""
        self.begin(script(*turns), answers)
        return self.finish()

    def begin(self, prompt, answers=()):
        self.notices, self.questions, self._results = [], [], []
        self._answers = list(answers)
        self.request("prompt", message=prompt)

    def finish(self):
        self.until(lambda event: event["type"] == "agent_settled")
        assert self._answers == [], f"not asked; told {self.told}; results {self._results}"
        return self._results

    def slash(self, line, answers=()):
        self.begin(f"/sandbox-{line}", answers)
        assert self._answers == [], self.told
        return self.told

    def status(self):
        return json.loads(self.slash("status --json"))

    def pending(self):
        return {each["path"] for each in json.loads(self.slash("diff --json"))["changes"]}

    def request(self, kind, *, succeeds=True, **fields):
        self._send({"type": kind, **fields})
        response = self.until(lambda event: event.get("command") == kind)
        assert response["success"] == succeeds, response
        return response.get("data", response.get("error"))

    def until(self, is_awaited):
        for line in self._process.stdout:
            event = json.loads(line)
            assert event["type"] != "extension_error", event
            if event["type"] == "tool_execution_end":
                content = event["result"]["content"]
                text = "\n".join(part.get("text", "") for part in content)
                self._results.append(Result(text, event["isError"], content))
            elif event.get("method") == "notify":
                self.notices.append(event["message"])
            elif event.get("method") == "setStatus":
                self.footer = event["statusText"]
            elif event.get("method") == "select":
                self._answer(event)
            if is_awaited(event):
                return event
        raise AssertionError(f"Pi ended with {self._process.wait()}")

    def quit(self):
        if self._process.poll() is None:
            try:
                self._process.communicate(timeout=60)
            finally:
                self._process.kill()
            assert self._process.returncode == 0

    def _answer(self, question):
        self.questions.append(question["title"])
        assert self._answers, f"an unexpected question: {question['title']}"
        choice = self._answers.pop(0)
        choice = choice() if callable(choice) else choice
        answer = {"cancelled": True} if choice is None else {"value": choice}
        self._send({"type": "extension_ui_response", "id": question["id"], **answer})

    def _send(self, message):
        self._process.stdin.write(json.dumps(message) + "\n")
        self._process.stdin.flush()
