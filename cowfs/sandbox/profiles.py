"""Named bundles of grants: what an agent, or a package manager, needs in order to work confined.

An agent's own directory is never given. It gets a private one, into which its login and its
sessions are bound and its settings copied. So whatever else it writes there, under a name that
is known today or not, is gone when it ends.
"""

import os
from collections.abc import Callable, Mapping

from msgspec import Struct

from cowfs.errors import UsageError
from cowfs.sandbox import locations


class Profile(Struct, frozen=True, kw_only=True):
    """Paths are absolute, and one that does not exist is passed over.

    `private` directories are empty, writable and thrown away; the other paths lie over them.
    `copied` files are given as private copies. `prepare` is made first where it is missing, for
    its owner alone: a file with those contents, or for None a directory.
    """

    name: str
    allow_read: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    deny_write: tuple[str, ...] = ()
    allow_env: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    private: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()
    prepare: dict[str, bytes | None] = {}


def _below(directory: str, names: str) -> tuple[str, ...]:
    return tuple(os.path.join(directory, name) for name in names.split())


def _claude(home: str, environ: Mapping[str, str]) -> Profile:
    moved = locations.named("CLAUDE_CONFIG_DIR", home, environ)
    own = moved or os.path.join(home, ".claude")
    login, sessions = _below(own, ".credentials.json projects")
    return Profile(
        name="claude",
        private=(own,),
        allow_read=_below(own, "CLAUDE.md agents commands skills rules hooks plugins local"),
        allow_write=(login, sessions),
        copied=(os.path.join(moved or home, ".claude.json"), *_below(own, "settings.json")),
        prepare={login: b"{}", sessions: None},
        allow_env=("ANTHROPIC_*", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_*"),
        allow_hosts=("api.anthropic.com", "claude.ai", "platform.claude.com"),
        environment={"DISABLE_AUTOUPDATER": "1"},
    )


def _codex(home: str, environ: Mapping[str, str]) -> Profile:
    own = locations.named("CODEX_HOME", home, environ) or os.path.join(home, ".codex")
    login, sessions = _below(own, "auth.json sessions")
    return Profile(
        name="codex",
        private=(own,),
        allow_read=_below(own, "AGENTS.md prompts rules"),
        allow_write=(login, sessions),
        copied=_below(own, "config.toml"),
        prepare={sessions: None},
        allow_env=("OPENAI_*", "OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_HOME"),
        allow_hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
    )


def _pi(home: str, environ: Mapping[str, str]) -> Profile:
    own = locations.named("PI_CODING_AGENT_DIR", home, environ) or os.path.join(home, ".pi/agent")
    login, sessions = _below(own, "auth.json sessions")
    return Profile(
        name="pi",
        private=(own,),
        allow_read=_below(own, "AGENTS.md extensions skills prompts themes"),
        allow_write=(login, sessions),
        copied=_below(own, "settings.json models.json"),
        prepare={login: b"{}", sessions: None},
        allow_env=("PI_*", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"),
        allow_hosts=("api.anthropic.com", "api.openai.com"),
    )


def _pip(home: str, environ: Mapping[str, str]) -> Profile:
    return Profile(name="pip", allow_hosts=("pypi.org", "files.pythonhosted.org"))


def _npm(home: str, environ: Mapping[str, str]) -> Profile:
    return Profile(name="npm", allow_hosts=("registry.npmjs.org", "registry.yarnpkg.com"))


_PROFILES: dict[str, Callable[[str, Mapping[str, str]], Profile]] = {
    "claude": _claude,
    "codex": _codex,
    "pi": _pi,
    "npm": _npm,
    "pip": _pip,
}
NAMES = tuple(_PROFILES)


def find(name: str, home: str, environ: Mapping[str, str]) -> Profile:
    if name in _PROFILES:
        return _PROFILES[name](home, environ)
    from difflib import get_close_matches

    hint = f"the profiles are {', '.join(NAMES)}"
    if near := get_close_matches(name.lower()[:100], NAMES, n=1):
        hint = f"did you mean `{near[0]}`?"
    raise UsageError(f"unknown profile {name!r}", hint=hint)
