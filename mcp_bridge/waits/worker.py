"""What a worker does on each tick: adopt the waits whose identity it has, and poll those that are due."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from django.db.models import QuerySet
from django.utils import timezone

from mcp_bridge import logs
from mcp_bridge.database import own_role
from mcp_bridge.errors import Cancelled, ServiceError, ToolError
from mcp_bridge.models.waits import Poll, Wait
from mcp_bridge.waits import polling, rows, subscriptions
from mcp_bridge.waits.live import LiveWait, rebuild

RESEND_SECONDS = 5  # A task that Redis lost is sent again after this. One that runs twice finds the lease taken.
STAND_ASIDE_SECONDS = 30


class Worker:
    """Its steps are named by `send`, which runs them as Celery tasks. They carry a row's key and nothing else."""

    STEPS = ("tick", "adopt", "poll", "release")

    def __init__(self, send: Callable[..., object], roles: Sequence[str] = ()) -> None:
        self._send = send
        # A row asks us to use our credential, so only roles that are trusted with it are served.
        self._roles = [own_role(), *roles]
        self._live: dict[str, LiveWait] = {}
        self._leaving: dict[str, LiveWait] = {}
        self._not_before: dict[tuple[str, object], float] = {}
        self._ticking = threading.Lock()

    def tick(self) -> None:
        with self._ticking:
            now = time.monotonic()
            self._not_before = {step: when for step, when in self._not_before.copy().items() if when > now}
            rows.clear_old_now_and_then()
            live = self._live.copy()
            wanted = set(Wait.objects.wanted().filter(owner__in=self._roles).values_list("pk", flat=True))
            for id in live.keys() - wanted:
                self._live.pop(id, None)
                live[id].call.cancelled.set()
                if live[id].watch.subscriber:
                    self._leaving[id] = live[id]
                    self._send("release", id)
            for id in wanted - live.keys():
                if self._may("adopt", id, STAND_ASIDE_SECONDS):
                    self._send("adopt", id)
            if ours := self._by_poll():
                self._start_polls(Poll.objects.filter(pk__in=ours))

    def adopt(self, id: str) -> None:
        if wait := Wait.objects.wanted().filter(pk=id, owner__in=self._roles).first():
            try:
                self._live[id] = rebuild(wait)
            except ToolError as error:
                logs.debug("wait.declined", wait.tool, reason=str(error))

    def poll(self, poll_id: int) -> None:
        live = self._by_poll().get(poll_id, [])
        try:
            if live:
                polling.poll_once(live, worker=True)
        except Cancelled:
            pass
        except ServiceError as error:
            for one in live:
                polling.fail(one.wait, error)
        except Exception as error:  # It may be our own sign-in or network that is at fault, so the caller gets a turn.
            logs.warn("wait.declined", live[0].wait.tool, reason=str(error))
            for one in live:
                self._not_before["adopt", one.wait.pk] = time.monotonic() + STAND_ASIDE_SECONDS
                self._live.pop(one.wait.pk, None)
        finally:
            self._not_before.pop(("poll", poll_id), None)

    def release(self, id: str) -> None:
        if live := self._leaving.pop(id, None):
            subscriptions.release(live)

    def _start_polls(self, polls: QuerySet[Poll]) -> None:
        now = timezone.now()
        for id, adopted, due, held_until in polls.values_list("pk", "adopted", "due", "held_until"):
            if not adopted:
                rows.change(Poll.objects.filter(pk=id), adopted=True)
            if max(due, held_until) <= now and self._may("poll", id, RESEND_SECONDS):
                self._send("poll", id)

    def _by_poll(self) -> dict[int, list[LiveWait]]:
        groups = defaultdict(list)
        for live in self._live.copy().values():
            groups[live.wait.poll_id].append(live)
        return groups

    def _may(self, step: str, key: object, then_not_for: float) -> bool:
        if (step, key) in self._not_before:
            return False
        self._not_before[step, key] = time.monotonic() + then_not_for
        return True
