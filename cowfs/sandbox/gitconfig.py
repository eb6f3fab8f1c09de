"""The user's git identity and preferences, for a private home."""

import os
import re
from collections.abc import Iterator, Mapping

from cowfs.sandbox import locations

# None of these names a program, a file or a credential. Signing is left out, as its keys are.
_HARMLESS = b"""
    user.name user.email user.useconfigonly author.name author.email committer.name committer.email
    init.defaultbranch core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace
    core.abbrev core.commentchar color.ui column.ui branch.sort tag.sort log.date commit.verbose
    diff.algorithm diff.renames diff.colormoved diff.mnemonicprefix merge.conflictstyle merge.ff
    pull.rebase pull.ff push.default push.autosetupremote fetch.prune rerere.enabled
    rebase.autosquash rebase.autostash rebase.updaterefs
"""
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MAX_DEPTH = 5
_IGNORE = ".config/git/ignore"
_PATIENCE = 10


def home_files(
    home: str, environ: Mapping[str, str], project: str | None = None
) -> dict[str, bytes]:
    """Contents by path in the home. `project` decides the user's `includeIf "gitdir:"`."""
    settings = _settings(home, environ, project)
    files = {}
    harmless = set(_HARMLESS.split())
    if kept := [_entry(key, value) for key, value in settings.items() if key in harmless]:
        files[".gitconfig"] = b"".join(kept)
    ignore: str | None = _in_xdg("ignore", home, environ)
    if (chosen := settings.get(b"core.excludesfile")) is not None:
        ignore = locations.absolute(os.fsdecode(chosen), home)
    if ignore and os.path.isfile(ignore):
        try:
            with open(ignore, "rb") as file:
                files[_IGNORE] = file.read()
        except OSError:
            pass  # git goes on without it too
    return files


def _settings(home: str, environ: Mapping[str, str], project: str | None) -> dict[bytes, bytes]:
    import shutil

    search = [
        directory
        for directory in locations.listed("PATH", home, environ)
        if not (project and locations.within(directory, project))
    ]
    git = shutil.which("git", path=os.pathsep.join([os.defpath, *search]))
    if git is None:
        return {}
    if chosen := locations.named("GIT_CONFIG_GLOBAL", home, environ):
        files = [chosen]
    else:
        files = [_in_xdg("config", home, environ), os.path.join(home, ".gitconfig")]
    return dict(entry for file in files for entry in _read(git, file, home, project, _MAX_DEPTH))


def _in_xdg(name: str, home: str, environ: Mapping[str, str]) -> str:
    return os.path.join(locations.xdg("XDG_CONFIG_HOME", home, environ)[0], "git", name)


def _read(
    git: str, file: str, home: str, project: str | None, depth: int
) -> Iterator[tuple[bytes, bytes]]:
    """Git parses, but includes are followed here: to decide one, it would read the project."""
    if not depth or not os.path.isfile(file):
        return
    import subprocess

    try:
        listing = subprocess.run(
            [git, "config", "--file", file, "--no-includes", "--list", "--null"],
            cwd="/",
            env={"GIT_DIR": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    beside = os.path.dirname(file)
    for entry in listing.split(b"\0"):
        key, assigned, value = entry.partition(b"\n")
        yield key, value if assigned else b"true"
        if _includes(os.fsdecode(key), beside, home, project):
            name = os.fsdecode(value)
            included = locations.absolute(name, home) or os.path.join(beside, name)
            yield from _read(git, included, home, project, depth - 1)


def _includes(key: str, beside: str, home: str, project: str | None) -> bool:
    condition = re.fullmatch(r"includeif\.gitdir(/i)?:(.+)\.path", key)
    if not (condition and project):
        return key == "include.path"
    pattern = condition[2]
    start = {"~/": home, "./": beside}.get(pattern[:2])
    if start:
        pattern = start + pattern[1:]
    elif not pattern.startswith("/"):
        pattern = "**/" + pattern
    if pattern.endswith("/"):
        pattern += "**"
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
    expression = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    flags = re.IGNORECASE if condition[1] else re.NOFLAG
    return re.fullmatch(expression, os.path.join(project, ".git"), flags) is not None


def _entry(key: bytes, value: bytes) -> bytes:
    section, _, name = key.partition(b".")
    quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'[%s]\n\t%s = "%s"\n' % (section, name, quoted)
