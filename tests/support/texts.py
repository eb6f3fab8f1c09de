"""A text of twenty lines, for edits that do or do not overlap."""

from pathlib import Path

OURS_MARKER, THEIRS_MARKER = "<<<<<<< cowfs view", ">>>>>>> cowfs project"


def text(changed: dict[int, str] | None = None) -> str:
    """The text, with the lines of these numbers replaced. The first is 1."""
    return "".join((changed or {}).get(n, f"line {n}") + "\n" for n in range(1, 21))


def edit(path: Path, number: int, line: str) -> None:
    """Read the file, replace one line, and write it back in place."""
    lines = path.read_text().splitlines()
    lines[number - 1] = line
    path.write_text("\n".join(lines) + "\n")
