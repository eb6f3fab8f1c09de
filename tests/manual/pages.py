"""The manual's pages, and the blocks of code in them."""

import re
from dataclasses import dataclass

from tests.support.unprivileged import CHECKOUT

PAGES = sorted(
    path.relative_to(CHECKOUT).as_posix()
    for pattern in ("README.md", "docs/*.md", "integrations/*/README.md")
    for path in CHECKOUT.glob(pattern)
)
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    code: str

    def __str__(self):
        first = next(line for line in self.code.splitlines() if line not in ("", "import cowfs"))
        return f"{self.page}: {first.partition('  #')[0].strip()}"

    def entry(self, table, default=None):
        """A table's keys are the beginnings of blocks' names."""
        return next((table[key] for key in table if str(self).startswith(key)), default)


def text(page):
    return (CHECKOUT / page).read_text()


def blocks(language):
    return [
        Block(page, code)
        for page in PAGES
        for found, code in _FENCED.findall(text(page))
        if found == language
    ]


def prose(page):
    return _FENCED.sub("", text(page))
