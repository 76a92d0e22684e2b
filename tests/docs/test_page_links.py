"""Every relative link in the manual leads to a file, and every anchor to a heading."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from conftest import REPOSITORY
from markdown_it import MarkdownIt

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links_in(page):
    return [link for token in tokens_of(page) for child in token.children or []
            if (link := child.attrGet("href") or child.attrGet("src"))]


def anchors_in(page):
    """As GitHub makes them. Of headings that repeat, only the first can be linked to here."""
    tokens = tokens_of(page)
    headings = ["".join(child.content for child in text.children)
                for opening, text in zip(tokens, tokens[1:]) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in anchors_in(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert [link for link in links_in(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} - set(links_in(PAGES[0])) == set()


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `pub` command\n\n[a](#the-pub-command) [b](page.md#sub) ![c](gone.png)")
    assert [resolves(page, link) for link in links_in(page)] == [True, False, False]
