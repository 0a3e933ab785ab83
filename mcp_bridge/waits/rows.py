"""Changes to wait rows that need no credential, so the admin can make them too."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from mcp_bridge import Json
from mcp_bridge.models.waits import KEPT_FOR, Poll, Subscription, Wait
from mcp_bridge.remote.cache import shared
from mcp_bridge.tools.rendering import to_json
from mcp_bridge.waits import broker

CLEAR_EVERY_SECONDS = 600


def change(polls: QuerySet[Poll], **values: Any) -> int:
    """Update polls so that the processes watching them notice."""
    return polls.update(version=F("version") + 1, **values)


def end(wait: Wait, status: Wait.Status, result: Json | None = None) -> bool:
    """Whether this was the ending that counted. A wait ends once, however many processes race to end it."""
    text = to_json(result).encode(errors="backslashreplace").decode() if result else ""
    with transaction.atomic():
        change(Poll.objects.filter(pk=wait.poll_id))  # First, so that every transaction locks in the same order.
        ended = Wait.objects.open().filter(pk=wait.pk).update(status=status, ended=timezone.now(), result=text)
        Poll.objects.filter(pk=wait.poll_id).exclude(waits__status=Wait.Status.WAITING).update(state="")
    broker.announce(broker.CHANGED, [wait.poll_id])
    return bool(ended)


def topic_lines(service: str, topics: Iterable[str]) -> str:
    return "".join(f"\n{service} {topic}\n" for topic in topics)


def waits_on(service: str, topic: str) -> QuerySet[Wait]:
    return Wait.objects.wanted().filter(poll__topics__contains=topic_lines(service, [topic]))


def hint(service: str, topics: Iterable[str]) -> None:
    """Make the polls on these topics due. A lease or a pause that the service asked for still holds."""
    polls = {poll for topic in set(topics) for poll in waits_on(service, topic).values_list("poll", flat=True)}
    if change(Poll.objects.filter(pk__in=polls), due=timezone.now(), hinted=True):
        broker.announce(broker.DUE, polls)
        broker.announce(broker.CHANGED, polls)


def clear_old_now_and_then() -> None:
    if shared.get("waits cleared"):
        return
    shared.put("waits cleared", True, CLEAR_EVERY_SECONDS)
    now = timezone.now()
    Wait.objects.filter(Q(ended__lt=now - KEPT_FOR) | Q(deadline__lt=now - KEPT_FOR, ended=None)).delete()
    Poll.objects.filter(waits=None, due__lt=now - KEPT_FOR / 2).delete()
    Subscription.objects.filter(expires__lt=now).delete()
