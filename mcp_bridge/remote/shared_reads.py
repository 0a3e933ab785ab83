"""Answering identical reads once, while one call plans many changes that need the same look-ups."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

from mcp_bridge.context import set_for_now
from mcp_bridge.remote.messages import Reply, Request


@dataclass
class _Read:
    lock: threading.Lock = field(default_factory=threading.Lock)
    reply: Reply | None = None


_reads: ContextVar[dict[str, _Read] | None] = ContextVar("shared reads", default=None)


def sharing_reads() -> AbstractContextManager[None]:
    return set_for_now(_reads, {})


def in_turn(key: object) -> AbstractContextManager[object]:
    """While reads are shared, work under the same key runs one at a time, which then costs no extra request."""
    reads = _reads.get()
    return nullcontext() if reads is None else reads.setdefault(repr(key), _Read()).lock


def read_once(request: Request, send: Callable[[], Reply]) -> Reply:
    if (reads := _reads.get()) is None:
        return send()
    read = reads.setdefault(repr(request), _Read())
    with read.lock:
        read.reply = read.reply or send()
        return read.reply
