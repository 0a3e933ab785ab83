import threading
import time
from collections.abc import Hashable
from typing import Any


class Cache:
    """A small in-memory store whose entries expire."""

    def __init__(self, max_entries: int = 512) -> None:
        self._entries: dict[Hashable, tuple[float, Any]] = {}
        self._max_entries = max_entries
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        expires, value = self._entries.get(key, (0.0, None))
        return value if expires > time.monotonic() else None

    def put(self, key: Hashable, value: Any, seconds: float) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = (time.monotonic() + seconds, value)
            if len(self._entries) > self._max_entries:
                del self._entries[next(iter(self._entries))]

    def clear(self) -> None:
        self._entries.clear()


shared = Cache()
