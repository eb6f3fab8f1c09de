"""Every setting there is."""

from msgspec import Struct

from cowfs.errors import UsageError
from cowfs.service.config.rules import (
    Adding,
    Bound,
    Free,
    Narrowing,
    Ranked,
    Rule,
    is_address,
    leaves_project,
    name_covers,
    path_covers,
)
from cowfs.service.config.setting import Value
from cowfs.service.config.values import (
    Age,
    Amount,
    Choice,
    Count,
    Entries,
    Kind,
    Origin,
    Size,
    Word,
    describe,
)


class Key(Struct, frozen=True):
    kind: Kind
    default: Value
    rule: Rule
    enforced: bool = True


MODE_ORDER = Ranked("git", "auto through", "private copy")

_MODE_ALIASES = {"cbcow-through": "through", "cbcow-private": "private", "copy-private": "copy"}
_PRINTABLE = r"[^\x00-\x1f\x7f\ud800-\udfff]+"
_PATHS = Entries("paths", _PRINTABLE)
_INNER_PATHS = Entries(
    "paths inside the project", rf"(?!(?:.*/)?\.\.(?:/|\Z))(?!~/)(?=.*[^./]){_PRINTABLE}"
)
_VARIABLES = Entries("names of variables", r"[A-Za-z0-9_*]+")


def _host(entry: str) -> str:
    from cowfs.sandbox.network.hosts import check

    return check(entry)


_HOSTS = Entries("host names", ".+", _host)

KEYS = {
    "mode": Key(
        Choice("auto", "through", "private", "copy", "git", aliases=_MODE_ALIASES),
        "auto",
        MODE_ORDER,
    ),
    "durability": Key(Choice("fast", "strict"), "fast", Ranked("fast", "strict")),
    "provider": Key(Choice("auto", "native", "pyfuse3", "refuse", "winfsp"), "auto", Free()),
    "from": Key(Origin(), None, Free()),
    "group_commit_ms": Key(Count(1000), 0, Free()),
    "quota": Key(Size("a quota", least=1), None, Bound(min)),
    "history.count": Key(Count(1_000_000), 128, Bound(max)),
    "history.age": Key(Age(), 30.0, Bound(max)),
    "history.size": Key(Size("the history's size", least=0), 1 << 30, Bound(max)),
    "review.mode": Key(Choice("task", "tool", "risky"), "task", Ranked("task", "risky", "tool")),
    "filesystem.volatile": Key(_INNER_PATHS, (), Adding()),
    "isolation": Key(
        Choice("none", "bubblewrap", "seatbelt", "container"),
        "none",
        Ranked("none", "bubblewrap seatbelt", "container"),
    ),
    "filesystem.allow_write": Key(_PATHS, (".",), Narrowing(path_covers, leaves_project)),
    "filesystem.deny_write": Key(_PATHS, (), Adding()),
    "filesystem.deny_read": Key(_PATHS, (), Adding()),
    "filesystem.allow_read": Key(_PATHS, (), Narrowing(path_covers, leaves_project)),
    # Any variable may hold a secret, which then passes only by its name.
    "env.allow": Key(_VARIABLES, (), Narrowing(name_covers, lambda _: True)),
    "network.mode": Key(
        Choice("deny", "allowlist", "allow"),
        "deny",
        Ranked("allow", "allowlist", "deny"),
    ),
    "network.allow": Key(_HOSTS, (), Narrowing(name_covers, is_address)),
    "network.deny": Key(_HOSTS, (), Adding()),
    "container.image": Key(Word("an image", r"\w[\w.:/@+-]{0,499}"), None, Free()),
    "container.engine": Key(Choice("auto", "podman", "docker"), "auto", Free()),
    "container.memory": Key(
        Size("a limit of memory, which is 6M or more", least=6 << 20), None, Bound(min)
    ),
    "container.cpus": Key(Amount(0.01, 4096), None, Bound(min)),
    "container.pids": Key(Count(4_000_000, least=1), None, Bound(min)),
    "unenforced": Key(Choice("refuse", "warn"), "refuse", Ranked("warn", "refuse")),
}
POLICY = tuple(KEYS)[tuple(KEYS).index("isolation") :]
"""Those that say what a command may do."""
TABLES = tuple(dict.fromkeys(key.partition(".")[0] for key in KEYS if "." in key))


def variable(key: str) -> str:
    return f"COWFS_{key.upper().replace('.', '_')}"


def flag(key: str) -> str:
    return f"--{key.replace('.', '-').replace('_', '-')}"


def spell(key: str, value: Value) -> str:
    return KEYS[key].kind.spell(value)


def unknown(key: str) -> UsageError:
    from difflib import get_close_matches

    folded = key.lower()[:100]
    known = [*KEYS, *TABLES]
    # A key under the wrong heading, as any top-level one is that was added at the file's end.
    last = folded.rpartition(".")[2]
    namesakes = [name for name in known if name.rpartition(".")[2] == last]
    near = get_close_matches(folded, known, n=1, cutoff=0.8) or namesakes
    near = near or get_close_matches(folded, known, n=1, cutoff=0.5)
    hint = "`cowfs config` lists the settings"
    if near:
        hint = f"did you mean `{near[0]}`?"
        if "." in key and near[0] in KEYS and "." not in near[0]:
            hint += " It goes above the first [table]"
    return UsageError(f"unknown setting {describe(key)}", hint=hint)
