"""From a list of words to the one string that Windows starts. Each word stays text."""

import base64
import errno
import ntpath
import os
import re
import subprocess
from collections.abc import Mapping, Sequence

_BATCH = (".bat", ".cmd")
_PROGRAMS = ".COM;.EXE;.BAT;.CMD"
_POWERSHELLS = ("pwsh", "powershell")
_CMDLET = re.compile(r"[A-Za-z]+-[A-Za-z0-9]+")
_PARAMETER = re.compile(r"-[A-Za-z][A-Za-z0-9]*")
_SINGLE_QUOTES = re.compile("['\u2018-\u201b]")


def compose(argv: Sequence[str], directory: str, environment: Mapping[str, str]) -> str:
    """Programs start directly, batch files through cmd, scripts and cmdlets through PowerShell."""
    name, arguments = argv[0], argv[1:]
    program = find(name, directory, environment)
    suffix = ntpath.splitext(program or "")[1].lower()
    if program and suffix in _BATCH:
        system = environment.get("SYSTEMROOT", r"C:\Windows")
        return for_cmd(ntpath.join(system, "System32", "cmd.exe"), [program, *arguments])
    if program and suffix != ".ps1":
        return subprocess.list2cmdline([program, *arguments])
    shell = powershell(environment)
    if shell is None or not (program or _CMDLET.fullmatch(name)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    return for_powershell(shell, [program or name, *arguments])


def powershell(environment: Mapping[str, str]) -> str | None:
    return next(filter(None, (find(name, "", environment) for name in _POWERSHELLS)), None)


def find(name: str, directory: str, environment: Mapping[str, str]) -> str | None:
    """Unlike Windows, never in the current directory unless the name says so."""
    suffixes = [*environment.get("PATHEXT", _PROGRAMS).lower().split(";"), ".ps1"]
    suffixes = [each for each in suffixes if each in (".com", ".exe", ".ps1", *_BATCH)]
    if ntpath.splitext(name)[1].lower() in suffixes:
        suffixes = [""]
    path = (each.strip('"') for each in environment.get("PATH", "").split(";"))
    places = [directory] if ntpath.dirname(name) else filter(ntpath.isabs, path)
    candidates = (ntpath.join(place, name + suffix) for place in places for suffix in suffixes)
    return next(map(ntpath.normpath, filter(os.path.isfile, candidates)), None)


def for_cmd(cmd: str, argv: Sequence[str]) -> str:
    """Between quotes, cmd still acts on quotes, percent signs and line ends. Those are refused."""
    if any(re.search('["%\r\n]', word) for word in argv):
        raise OSError(errno.EINVAL, "a batch file cannot be given quotes, `%` or line ends")
    # The program that the batch file starts would take a last backslash for the quote's escape.
    words = " ".join('"' + re.sub(r"(\\+)$", r"\1\1", word) + '"' for word in argv)
    return f'"{cmd}" /d /v:off /s /c "{words}"'


def for_powershell(shell: str, argv: Sequence[str]) -> str:
    """Only a parameter's name goes unquoted, since PowerShell would else take it for a value."""
    words = " ".join(word if _PARAMETER.fullmatch(word) else _literal(word) for word in argv)
    script = (
        f"$ProgressPreference = 'SilentlyContinue'; & {words}; "
        "if ($?) { exit 0 }; if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1"
    )
    encoded = base64.b64encode(script.encode("utf-16-le", "surrogatepass")).decode()
    options = ["-NoLogo", "-NoProfile", "-OutputFormat", "Text", "-EncodedCommand", encoded]
    return subprocess.list2cmdline([shell, *options])


def _literal(word: str) -> str:
    return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", word) + "'"
