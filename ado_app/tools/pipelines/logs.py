"""Reading a step's log as a stream, in memory that does not grow with the log."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from ado_app.client import Ado
from mcp_bridge import Json
from mcp_bridge.remote.messages import Query, Request
from mcp_bridge.remote.redaction import redact_text
from mcp_bridge.text.patterns import Pattern
from mcp_bridge.tools.results import Clipped, clip

T = TypeVar("T")

MAX_LOG_BYTES = 2 * 1024**3
MAX_LINE_READ = 100_000
MAX_LINE_SHOWN = 500
MAX_MATCHES = 50

_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;?]*[A-Za-z]|\r")


def read_lines(ado: Ado, url: str, consume: Callable[[Iterator[str]], T], query: Query | None = None) -> T:
    """`consume` gets the raw lines; `tidy` makes one fit to show."""
    request = Request("GET", url, query or {}, headers={"Accept": "text/plain"})
    return ado.stream(request, lambda chunks: consume(_lines(chunks)), MAX_LOG_BYTES)


def tidy(line: str) -> str:
    """Without its timestamp and colours, which would double the tokens."""
    return _NOISE.sub("", line)


def tail(ado: Ado, url: str, count: int, line_count: int | None = None) -> str:
    """The last lines. Knowing `line_count` saves fetching the rest."""
    # Whether the service counts lines from 0 or 1 is not documented, so ask for a few more.
    start = line_count - count - 2 if line_count and line_count > count + 3 else None
    last = read_lines(ado, url, lambda lines: deque(lines, maxlen=count + 1), {"startLine": start})
    text = "\n".join(clip(tidy(line), MAX_LINE_SHOWN) for line in list(last)[-count:])
    return Clipped(text) if len(last) > count else text


def grep(ado: Ado, url: str, pattern: Pattern) -> Json:
    def search(lines: Iterator[str]) -> Json:
        shown: list[str] = []
        matches = total = 0
        for total, line in enumerate(lines, 1):
            if pattern.found_in(text := tidy(line)):
                matches += 1
                if len(shown) < MAX_MATCHES:
                    shown.append(f"{total}: {clip(redact_text(text), MAX_LINE_SHOWN)}")
        return {"totalLines": total, "matches": matches, "lines": shown, "hasMore": matches > len(shown)}

    return read_lines(ado, url, search)


def _lines(chunks: Iterator[bytes]) -> Iterator[str]:
    unfinished = ""
    for text in codecs.iterdecode(chunks, "utf-8-sig", errors="replace"):
        *whole, unfinished = (unfinished + text).split("\n")
        unfinished = unfinished[:MAX_LINE_READ]
        yield from whole
    if unfinished:
        yield unfinished
