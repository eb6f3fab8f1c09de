"""Named bundles of grants: what an agent, or a package manager, needs in order to work confined.

An agent's own directory is never given. It gets a private one, with copies of its settings and
its login, and only its sessions are bound there. So whatever else it writes, under a name that is
known today or not, is gone when it ends. docs/profiles.md gives the source of each fact.
"""

import glob
import os
import re
from collections.abc import Callable, Mapping

import msgspec

from cowfs.errors import UsageError
from cowfs.sandbox import locations
from cowfs.sandbox.logins import Login


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Paths are absolute, and one that does not exist is passed over.

    `private` directories are empty, writable and thrown away; the other paths lie over them.
    `copied` files are given as private copies, and each of `logins` is one of those, to be kept
    in step by `Renewals`. `prepare` is made first where it is missing, for its owner alone: a file
    with those contents, or for None a directory.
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
    logins: tuple[Login, ...] = ()
    prepare: dict[str, bytes | None] = {}


_LONGEST_SESSION_NAME = 200

# By Pi's name for a provider: the variables that hold its key, and its API and renewal hosts.
_PI_PROVIDERS = {
    "anthropic": (
        "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_OAUTH_TOKEN",
        "api.anthropic.com platform.claude.com",
    ),
    "cerebras": ("CEREBRAS_API_KEY", "api.cerebras.ai"),
    "deepseek": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
    "fireworks": ("FIREWORKS_API_KEY", "api.fireworks.ai"),
    "github-copilot": ("COPILOT_GITHUB_TOKEN", "*.githubcopilot.com api.github.com"),
    "google": ("GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    "groq": ("GROQ_API_KEY", "api.groq.com"),
    "kimi-coding": ("KIMI_API_KEY", "api.kimi.com auth.kimi.com"),
    "mistral": ("MISTRAL_API_KEY", "api.mistral.ai"),
    "openai": ("OPENAI_API_KEY", "api.openai.com auth.openai.com"),
    "openai-codex": ("", "chatgpt.com auth.openai.com"),
    "openrouter": ("OPENROUTER_API_KEY", "openrouter.ai"),
    "together": ("TOGETHER_API_KEY", "api.together.ai"),
    "vercel-ai-gateway": ("AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
    "xai": ("XAI_API_KEY", "api.x.ai auth.x.ai"),
    "zai": ("ZAI_API_KEY", "api.z.ai"),
}


def _claude(home: str, environ: Mapping[str, str], directory: str | None) -> Profile:
    moved = locations.named("CLAUDE_CONFIG_DIR", home, environ)
    own = moved or os.path.join(home, ".claude")
    login = Login(
        os.path.join(own, ".credentials.json"),
        ("accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt"),
    )
    sessions = _sessions(own, "projects", directory and re.sub("[^a-zA-Z0-9]", "-", directory))
    # Every later session reads this as instructions, also an unconfined one.
    memory = tuple(os.path.join(path, "memory") for path in sessions)
    return Profile(
        name="claude",
        private=(own,),
        allow_read=_below(
            own, "CLAUDE.md agents commands hooks local output-styles plugins rules skills"
        ),
        allow_write=sessions,
        deny_write=memory,
        prepare=dict.fromkeys(sessions + memory),
        copied=(
            login.path,
            os.path.join(moved or home, ".claude.json"),
            *_below(own, "settings.json keybindings.json"),
        ),
        logins=(login,),
        allow_env=(
            *("ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "MAX_THINKING_TOKENS"),
            *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
            "CLAUDE_CODE_OAUTH_TOKEN",
        ),
        allow_hosts=(
            *("api.anthropic.com", "platform.claude.com", "claude.ai"),
            *_hosts(environ, "ANTHROPIC_BASE_URL"),
        ),
        environment={"DISABLE_AUTOUPDATER": "1"},
    )


def _codex(home: str, environ: Mapping[str, str], directory: str | None) -> Profile:
    own = locations.named("CODEX_HOME", home, environ) or os.path.join(home, ".codex")
    login = Login(
        os.path.join(own, "auth.json"),
        ("id_token", "access_token", "refresh_token", "last_refresh"),
    )
    sessions = _below(own, "sessions")
    return Profile(
        name="codex",
        private=(own,),
        allow_read=(
            *_below(own, "AGENTS.md AGENTS.override.md packages prompts rules"),
            # One by one, since Codex writes its own into `skills/.system` at each start.
            *sorted(glob.glob(glob.escape(own) + "/skills/*")),
            *_below(home, ".agents/skills"),
        ),
        allow_write=sessions,
        prepare=dict.fromkeys(sessions),
        copied=(login.path, *_below(own, "config.toml hooks.json")),
        logins=(login,),
        allow_env=(
            *("OPENAI_*", "CODEX_HOME"),
            *("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
        ),
        allow_hosts=(
            *("api.openai.com", "auth.openai.com", "chatgpt.com"),
            *_hosts(environ, "OPENAI_BASE_URL"),
        ),
    )


def _pi(home: str, environ: Mapping[str, str], directory: str | None) -> Profile:
    own = locations.named("PI_CODING_AGENT_DIR", home, environ) or os.path.join(home, ".pi/agent")
    login = Login(os.path.join(own, "auth.json"), ("access", "refresh", "expires"))
    name = directory and "--" + re.sub(r"[/\\:]", "-", directory[1:]) + "--"
    sessions = _sessions(own, "sessions", name)
    stored = _keys(login.path)
    variables, hosts = ["PI_*"], []
    for provider, (keys, reached) in _PI_PROVIDERS.items():
        variables += keys.split()
        if provider in stored or any(map(environ.get, keys.split())):
            hosts += reached.split()
    return Profile(
        name="pi",
        private=(own,),
        allow_read=(
            *_below(own, "AGENTS.md AGENTS.override.md CLAUDE.md SYSTEM.md APPEND_SYSTEM.md"),
            *_below(own, "bin extensions git install npm prompts skills themes"),
            *_below(home, ".agents/skills"),
        ),
        allow_write=sessions,
        prepare=dict.fromkeys(sessions),
        copied=(
            login.path,
            *_below(own, "settings.json keybindings.json mcp.json trust.json"),
            *_below(own, "models.json models-store.json"),
        ),
        logins=(login,),
        allow_env=tuple(variables),
        allow_hosts=tuple(dict.fromkeys(hosts)),
        environment={"PI_SKIP_VERSION_CHECK": "1"},
    )


def _npm(home: str, environ: Mapping[str, str], directory: str | None) -> Profile:
    mirrors = _hosts(environ, "NPM_CONFIG_REGISTRY npm_config_registry")
    return Profile(name="npm", allow_hosts=("registry.npmjs.org", "registry.yarnpkg.com", *mirrors))


def _pip(home: str, environ: Mapping[str, str], directory: str | None) -> Profile:
    mirrors = _hosts(environ, "PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX")
    return Profile(name="pip", allow_hosts=("pypi.org", "files.pythonhosted.org", *mirrors))


_PROFILES: dict[str, Callable[[str, Mapping[str, str], str | None], Profile]] = {
    "claude": _claude,
    "codex": _codex,
    "pi": _pi,
    "npm": _npm,
    "pip": _pip,
}
NAMES = tuple(_PROFILES)


def find(name: str, home: str, environ: Mapping[str, str], directory: str | None = None) -> Profile:
    """`directory` is where the command starts. Claude Code and Pi file their sessions under it."""
    if name in _PROFILES:
        return _PROFILES[name](home, environ, directory)
    from difflib import get_close_matches

    hint = f"the profiles are {', '.join(NAMES)}"
    if near := get_close_matches(name.lower()[:100], NAMES, n=1, cutoff=0.7):
        hint = f"did you mean `{near[0]}`?"
    raise UsageError(f"unknown profile {name!r}", hint=hint)


def _below(directory: str, names: str) -> tuple[str, ...]:
    return tuple(os.path.join(directory, name) for name in names.split())


def _sessions(own: str, parent: str, name: str | None) -> tuple[str, ...]:
    if not name or len(os.fsencode(name)) > _LONGEST_SESSION_NAME:
        return ()
    return (os.path.join(own, parent, name),)


def _keys(path: str) -> set[str]:
    try:
        with open(path, "rb") as file:
            return set(msgspec.json.decode(file.read(), type=dict[str, msgspec.Raw]))
    except (OSError, ValueError, msgspec.DecodeError):
        return set()


def _hosts(environ: Mapping[str, str], variables: str) -> list[str]:
    """The servers at which the user has pointed a tool, each with its one port."""
    found = []
    for url in " ".join(environ.get(name, "") for name in variables.split()).split():
        if parts := re.match(r"http(s?)://(?:[^/]*@)?([a-zA-Z0-9.-]+)(?::(\d+))?(?:/|$)", url):
            found.append(f"{parts[2]}:{parts[3] or (443 if parts[1] else 80)}")
    return found
