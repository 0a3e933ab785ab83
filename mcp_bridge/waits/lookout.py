"""One thread that minds all the waits of this process: it hears them end, and polls whatever no worker does."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from django.db import connections
from django.utils import timezone

from mcp_bridge import logs
from mcp_bridge.errors import Cancelled, Unavailable
from mcp_bridge.models.waits import Poll, Wait
from mcp_bridge.waits import broker, polling, rows, subscriptions
from mcp_bridge.waits.live import LiveWait

GLANCE_SECONDS = 0.5
GLANCE_WITH_REDIS_SECONDS = 2
BREATH_SECONDS = 0.1  # Lets a burst of changes be read in one go.
HEARTBEAT = timedelta(seconds=10)
WANTED_FOR = 3 * HEARTBEAT
WORKERS_TURN = timedelta(seconds=3)  # How late a worker may be before this process polls.
LAST_POLL = timedelta(seconds=3)  # How long past a deadline the poll that falls on it is waited for.
POLLS_AT_ONCE = 16


@dataclass
class _Entry:
    live: LiveWait
    blocking: bool  # Its caller is on the line. A task's caller shows interest by asking for it.
    give_up_at: datetime
    judged_round: int
    over: Future[Wait | None] = field(default_factory=Future)

    @property
    def cancelled(self) -> bool:
        """Its row may still be open, if the database was down just then. It is left to lapse."""
        return self.live.call.cancelled.is_set()

    @property
    def on_the_line(self) -> bool:
        return self.blocking and not self.cancelled


@dataclass
class _Group:
    """The waits on one poll, and that poll as it was last read."""

    entries: dict[str, _Entry] = field(default_factory=dict)
    poll: Poll | None = None
    busy: bool = False


class Lookout:
    def __init__(self) -> None:
        self._groups: dict[int, _Group] = {}
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._running = False
        self._listener: broker.Listener | None = None
        self._pool = ThreadPoolExecutor(POLLS_AT_ONCE, thread_name_prefix="poll")
        self._next_heartbeat = timezone.now()

    def follow(self, live: LiveWait, *, blocking: bool) -> Future[Wait | None]:
        """The future gives the row once it has ended or nobody wants it, or None if it is gone."""
        wait = live.wait
        entry = _Entry(live, blocking, max(wait.deadline, timezone.now()) + LAST_POLL, wait.first_round - 1)
        with self._lock:
            group = self._groups.setdefault(wait.poll_id, _Group())
            entry = group.entries.setdefault(wait.pk, entry)
            group.poll = None
            if self._listener is None and broker.url():
                self._listener = broker.Listener(broker.CHANGED, self._heard)
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="lookout", daemon=True).start()
        self._wake.set()
        return entry.over

    def follows(self, wait: Wait) -> bool:
        return wait.pk in self._groups.get(wait.poll_id, _Group()).entries

    def cancel(self, live: LiveWait) -> None:
        """Returns at once, as a cancelled coroutine cannot wait. The process does not exit before it is done."""

        def cancel() -> None:
            rows.end(live.wait, Wait.Status.CANCELLED)
            subscriptions.release(live)

        live.call.cancelled.set()
        self._submit(cancel)

    def _heard(self, polls: set[int]) -> None:
        if any(poll in self._groups for poll in polls):
            self._wake.set()

    def _run(self) -> None:
        while True:
            self._wake.clear()
            with self._lock:
                self._groups = {id: group for id, group in self._groups.items() if group.entries}
                if not self._groups:
                    self._running = False
                    break
                groups = dict(self._groups)
            try:
                seconds = self._look(groups)
            except Exception as problem:  # The database may be back in a moment, and every wait hangs on this thread.
                logs.warn("wait.fail", error=f"{type(problem).__name__}: {problem}")
                connections.close_all()
                seconds = 1
            rested = time.monotonic() + (BREATH_SECONDS if len(groups) > 1 else 0)
            self._wake.wait(seconds)
            time.sleep(max(rested - time.monotonic(), 0))
        connections.close_all()

    def _look(self, groups: dict[int, _Group]) -> float:
        """Do what is due, and say how long nothing more will be."""
        now = timezone.now()
        if beat := now >= self._next_heartbeat:
            entries = [entry for group in groups.values() for entry in group.entries.copy().values()]
            rows.want([entry.live.wait.pk for entry in entries if entry.on_the_line], WANTED_FOR)
            self._next_heartbeat = now + HEARTBEAT
        idle = {id: group for id, group in groups.items() if not group.busy}  # Read first: a job may end meanwhile.
        versions = rows.versions(groups)
        self._read({id: g for id, g in groups.items() if beat or not g.poll or g.poll.version != versions.get(id)})
        glance = GLANCE_WITH_REDIS_SECONDS if self._listener and self._listener.connected else GLANCE_SECONDS
        moments = [self._act(group, now, id in idle) for id, group in groups.items()]
        return min([glance, *((moment - now).total_seconds() for moment in moments if moment)])

    def _read(self, changed: dict[int, _Group]) -> None:
        if not changed:
            return
        followed = {id: group.entries.copy() for id, group in changed.items()}
        polls = Poll.objects.defer("state").in_bulk(changed)
        waits = Wait.objects.filter(poll__in=changed)
        still_open, wanted = (set(some.values_list("pk", flat=True)) for some in (waits.open(), waits.wanted()))
        for poll_id, group in changed.items():
            group.poll = polls.get(poll_id)
            for id, entry in followed[poll_id].items():
                if id not in (still_open if entry.on_the_line else wanted):
                    row = Wait.objects.filter(pk=id).first()
                    del group.entries[id]
                    entry.live.call.cancelled.set()
                    if entry.live.watch.subscriber:
                        self._submit(partial(subscriptions.release, entry.live))
                    if entry.over.set_running_or_notify_cancel():
                        entry.over.set_result(row)

    def _act(self, group: _Group, now: datetime, idle: bool) -> datetime | None:
        """Start what a poll needs now, or say when it will next need something."""
        poll, entries = group.poll, [entry for entry in group.entries.copy().values() if not entry.cancelled]
        if poll is None or not entries:
            return None
        for entry in entries:
            if entry.give_up_at <= now:
                entry.give_up_at = now + HEARTBEAT
                self._submit(partial(_judge, [entry.live], last_chance=True))
        give_up_at = min(entry.give_up_at for entry in entries)
        if not idle:
            return give_up_at
        unjudged = [entry for entry in entries if entry.judged_round < poll.state_round]
        first_look = any(entry.live.wait.first_round > poll.round for entry in entries)
        turn = max(poll.due + WORKERS_TURN if poll.adopted and not first_look else poll.due, poll.held_until)
        for entry in unjudged:
            entry.judged_round = poll.state_round
        if unjudged:
            self._submit(partial(_judge, [entry.live for entry in unjudged]), group)
        elif turn <= now:
            self._submit(partial(_poll, entries), group)
        return min(give_up_at, turn) if turn > now else give_up_at

    def _submit(self, work: Callable[[], None], group: _Group | None = None) -> None:
        def job() -> None:
            try:
                work()
            except Exception as problem:
                logs.warn("wait.fail", error=f"{type(problem).__name__}: {problem}")
                time.sleep(1)  # The row is still due, and would be tried again at once.
            finally:
                connections.close_all()
                if group:
                    group.busy = False
                self._wake.set()

        if group:
            group.busy = True
        with suppress(RuntimeError):  # The process is exiting, and the rows outlive it.
            self._pool.submit(job)


def _poll(entries: list[_Entry]) -> None:
    try:
        if judged_round := polling.poll_once([entry.live for entry in entries]):
            for entry in entries:
                entry.judged_round = max(entry.judged_round, judged_round)
    except (Unavailable, Cancelled):
        pass
    except Exception as problem:
        for entry in entries:  # Another process's waits on this poll may have a credential that still works.
            polling.fail(entry.live.wait, problem)


def _judge(live: list[LiveWait], *, last_chance: bool = False) -> None:
    """Against the state as it is stored."""
    if poll := Poll.objects.filter(pk=live[0].wait.poll_id).first():
        for one in live:
            polling.settle(one, poll, last_chance=last_chance)


lookout = Lookout()
