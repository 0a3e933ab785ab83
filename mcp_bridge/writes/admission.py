"""The one locked step that settles whether a planned write is sent, held, or answered from the record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto

from django.utils import timezone

from mcp_bridge import Json
from mcp_bridge.models import AuditEvent, Decision, Mode, Outcome, Write
from mcp_bridge.writes import audit, caps
from mcp_bridge.writes.gates import Verdict

REPEAT_WINDOW = timedelta(minutes=10)
REQUEST_LASTS = timedelta(hours=24)


class Next(Enum):
    SEND = auto()
    ASK = auto()  # Newly held.
    WAIT = auto()  # Held before, and not yet answered.
    REPORT = auto()  # It has ended.
    REPORT_EARLIER = auto()  # Another call has dealt with it.


@dataclass
class Admission:
    asked: Write  # Not saved: this call's write, as it was planned just now.
    judge: Callable[[], Verdict]  # Asked under the lock, so that no intent follows the lockdown that forbids it.
    content: Json
    held: Write | None = None  # The write that this call is to finish.
    resending: Write | None = None  # The write that this call repeats on purpose.
    verdict: Verdict = field(init=False)
    write: Write = field(init=False)  # The row that answers the call.

    def settle(self) -> Next:
        with audit.locked_chain():
            self.verdict = self.judge()
            if self.verdict.mode == Mode.CLOSED:
                self.write = self.held or self.asked
                return self._refuse(self.verdict)
            if self.resending:
                Write.objects.filter(pk=self.resending.pk).update(unsettled=False)
            earlier = Write.objects.get(pk=self.held.pk) if self.held else self._twin()
            self.write = earlier or self.asked
            if earlier is None:
                return self._pass_gate(None)
            if earlier.outcome != Outcome.HELD or _was_sent(earlier):
                return Next.REPORT_EARLIER
            decision = Decision.objects.filter(write=earlier).first()
            if not (lapse := self._lapse(decision)):
                return self._pass_gate(decision)
            end(earlier, *lapse)
            if self.held or earlier.outcome == Outcome.DENIED:
                return Next.REPORT
            self.write = self.asked  # A repeat of a request that has lapsed asks anew.
            return self._pass_gate(None)

    def _twin(self) -> Write | None:
        twins = Write.objects.filter(fingerprint=self.asked.fingerprint, unsettled=True, expires__gt=timezone.now())
        return max(twins, key=lambda write: write.created, default=None)

    def _lapse(self, decision: Decision | None) -> tuple[Outcome, Json] | None:
        if decision and not decision.approved:
            return Outcome.DENIED, {}
        if (decision or self.write).expires <= timezone.now():
            return Outcome.EXPIRED, {}
        if (decision or self.write).digest != self.asked.digest:
            return Outcome.STALE, {"error": "The target or the request has changed since it was held."}
        if decision and self.verdict.second_person and not decision.second_person:
            return Outcome.STALE, {"error": f"Someone else must now approve it ({self.verdict.source})."}
        return None

    def _refuse(self, verdict: Verdict) -> Next:
        self.write.rule = verdict.source
        end(self.write, Outcome.REFUSED, {**self.content, "error": verdict.refusal})
        return Next.REPORT

    def _pass_gate(self, approval: Decision | None) -> Next:
        if limit := caps.exhausted(self.verdict):
            return self._refuse(limit)
        write, verdict = self.write, self.verdict
        write.rule = verdict.source
        if verdict.mode == Mode.CONFIRM and not approval:
            if write.outcome == Outcome.HELD:
                return Next.WAIT
            write.unsettled, write.expires = True, timezone.now() + REQUEST_LASTS
            request = {**self.content, "digest": write.digest, "secondPerson": verdict.second_person}
            audit.record(write, AuditEvent.Kind.HELD, Outcome.HELD, request)
            return Next.ASK
        caps.count(verdict)
        write.unsettled, write.expires = True, timezone.now() + REPEAT_WINDOW
        intent = {**self.content, "approvedBy": approval.by} if approval else self.content
        # Until an outcome is recorded it is unknown, which stays true if this process dies.
        audit.record(write, AuditEvent.Kind.INTENT, Outcome.UNKNOWN, intent)
        return Next.SEND


def end(write: Write, outcome: Outcome, content: Json) -> None:
    """Record that a write will not be sent, unless another process has dealt with it meanwhile."""
    with audit.locked_chain():
        if not write._state.adding:
            write.refresh_from_db(fields=["outcome"])
            if write.outcome != Outcome.HELD:
                return
        write.unsettled = False
        audit.record(write, AuditEvent.Kind.OUTCOME, outcome, content)


def expire_if_overdue(write: Write) -> None:
    if write.outcome == Outcome.HELD and write.expires <= timezone.now():
        end(write, Outcome.EXPIRED, {})


def _was_sent(write: Write) -> bool:
    """Asked of the log, which a server cannot change, so that an approval works once whatever the row says."""
    return AuditEvent.Kind.INTENT in AuditEvent.objects.filter(write_id=write.id).values_list("kind", flat=True)
