"""Running blocking work off the event loop, and several requests at once."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar, overload

from django.db import connections

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")

CALLS_AT_ONCE = 64
REQUESTS_AT_ONCE = 32

# Our own pool: the SDK reads stdin on the default one, so busy tools there would stall the whole server.
_tool_threads = ThreadPoolExecutor(CALLS_AT_ONCE, thread_name_prefix="tool")


async def in_thread(work: Callable[[], A]) -> A:
    return await asyncio.wrap_future(_tool_threads.submit(copy_context().run, _closing_connections, work))


def each(work: Callable[[A], B], items: Iterable[A], at_once: int = REQUESTS_AT_ONCE) -> list[B]:
    """`work` for every item, overlapped, in the items' order. The first failure in that order is raised."""
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    # A pool per use, so that nested uses cannot starve each other.
    pool = ThreadPoolExecutor(min(len(items), at_once))
    try:
        started = [pool.submit(copy_context().run, _closing_connections, work, item) for item in items]
        return [future.result() for future in started]
    finally:
        pool.shutdown(cancel_futures=True)


@overload
def together(a: Callable[[], A], b: Callable[[], B], /) -> tuple[A, B]: ...
@overload
def together(a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], /) -> tuple[A, B, C]: ...
@overload
def together(*jobs: Callable[[], Any]) -> tuple[Any, ...]: ...
def together(*jobs: Callable[[], Any]) -> tuple[Any, ...]:
    return tuple(each(lambda job: job(), jobs))


def _closing_connections(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    finally:
        connections.close_all()
