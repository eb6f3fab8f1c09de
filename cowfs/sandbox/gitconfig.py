"""The user's git identity and preferences, for a private home."""

import os
from collections.abc import Mapping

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
_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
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
    ignore: str | None = locations.xdg("XDG_CONFIG_HOME", home, environ)[0] + "/git/ignore"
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
    import subprocess

    search = [
        directory
        for directory in locations.listed("PATH", home, environ)
        if not (project and locations.within(directory, project))
    ]
    git = shutil.which("git", path=os.defpath) or shutil.which("git", path=":".join(search))
    if git is None:
        return {}
    variables = {
        name: path for name in _VARIABLES if (path := locations.named(name, home, environ))
    }
    try:
        answer = subprocess.run(
            [git, "config", "--global", "--includes", "--list", "--null"],
            cwd="/",
            env={"HOME": home, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    entries = (entry.partition(b"\n") for entry in answer.stdout.split(b"\0"))
    return {key: value if assigned else b"true" for key, assigned, value in entries}


def _entry(key: bytes, value: bytes) -> bytes:
    section, _, name = key.partition(b".")
    quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'[%s]\n\t%s = "%s"\n' % (section, name, quoted)
