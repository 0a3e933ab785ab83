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
from mcp_bridge.waits.held import Held, rebuild

RESEND_SECONDS = 5  # A task that Redis lost is sent again after this. One that runs twice finds the lease taken.
STAND_ASIDE_SECONDS = 30


class Worker:
    """Its steps are named by `send`, which runs them as Celery tasks. They carry a row's key and nothing else."""

    STEPS = ("tick", "adopt", "poll", "release")

    def __init__(self, send: Callable[..., object], roles: Sequence[str] = ()) -> None:
        self._send = send
        # A row asks us to use our credential, so only roles that are trusted with it are served.
        self._roles = [own_role(), *roles]
        self._held: dict[str, Held] = {}
        self._leaving: dict[str, Held] = {}
        self._not_before: dict[tuple[str, object], float] = {}
        self._ticking = threading.Lock()

    def tick(self) -> None:
        with self._ticking:
            now = time.monotonic()
            self._not_before = {step: when for step, when in self._not_before.copy().items() if when > now}
            rows.clear_old_now_and_then()
            held = self._held.copy()
            wanted = set(Wait.objects.wanted().filter(owner__in=self._roles).values_list("pk", flat=True))
            for id in held.keys() - wanted:
                self._held.pop(id, None)
                held[id].call.cancelled.set()
                if held[id].watch.subscriber:
                    self._leaving[id] = held[id]
                    self._send("release", id)
            for id in wanted - held.keys():
                if self._may("adopt", id, STAND_ASIDE_SECONDS):
                    self._send("adopt", id)
            if ours := self._by_poll():
                self._start_polls(Poll.objects.filter(pk__in=ours))

    def adopt(self, id: str) -> None:
        if wait := Wait.objects.wanted().filter(pk=id, owner__in=self._roles).first():
            try:
                self._held[id] = rebuild(wait)
            except ToolError as error:
                logs.debug("wait.declined", wait.tool, reason=str(error))

    def poll(self, poll_id: int) -> None:
        held = self._by_poll().get(poll_id, [])
        try:
            if held:
                polling.poll_once(held, worker=True)
        except Cancelled:
            pass
        except ServiceError as error:
            for one in held:
                polling.fail(one.wait, error)
        except Exception as error:  # It may be our own sign-in or network that is at fault, so the caller gets a turn.
            logs.warn("wait.declined", held[0].wait.tool, reason=str(error))
            for one in held:
                self._not_before["adopt", one.wait.pk] = time.monotonic() + STAND_ASIDE_SECONDS
                self._held.pop(one.wait.pk, None)
        finally:
            self._not_before.pop(("poll", poll_id), None)

    def release(self, id: str) -> None:
        if held := self._leaving.pop(id, None):
            subscriptions.release(held)

    def _start_polls(self, polls: QuerySet[Poll]) -> None:
        now = timezone.now()
        for id, adopted, due, held_until in polls.values_list("pk", "adopted", "due", "held_until"):
            if not adopted:
                rows.change(Poll.objects.filter(pk=id), adopted=True)
            if max(due, held_until) <= now and self._may("poll", id, RESEND_SECONDS):
                self._send("poll", id)

    def _by_poll(self) -> dict[int, list[Held]]:
        groups = defaultdict(list)
        for held in self._held.copy().values():
            groups[held.wait.poll_id].append(held)
        return groups

    def _may(self, step: str, key: object, then_not_for: float) -> bool:
        if (step, key) in self._not_before:
            return False
        self._not_before[step, key] = time.monotonic() + then_not_for
        return True
