"""Amounts of bytes as people write them."""

import re

_UNITS = "bkmgt"


def parse_size(text: str) -> int | None:
    """Such as `500M`, `2 GiB` or `1.5tb`. Units are powers of 1024. None for anything else."""
    found = re.fullmatch(
        r"(\d{1,18}(?:\.\d{1,9})?)\s*(?:b|([kmgt])(?:i?b)?)?", text.strip().lower()
    )
    if found is None:
        return None
    return min(int(float(found[1]) * 1024 ** _UNITS.index(found[2] or "b")), 1 << 62)


def spell_size(size: int) -> str:
    """Exactly, in a form that `parse_size` reads."""
    power = max(power for power in range(len(_UNITS)) if size % 1024**power == 0) if size else 0
    return f"{size // 1024**power}{_UNITS[power].upper() if power else ''}"
