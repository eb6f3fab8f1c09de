"""A client of `cowfs serve`."""

import itertools
import json
import subprocess
import sys


class RemoteError(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.number, self.message, self.data = error["code"], error["message"], error["data"]
        self.code = self.data["code"]


class Client:
    def __init__(self, cwd, env):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "cowfs", "serve"],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.heard = []
        """The messages that nobody has asked for yet."""
        self._ids = itertools.count(1)

    def say(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def message(self, method, /, **params):
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def start(self, method, /, **params):
        self.say(message := self.message(method, **params))
        return message["id"]

    def hear(self, is_wanted=lambda _: True):
        while not (wanted := [each for each in self.heard if is_wanted(each)]):
            line = self.process.stdout.readline()
            assert line, f"the server has ended, after {self.heard}"
            self.heard.append(json.loads(line))
        self.heard.remove(wanted[0])
        return wanted[0]

    def notice(self, method):
        return self.hear(lambda message: message.get("method") == method)["params"]

    def result(self, number):
        reply = self.hear(lambda message: message.get("id") == number)
        if "error" in reply:
            raise RemoteError(reply["error"])
        return reply["result"]

    def __call__(self, method, /, **params):
        return self.result(self.start(method, **params))

    def failure(self, method, /, **params):
        try:
            result = self(method, **params)
        except RemoteError as error:
            return error
        raise AssertionError(f"{method} gave {result}")

    def close(self):
        self.process.stdin.close()
        with self.process.stdout as rest:
            self.heard += map(json.loads, rest)
        return self.process.wait()
