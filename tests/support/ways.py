"""The contract suite in another way than on the native mount: COWFS_TEST_WAY=pyfuse3, say.

To a test, a copy view is a private one and a git view a through one, as their changes show alike.
"""

import os
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

PROVIDERS = ("pyfuse3", "refuse")
STANDS_FOR = {"copy": "private", "git": "through"}
WAYS = (*PROVIDERS, *STANDS_FOR)
SUITES = ("tests/posix", "tests/mount")

WAY = os.environ.get("COWFS_TEST_WAY", "native")
EVERY = int(os.environ.get("COWFS_TEST_EVERY", "1"))
MOUNTS = WAY not in STANDS_FOR
SETTINGS = {"COWFS_PROVIDER": WAY} if WAY in PROVIDERS else {}
SETTINGS |= {name: os.environ[name] for name in ["COWFS_FUSE_BINDING"] if name in os.environ}

assert WAY in ("native", *WAYS), f"COWFS_TEST_WAY is one of {WAYS}"


def mode_option(mode):
    return WAY if STANDS_FOR.get(WAY) == mode else mode


def exclusions(way):
    """The reason by pattern. A pattern is a test's id after `tests/`; only `*` is special."""
    text = (Path(__file__).parent.parent / "contract" / f"{way}.toml").read_text()
    groups = tomllib.loads(text).get("excluded", [])
    groups = [group for group in groups if group.get("only_with", {}).items() <= SETTINGS.items()]
    return {pattern: group["reason"] for group in groups for pattern in group["tests"]}


def matches(nodeid, pattern):
    return fnmatchcase(nodeid.removeprefix("tests/"), pattern.replace("[", "[[]"))


def chosen(items):
    """Those that run in this way."""
    if WAY == "native":
        return items
    patterns = exclusions(WAY)

    def applies(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        mode = parameters.get("place", parameters.get("mode"))
        mode = "private" if mode == "published" else mode
        if mode == "plain" or (mode and not MOUNTS and mode != STANDS_FOR[WAY]):
            return False
        return not any(matches(item.nodeid, pattern) for pattern in patterns)

    return list(filter(applies, items))[::EVERY]
