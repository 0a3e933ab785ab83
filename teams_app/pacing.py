"""Graph allows one request a second for each conversation, and one post a second for each person."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from mcp_bridge.calls import pause
from mcp_bridge.remote import cache

GAP_SECONDS = 1.0

_lock = threading.Lock()


@contextmanager
def turn(resource: Hashable, *, wait: bool = True) -> Iterator[None]:
    """Keep a gap after this process's last request for the resource. Without `wait`, only note this one."""
    while (left := _try_to_take(resource, wait)) > 0:
        pause(left)
    try:
        yield
    finally:
        _try_to_take(resource, wait=False)  # The service may have seen it only just before it answered.


def _try_to_take(resource: Hashable, wait: bool) -> float:
    with _lock:
        left = (cache.shared.get(("turn", resource)) or 0) - time.monotonic() if wait else 0
        if left <= 0:
            cache.shared.put(("turn", resource), time.monotonic() + GAP_SECONDS, GAP_SECONDS)
        return left
