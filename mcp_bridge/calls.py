"""One tool call and the client behind it, reachable from any thread that works on it."""

from __future__ import annotations

import itertools
import secrets
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mcp_bridge.errors import Cancelled

if TYPE_CHECKING:
    from mcp_bridge.models import Wait
    from mcp_bridge.service import Service

# Many processes share one log, so each counts from its own random start.
_request_ids = itertools.count(secrets.randbelow(10**8))


@dataclass
class Caller:
    """The client on the other end. Each interface overrides what its clients can do."""

    name: str
    patient: bool = False  # It will sit through a long call.
    takes_tasks: bool = False  # It takes a handle to a wait, and asks for the result later.
    toolsets: str = ""
    default_toolsets: str = "default"
    read_only: bool = False
    shows_pages: bool = False  # It can offer its user a web page.
    declined_page: bool = False  # This call repeats one whose page the user turned down.

    async def offer_page(self, url: str, message: str) -> bool:
        """Ask the user to open a page. False means that the call should return without waiting for them."""
        return False

    async def progress(self, done: float, total: float, message: str) -> None:
        """Tell the client that a long call is alive."""


@dataclass
class Call:
    service: Service
    caller: Caller
    req: int = field(default_factory=lambda: next(_request_ids))
    cancelled: threading.Event = field(default_factory=threading.Event)
    after_delivery: list[Callable[[], object]] = field(default_factory=list)
    task: Wait | None = None  # Set when the answer is a handle to this wait.

    def afresh(self) -> Call:
        """For work that goes on under this call's name whether or not the call is cancelled."""
        return Call(self.service, self.caller, self.req)


current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)


def pause(seconds: float = 0) -> None:
    """Sleep in a tool's thread, and stop that thread if its call was cancelled."""
    call = current_call.get()
    if call is None:
        time.sleep(max(seconds, 0))
    elif call.cancelled.wait(max(seconds, 0)):
        raise Cancelled
