"""A wait whose caller holds a handle, and may bring it to another process than the one that gave it out."""

import json
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from mcp_bridge import Json
from mcp_bridge.database import own_role
from mcp_bridge.errors import ToolError, Unavailable
from mcp_bridge.models.waits import Poll, Wait
from mcp_bridge.service import Service
from mcp_bridge.tools.rendering import render
from mcp_bridge.waits import polling, rows
from mcp_bridge.waits.live import OtherIdentity, rebuild, reconnect
from mcp_bridge.waits.lookout import lookout

WANTED_FOR = timedelta(minutes=5)  # After the last request for it. Asking again takes the polling up again.


@dataclass
class Standing:
    wait: Wait
    status: str
    result: Json | None = None
    delay: str = ""

    @classmethod
    def of(cls, wait: Wait) -> "Standing":
        return cls(wait, wait.status, json.loads(wait.result or "null"), wait.poll.fault if wait.is_open else "")


def look_up(service: Service, handle: str) -> Standing | None:
    """None for a handle that is unknown, cleared or another identity's."""
    if not (wait := _find(service, handle)):
        return None
    try:
        if not lookout.follows(wait):
            reconnect(wait)
        if wait.is_open:
            _take_up(wait)
    except OtherIdentity:
        return None
    except Unavailable as fault:
        return Standing(wait, Wait.Status.WAITING, delay=render({"text": str(fault)}).data["text"])
    except ToolError as error:  # Not stored: nothing shows that this process speaks for the wait's owner.
        return Standing(wait, Wait.Status.FAILED, render({"error": str(error)}).data)
    return Standing.of(wait)


def cancel(service: Service, handle: str) -> bool:
    """Holding the handle is enough, so that a wait can be stopped while the service or the sign-in is down."""
    if wait := _find(service, handle):
        rows.end(wait, Wait.Status.CANCELLED)
    return wait is not None


def _find(service: Service, handle: str) -> Wait | None:
    if not (handle.isascii() and handle.isalnum()):
        return None
    waits = Wait.objects.select_related("poll").defer("poll__state")
    return waits.filter(pk=handle, service=service.key, owner=own_role()).first()


def _take_up(wait: Wait) -> None:
    now = timezone.now()
    if wait.wanted_until < now + WANTED_FOR * 0.9:
        rows.want([wait.pk], WANTED_FOR)
    if lookout.follows(wait):
        return
    try:
        live = rebuild(wait)
    except Unavailable:
        raise
    except ToolError as error:
        polling.fail(wait, error)
        wait.refresh_from_db()
        return
    rows.change(Poll.objects.filter(pk=wait.poll_id), due=now)
    lookout.follow(live, blocking=False)
