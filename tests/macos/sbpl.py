"""A reader of the part of Seatbelt's language that cowfs writes. It fails on any other.

It is a model of Seatbelt: the last rule that matches decides.
"""

import re
from fnmatch import fnmatchcase

_TOKEN = re.compile(r'\s*(?:([()])|#?"([^"\\]*)"|([\w*-]+))')


def parse(text):
    stack, position = [[]], 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        position = token.end()
        if token[1] == "(":
            stack.append([])
        else:
            item = stack.pop() if token[1] else token[3] or token[2]
            stack[-1].append(item)
    [forms] = stack
    return forms


class Profile:
    def __init__(self, text, parameters):
        self.text, self.parameters = text, parameters
        version, *self._rules = parse(text)
        assert version == ["version", "1"]

    def allows(self, operation, path=None, **facts):
        """`facts` are by the names of filters, with `_` for `-`."""
        facts = {name.replace("_", "-"): value for name, value in facts.items()}
        facts["path"] = path and str(path)
        verdict = None
        for action, *rest in self._rules:
            filters = [self._holds(each, facts) for each in rest if isinstance(each, list)]
            named = (each for each in rest if isinstance(each, str))
            is_named = any(each == "default" or fnmatchcase(operation, each) for each in named)
            if is_named and (not filters or any(filters)):
                verdict = {"allow": True, "deny": False}[action]
        return verdict

    def _holds(self, form, facts):
        path = facts["path"] or ""
        match form:
            case ["require-all", *parts]:
                return False not in [self._holds(part, facts) for part in parts]
            case ["require-not", part]:
                return not self._holds(part, facts)
            case [kind, ["param", name]]:
                return self._holds([kind, self.parameters[name]], facts)
            case ["literal", text]:
                return path == text
            case ["subpath", text]:
                return path == text or path.startswith(text.rstrip("/") + "/")
            case ["regex", text]:
                return bool(re.search(text, path))
            case ["local" | "remote", "unix-socket", part]:
                return self._holds(part, facts)
            case ["local" | "remote" as end, "ip" | "tcp", address]:
                assert re.fullmatch(r"(\*|localhost):(\*|\d+)", address)  # It knows no other host.
                return fnmatchcase(facts.get(end, ""), address)
            case ["sysctl-name-prefix", text]:
                return facts.get("sysctl-name", "").startswith(text)
            case [
                "target" | "global-name" | "sysctl-name" | "extension" | "socket-domain"
                | "socket-protocol" | "iokit-registry-entry-class" as kind,
                text,
            ]:  # fmt: skip
                return facts.get(kind) == text
        raise AssertionError(f"unknown filter {form}")
