"""Finding the lines that match. Run as a program, it does so for its parent, and imports no cowfs.

A regular expression can take for ever, and holds the interpreter's lock meanwhile. Only in another
process can it be stopped.
"""

import faulthandler
import marshal
import re
import sys

LONGEST_LINE = 4096

Hit = tuple[int, int, str, list[str], list[str]]
"""The file's index, the line's number, its text, and the lines before and after it."""


def search(
    pattern: str, flags: int, context: int, files: list[bytes], most: int | None
) -> list[Hit]:
    matches, hits = re.compile(pattern, flags).search, list[Hit]()
    # A plain word can be looked for in a whole file, which is many times faster.
    is_plain = re.escape(re.sub(r"\\(\W)", r"\1", pattern)) == pattern
    for index, content in enumerate(files):
        text = content.decode(errors="surrogateescape")
        if not text or (is_plain and not matches(text)):
            continue
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        for at, line in enumerate(lines):
            if matches(line):
                before = _clipped(lines[max(0, at - context) : at])
                after = _clipped(lines[at + 1 : at + 1 + context])
                hits.append((index, at + 1, line[:LONGEST_LINE], before, after))
                if len(hits) == most:
                    return hits
    return hits


def _clipped(lines: list[str]) -> list[str]:
    return [line[:LONGEST_LINE] for line in lines]


def _serve() -> None:
    while size := int.from_bytes(sys.stdin.buffer.read(8)):
        seconds, *order = marshal.loads(sys.stdin.buffer.read(size))
        # Should the parent die, nobody else would end this process.
        faulthandler.dump_traceback_later(seconds, exit=True)
        reply = marshal.dumps(search(*order))
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(len(reply).to_bytes(8) + reply)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
