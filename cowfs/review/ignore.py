"""Decide which paths git would ignore, from the ignore files of any tree.

Patterns are translated here because pathspec departs from git on character classes, `**/` and
trailing white space, and raises on ranges that git accepts.
"""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

_MOST_COMPILED = 32
_STAR = b"*"
_SLASH = b"/"
_TOKEN = re.compile(
    rb"""\[ (?P<negated>[!^]?+)
            (?P<members> \]?+ (?: \\. | \[:[^]]*:\] | [^]\\] )*+ ) \]
       | \\. | .""",
    re.DOTALL | re.VERBOSE,
)
_MEMBER = re.compile(
    rb"\[:(?P<name>[^]]*):\] | (?P<low>\\.|.) (?:-(?P<high>\\.|.))?", re.DOTALL | re.VERBOSE
)
_UP_TO_TRAILING_SPACES = re.compile(rb"(?: *+(?:\\.?|[^ ]))*+", re.DOTALL)
_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}


@dataclass(frozen=True, slots=True)
class _Pattern:
    regex: bytes
    ignores: bool
    anchored: bool
    directories_only: bool


@dataclass(frozen=True, slots=True)
class _Rule:
    """Neighbouring patterns with the same effect, joined so that one match tries them all."""

    regex: re.Pattern[bytes]
    ignores: bool
    directories_only: bool
    start: int | None
    """Where in a path the ignore file's directory ends; None to match the last name alone."""


_Rules = tuple[_Rule, ...]
_Read = Callable[[bytes], bytes | None]


class IgnoreRules:
    """The ignore rules of one tree, which must not change meanwhile.

    `read` takes a path relative to the project, and gives None for anything but a regular file.
    With `earlier`, which reads an earlier tree, no change to an `info/exclude` ignores more.
    """

    def __init__(self, read: _Read, earlier: _Read | None = None) -> None:
        self._read = read
        self._earlier = earlier
        self._git_directories: dict[bytes, bytes] = {}
        # The rules in force inside each directory, strongest first; None inside an ignored one.
        self._inside: dict[bytes, _Rules | None] = {}

    def ignored(self, path: bytes, is_directory: bool) -> bool:
        """Whether git would ignore this path if it were untracked. So it does all of `.git`."""
        if not path:
            return False
        rules = self._rules_inside(path.rpartition(b"/")[0])
        return rules is None or _ignores(rules, path, is_directory)

    def repository(self, directory: bytes) -> tuple[bytes, bytes]:
        """The prefix of the nearest work tree that is not itself ignored, and its git directory."""
        self._rules_inside(directory)
        while directory and directory + b"/" not in self._git_directories:
            directory = directory.rpartition(b"/")[0]
        prefix = directory and directory + b"/"
        return prefix, self._git_directories[prefix]

    def _rules_inside(self, directory: bytes) -> _Rules | None:
        if not self._inside:
            self._inside[b""] = self._load(b"", ())
        unknown = []
        while directory not in self._inside:
            unknown.append(directory)
            directory = directory.rpartition(b"/")[0]
        rules = self._inside[directory]
        for below in reversed(unknown):
            if rules is not None:
                rules = None if _ignores(rules, below, True) else self._load(below + b"/", rules)
            self._inside[below] = rules
        return rules

    def _load(self, prefix: bytes, inherited: _Rules) -> _Rules:
        excludes = self._repository_excludes(prefix)
        if excludes is not None:
            inherited = _compile(excludes, len(prefix))
        text = self._read(prefix + b".gitignore")
        return _compile(text, len(prefix)) + inherited if text else inherited

    def _repository_excludes(self, prefix: bytes) -> bytes | None:
        """None unless a repository starts here, which the rules from above do not enter."""
        git = prefix + b".git"
        if prefix and self._read(git + b"/HEAD") is None:
            link = self._read(git)
            if link is None or not link.startswith(b"gitdir: "):
                return None
            target = link.removeprefix(b"gitdir: ").rstrip(b"\r\n")
            git = posixpath.normpath(posixpath.join(prefix, target))
            if git.partition(b"/")[0] in (b"", b".", b"..") or b"\0" in git:
                return b""
        self._git_directories[prefix] = git
        path = git + b"/info/exclude"
        text = self._read(path) or b""
        return _no_wider(text, self._earlier(path) or b"") if self._earlier else text


def glob_matcher(glob: bytes) -> Callable[[bytes, bool], bool] | None:
    """For a relative path and whether it is a directory's. None if the glob is broken."""
    pattern = _parse(b"\\" + glob if glob.startswith((b"!", b"#")) else glob)
    if pattern is None:
        return None
    regex = re.compile(pattern.regex, re.DOTALL)

    def matches(path: bytes, is_directory: bool) -> bool:
        start = 0 if pattern.anchored else path.rfind(b"/") + 1
        return (is_directory or not pattern.directories_only) and bool(regex.fullmatch(path, start))

    return matches


def _no_wider(text: bytes, earlier: bytes) -> bytes:
    """The earlier rules, less those that were removed, and with any new exceptions."""
    old, new = earlier.split(b"\n"), text.split(b"\n")
    was, stays = set(old), set(new)
    kept = [line for line in old if line in stays or line.startswith(b"!")]
    return b"\n".join(kept + [line for line in new if line not in was and line.startswith(b"!")])


def _ignores(rules: _Rules, path: bytes, is_directory: bool) -> bool:
    name = path.rfind(b"/") + 1
    if path[name:] == b".git":
        return True
    for rule in rules:
        if (is_directory or not rule.directories_only) and rule.regex.fullmatch(
            path, name if rule.start is None else rule.start
        ):
            return rule.ignores
    return False


@lru_cache(_MOST_COMPILED)
def _compile(text: bytes, start: int) -> _Rules:
    lines = text.removeprefix(b"\xef\xbb\xbf").split(b"\n")
    patterns = filter(None, map(_parse, reversed(lines)))
    rules = []
    for ignores, run in groupby(patterns, lambda pattern: pattern.ignores):
        alike: dict[tuple[bool, bool], list[bytes]] = {}
        for pattern in run:
            alike.setdefault((pattern.anchored, pattern.directories_only), []).append(pattern.regex)
        for (anchored, directories_only), regexes in alike.items():
            regex = re.compile(b"|".join(regexes), re.DOTALL)
            rules.append(_Rule(regex, ignores, directories_only, start if anchored else None))
    return tuple(rules)


def _parse(line: bytes) -> _Pattern | None:
    """None for a comment, a blank line or a broken pattern."""
    kept = _UP_TO_TRAILING_SPACES.match(line.removesuffix(b"\r").partition(b"\0")[0])
    if kept is None or line.startswith(b"#"):
        return None
    glob = kept[0].removeprefix(b"!").removesuffix(b"/")
    segments: list[list[bytes]] = [[]]
    for token in _TOKEN.finditer(glob.removeprefix(b"/")):
        atom = _atom(token)
        if atom is None:
            return None
        if atom == _SLASH:
            segments.append([])
        else:
            segments[-1].append(atom)
    if not all(segments):
        return None
    return _Pattern(
        regex=_path_regex(segments),
        ignores=not line.startswith(b"!"),
        anchored=b"/" in glob,
        directories_only=kept[0].endswith(b"/"),
    )


def _atom(token: re.Match[bytes]) -> bytes | None:
    """A star, a slash or the regex of one byte; None if the token is broken."""
    if token["members"] is not None:
        members = [_member(member) for member in _MEMBER.finditer(token["members"])]
        if not all(members):
            return None
        return b"(?!/)[%s%s]" % (b"^" if token["negated"] else b"", b"".join(members))
    if token[0] in (b"[", b"\\"):
        return None
    if token[0] == b"?":
        return b"[^/]"
    return _STAR if token[0] == _STAR else re.escape(token[0][-1:])


def _member(member: re.Match[bytes]) -> bytes:
    if member["name"] is not None:
        return _CLASSES.get(member["name"], b"")
    low, high = member["low"][-1], (member["high"] or member["low"])[-1]
    # In git a backward range still matches its first byte.
    return rb"\x%02x-\x%02x" % (low, max(low, high))


def _path_regex(segments: list[list[bytes]]) -> bytes:
    pieces = [b""]
    for position, atoms in enumerate(segments, start=1):
        last = position == len(segments)
        if len(atoms) > 1 and set(atoms) == {_STAR}:
            pieces.append(b"[^/]+" if last else b"")
        else:
            pieces[-1] += _name_regex(atoms) + (b"" if last else b"/")
    return _join(pieces, b"(?:[^/]+/)*")


def _name_regex(atoms: list[bytes]) -> bytes:
    pieces = [b""]
    for atom in atoms:
        if atom == _STAR:
            pieces.append(b"")
        else:
            pieces[-1] += atom
    return _join(pieces, b"[^/]*")


def _join(pieces: list[bytes], gap: bytes) -> bytes:
    """Each middle piece keeps its earliest match, or many stars would take exponential time."""
    if len(pieces) == 1:
        return pieces[0]
    middle = b"".join(b"(?>%s?%s)" % (gap, piece) for piece in pieces[1:-1])
    return pieces[0] + middle + gap + pieces[-1]
