"""The pieces that tools build results from."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Self, TypeVar, cast

from mcp_bridge.remote.redaction import redact_text

T = TypeVar("T")
U = TypeVar("U")

ROWS_WORTH_SHARING = 3
MAX_IMAGE_BYTES = 3_750_000  # Encoded, this is the 5 MB that models take.
_CUT_MARK = re.compile(r"…\[\+(\d{1,12}) chars\]\Z")


@dataclass(frozen=True)
class Kept(Generic[T]):
    """A value that says something even when it is false or empty, so nothing in it is left out."""

    value: T


@dataclass(frozen=True)
class Image:
    """A picture in a result. It reaches the client as an image block, and its place shows its type and size."""

    content: bytes
    media_type: str


class Rows(list[T]):
    """A result's main list, which is shown even when empty."""


class Clipped(str):
    """Text that was cut short. The object that holds it gains `truncated: true`."""


def clip(text: str | None, limit: int, skip: int = 0) -> str:
    """At most `limit` characters after the first `skip`; 0 means no limit."""
    text = text or ""
    if skip or 0 < limit < len(text):
        text = redact_text(text)[skip:]  # A cut through a secret would leave a part that nothing recognises.
    if not 0 < limit < len(text):
        return text
    earlier = _CUT_MARK.search(text, limit)  # A second cut counts what the first took too.
    return Clipped(f"{text[:limit]}…[+{(earlier.start() + int(earlier[1]) if earlier else len(text)) - limit} chars]")


def take(rows: Iterable[T], limit: int) -> tuple[list[T], bool]:
    """The first rows, and whether there are more. It reads one beyond the limit, so that this is a fact."""
    taken = list(islice(rows, limit + 1))
    return taken[:limit], len(taken) > limit


class Page(dict[str, Any], Generic[T]):
    """A list of rows under `key`, with `hasMore`. With `skip`, rendering adds the `nextSkip` that reads on."""

    def __init__(self, key: str, rows: Iterable[T], limit: int, skip: int | None = None, **extra: Any) -> None:
        shown, more = take(islice(rows, skip, None), limit)
        self.key, self.skip = key, skip
        super().__init__({key: Rows(shown), **extra, "hasMore": more or extra.get("hasMore", False)})
        self._rows: list[Any] = shown

    def shaped(self, shape: Callable[[list[T]], Iterable[U]]) -> "Page[U]":
        """For rows that cost requests to complete, which only those on the page are worth."""
        self[self.key] = self._rows = Rows(shape(self._rows))
        return cast("Page[U]", self)

    def sharing(self, *names: str) -> Self:
        """State once, under `common`, each of these fields whose value every row shares."""
        if len(self._rows) >= ROWS_WORTH_SHARING:
            first = self._rows[0]
            self["common"] = {
                name: first.get(name) for name in names if all(row.get(name) == first.get(name) for row in self._rows)
            }
            self.without(*self["common"])
        return self

    def without(self, *names: str | None) -> Self:
        """Leave out fields that the caller's own filter fixed. None is ignored."""
        for row in self._rows:
            for name in names:
                row.pop(name, None)
        return self


def unless(usual: object, value: T) -> T | None:
    """The value, unless it is the usual one and so says nothing."""
    return None if value == usual else value
