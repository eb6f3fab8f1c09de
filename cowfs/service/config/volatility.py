"""Which `volatile` patterns a project may add. Outside edits to what they match are unprotected."""

import os
import subprocess
from collections.abc import Iterable

from cowfs.review.patterns import Patterns
from cowfs.service.config.rules import has_wildcard

_PRECIOUS = (b"cowfs.toml", b".git/HEAD", b".git/config", b".git/index", b".env")
_GIT_SECONDS = 30


def objections(project: str, patterns: Iterable[str]) -> dict[str, str]:
    """For each pattern that could match somebody's work, why."""
    tracked = _tracked(project)
    found = {}
    for pattern in patterns:
        matches = Patterns([pattern]).matches
        if ".git" in pattern.split("/"):
            found[pattern] = "it covers part of .git"
        elif path := next(filter(matches, (*_PRECIOUS, *tracked)), None):
            found[pattern] = f"it covers {os.fsdecode(path)}"
        elif not tracked and has_wildcard(pattern.removeprefix("**/").removesuffix("/**")):
            found[pattern] = "it has a wildcard, and git tracks nothing here to check it against"
    return found


def _tracked(project: str) -> list[bytes]:
    # The repository's own configuration must get no command run.
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
    try:
        done = subprocess.run(
            ["git", "-C", project, "-c", "core.fsmonitor=", "ls-files", "-z"],
            env={**environment, "GIT_ALLOW_PROTOCOL": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return done.stdout.split(b"\0")[:-1]
