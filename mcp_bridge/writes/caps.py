"""Hourly limits. Both steps run under the chain's lock, which makes the count exact across processes."""

from datetime import timedelta

from django.utils import timezone

from mcp_bridge.models import Mode, RuleUse
from mcp_bridge.text.times import stamp
from mcp_bridge.writes.gates import Verdict

HOUR = timedelta(hours=1)


def exhausted(verdict: Verdict) -> Verdict | None:
    """The refusal, if one of the verdict's limits has been reached."""
    for rule in sorted(verdict.caps, key=lambda rule: rule.pk):
        limit = rule.writes_per_hour or 0
        recent = RuleUse.objects.filter(rule_number=rule.pk, at__gt=timezone.now() - HOUR).order_by("-at")
        for blocking in recent[limit - 1 : limit]:
            remedy = f"Try again after {stamp(blocking.at + HOUR)}, or ask a policy owner to raise it in the admin."
            return Verdict(Mode.CLOSED, rule.gate, f"rule {rule.pk}, {rule}, reached its {limit} an hour", remedy)
    return None


def count(verdict: Verdict) -> None:
    RuleUse.objects.bulk_create(RuleUse(rule_number=rule.pk) for rule in verdict.caps)
