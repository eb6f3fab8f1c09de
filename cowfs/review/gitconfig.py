"""Git's configuration files, and which of their entries make git run a command."""

import re

Entries = dict[bytes, list[bytes]]
"""The values of each key in order. Keys are in lower case, but for their subsection."""

# Dots in a subsection make `.+` right for it. From git-config(1).
_RUNS = re.compile(
    rb"""core\.(?: hookspath | sshcommand | editor | askpass | gitproxy | alternaterefscommand
               | pager )
       | include\.path | includeif\..*\.path | init\.templatedir
       | sequence\.editor | interactive\.difffilter | diff\.external
       | diff\..*\.(?: command | textconv ) | merge\..*\.driver
       | filter\..*\.(?: clean | smudge | process )
       | (?: difftool | mergetool | browser | man | guitool )\..*\.(?: cmd | path )
       | credential\.(?:.*\.)?helper
       | gpg\.(?:.*\.)?(?: program | defaultkeycommand )
       | remote\..*\.(?: uploadpack | receivepack | vcs )
       | uploadpack\.packobjectshook | gc\.recentobjectshook | hook\..*\.command
       | sendemail\.(?:.*\.)?(?: smtpserver | sendmailcmd | tocmd | cccmd | headercmd )
       | imap\.tunnel | instaweb\.(?: httpd | browser | modulepath )
       | tar\..*\.command | trailer\..*\.(?: command | cmd )
       | protocol\.(?:ext\.)?allow
       | lfs\.(?: customtransfer\..*\.(?: path | args ) | extension\..*\.(?: clean | smudge ) )
    """,
    re.VERBOSE | re.DOTALL,
)
_RUNS_UNLESS_BOOLEAN = re.compile(rb"core\.fsmonitor|pager\..*", re.DOTALL)
_BOOLEANS = (b"true", b"false", b"yes", b"no", b"on", b"off", b"0", b"1")
_URL = re.compile(rb"(?:remote|submodule)\..*\.(?:push)?url", re.DOTALL)
# An alias needs no `!` to set an entry for its own run, or to use a verb that takes a command.
_ALIAS_RUNS = re.compile(
    rb"""^\s*(?: ! | -c\b ) | ^\s*-.*\s-c\b
       | --(?: config-env | exec | extcmd | (?:upload|receive)-pack )
       | \b(?: rebase | difftool )\b.*\s-\w*x | \bgrep\b.*\s(?: -\w*O | --open )
       | \bbisect\s+run\b | \bsubmodule\b.*\bforeach\b | \bfilter-branch\b""",
    re.VERBOSE | re.DOTALL,
)
_TOKEN = re.compile(
    rb"""[ \t\r\n]++ | [#;][^\n]*+
       | \[ (?P<section>[A-Za-z0-9.-]*+) (?: [ \t\r]++ "(?P<sub>(?:[^"\\\n]|\\[^\n])*+)" )? \]
       | (?P<name>[A-Za-z][A-Za-z0-9-]*+) [ \t]*+
         (?: = (?P<value> (?: [^"\\\n#;]++ | \\. | "(?:[^"\\\n]++|\\.)*+" )*+ ) | (?=\n) )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(rb'\\(.)|"', re.DOTALL)
_ESCAPES = {b"\n": b"", b"n": b"\n", b"t": b"\t", b"b": b"\b", None: b""}


def parse(text: bytes) -> Entries | None:
    """None if git would reject the file. A key without a value is `true`."""
    text = text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") + b"\n"
    entries: Entries = {}
    section, position = b"", 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            return None
        position = token.end()
        if token["section"] is not None:
            section = token["section"].lower() + b"."
            if token["sub"] is not None:
                section += re.sub(rb"\\(.)", rb"\1", token["sub"]) + b"."
        elif token["name"]:
            value = b"true" if token["value"] is None else _unquoted(token["value"])
            # Git's strings end at a NUL, so a subsection can spell the rest of a key.
            key = (section + token["name"].lower()).partition(b"\0")[0]
            entries.setdefault(key, []).append(value.partition(b"\0")[0])
    return entries


def new_commands(before: Entries, after: Entries) -> list[bytes]:
    """The keys that run a command or pull in other files, and did not do so before."""
    keys = []
    for key, values in after.items():
        former = before.get(key, [])
        fresh = set(values).difference(former)
        # The last value wins, so taking one away can wake another.
        if values[-1:] != former[-1:]:
            fresh.add(values[-1])
        if any(_runs(key.lower(), value) for value in fresh):
            keys.append(key)
    return keys


def _unquoted(value: bytes) -> bytes:
    return _QUOTING.sub(lambda found: _ESCAPES.get(found[1], found[1]), value.strip(b" \t\r"))


def _runs(key: bytes, value: bytes) -> bool:
    if key.startswith(b"url.ext::"):
        return True
    if key.startswith(b"alias."):
        return _ALIAS_RUNS.search(re.sub(rb"""["'\\]""", b"", value)) is not None
    if key.startswith(b"submodule.") and key.endswith(b".update"):
        return value.lstrip().startswith(b"!")
    if _URL.fullmatch(key):
        return value.lstrip().startswith(b"ext::")
    if _RUNS_UNLESS_BOOLEAN.fullmatch(key):
        return bool(value) and value.lower() not in _BOOLEANS
    # An empty value turns a command off, but for the place of the hooks.
    return _RUNS.fullmatch(key) is not None and (bool(value) or key == b"core.hookspath")
