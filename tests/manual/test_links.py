import re

import pytest

from tests.manual import pages
from tests.support.unprivileged import CHECKOUT


def anchors(path):
    headings = re.findall(r"^#+ (.*)", pages.prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", pages.PAGES)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", pages.prose(page)):
        name, _, anchor = link.partition("#")
        target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_readme_links_to_every_page():
    readme = pages.text("README.md")
    assert [page for page in pages.PAGES if page != "README.md" and page not in readme] == []
