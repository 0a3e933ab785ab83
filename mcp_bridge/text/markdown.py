from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def markdown_parser() -> MarkdownIt:
    """Raw HTML stays text, and a single newline is a line break, as people expect in a comment."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


_shared_parser = cache(markdown_parser)


def markdown_to_html(text: str) -> str:
    return str(_shared_parser().render(text)).strip()
