"""A write from call to result: plan, gate, intent, send, outcome."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.utils import timezone

from mcp_bridge import Json, logs
from mcp_bridge.calls import Call, pause
from mcp_bridge.errors import ToolError
from mcp_bridge.models import AuditEvent, Mode, Outcome, Write
from mcp_bridge.remote.redaction import MASK
from mcp_bridge.threads import together
from mcp_bridge.tools.invocation import Invocation
from mcp_bridge.tools.rendering import render
from mcp_bridge.tools.results import Kept
from mcp_bridge.writes import audit
from mcp_bridge.writes.execution import Execution, execute
from mcp_bridge.writes.gates import Gates, Verdict
from mcp_bridge.writes.plan import Plan

REPEAT_WINDOW = timedelta(minutes=10)
CUT_MARK = re.compile(r"…\[\+\d+ chars\]")


def run_write(invocation: Invocation, *, resending: Write | None = None) -> Any:
    call, tool = invocation.call, invocation.tool
    write = Write(service=call.service.key, tool=tool.name)
    previewing = str(invocation.raw.get("preview")).strip().lower() in ("true", "1")
    if not (previewing or tool.also_reads) and (
        verdict := Gates(call.service).closed_everywhere(tool.gate or "", tool.name)
    ):
        raise _refusal(write, verdict, {"arguments": invocation.storable})

    client = invocation.client
    client.writing = True
    if previewing or tool.also_reads:
        plan = invocation.run()
    else:
        plan, _ = together(invocation.run, client.identity)
    if not isinstance(plan, Plan):
        return plan
    _refuse_stand_ins(invocation.raw)
    scopes = [{**client.gate_scope(), "tool": [tool.name], **scope} for scope in plan.target.scopes]
    verdict = Gates(call.service).decide([tool.gate or "", *plan.gates], scopes)
    if previewing:
        return _preview(plan, verdict)

    write.identity, write.target, write.rule = client.identity().account, plan.target.label, verdict.source
    content = {"arguments": invocation.storable, "profile": client.profile.name, **plan.describe(), **plan.facts}
    if verdict.mode == Mode.CLOSED:
        raise _refusal(write, verdict, content)
    if not plan.steps:
        return {**plan.report([]), "unchanged": True}

    write.fingerprint = _fingerprint(invocation, write)
    pause()
    with audit.locked_chain():
        earlier = _unsettled_twin(write, resending)
        if not earlier:
            # Until an outcome is recorded it is unknown, which stays true if this process dies.
            write.outcome, write.unsettled = Outcome.UNKNOWN, True
            audit.record(write, AuditEvent.Kind.INTENT, {**content, "check": plan.check, "resends": resending})
    if earlier:
        return report_on(call, earlier, repeated=True)
    return _conclude(call, write, plan, execute(client, plan))


def report_on(call: Call, write: Write, *, repeated: bool = False) -> Json:
    """What came of an earlier write."""
    content = audit.content_of(write)
    if write.outcome == Outcome.APPLIED:
        _settle_on_delivery(call, write)
        note = "This was already applied, so nothing was sent again." if repeated else None
        return {**content.get("result", {}), "write": write.id, "note": note}
    error = _failure(write, content)
    if repeated:
        raise ToolError(f"Nothing was sent: the same call was made minutes ago. {error}", **error.facts)
    raise error


def _refuse_stand_ins(arguments: Json) -> None:
    text = json.dumps(arguments, ensure_ascii=False)
    if MASK in text:
        raise ToolError(
            f"The text holds {MASK}, which stands for a hidden secret and would overwrite it. Leave it out."
        )
    if mark := CUT_MARK.search(text):
        raise ToolError(f"The text holds {mark[0]}, the mark of a shortened read. Read it whole with body_limit=0.")


def _preview(plan: Plan[Any], verdict: Verdict) -> Json:
    described = plan.describe()
    return {
        "status": "preview",
        **described,
        "changes": [{**change, "form": None} for change in described["changes"]],
        "requests": Kept(described["requests"]),
        "gate": verdict.mode,
        "decidedBy": verdict.source,
        **(plan.preview() if plan.preview else {}),
    }


def _refusal(write: Write, verdict: Verdict, content: Json) -> ToolError:
    write.outcome, write.rule = Outcome.REFUSED, verdict.source
    content = {**content, "error": verdict.refusal}
    audit.record(write, AuditEvent.Kind.OUTCOME, content)
    return _failure(write, content)


def _fingerprint(invocation: Invocation, write: Write) -> str:
    secret = {name for name, parameter in invocation.tool.parameters.items() if parameter.arg.secret}
    defaults = {name: parameter.default for name, parameter in invocation.tool.parameters.items()}
    arguments = {name: value for name, value in (defaults | invocation.arguments).items() if name not in secret}
    parts = [invocation.client.roots[0], write.identity, write.tool, write.target, arguments]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def _unsettled_twin(write: Write, resending: Write | None) -> Write | None:
    if resending:
        Write.objects.filter(pk=resending.pk).update(unsettled=False)
    recent = Write.objects.filter(fingerprint=write.fingerprint, created__gte=timezone.now() - REPEAT_WINDOW)
    return recent.filter(unsettled=True).order_by("created").last()


def _conclude(call: Call, write: Write, plan: Plan[Any], execution: Execution) -> Json:
    write.outcome, write.unsettled = execution.outcome, execution.outcome != Outcome.FAILED
    result = _result(plan, execution) if write.outcome == Outcome.APPLIED else {}
    content = {"result": render(result).data, "error": execution.error, "steps": execution.steps}
    try:
        audit.record(write, AuditEvent.Kind.OUTCOME, content)
    except DatabaseError as fault:
        logs.warn("audit.fail", write=write.id, outcome=write.outcome, error=str(fault))
        result = {**result, "note": f"The audit log could not record the outcome and shows it as unknown: {fault}"}
    if write.outcome != Outcome.APPLIED:
        raise _failure(write, {**content, "check": plan.check})
    _settle_on_delivery(call, write)
    return {**result, "write": write.id}


def _result(plan: Plan[Any], execution: Execution) -> Mapping[str, Any]:
    try:
        return dict(plan.report(execution.replies))
    except Exception as fault:  # An error here would invite the caller to repeat a write that worked.
        logs.warn("report.fail", error=repr(fault))
        return {"status": Outcome.APPLIED, "note": f"It was applied, but reading the result failed. {plan.check}"}


def _settle_on_delivery(call: Call, write: Write) -> None:
    call.after_delivery.append(lambda: Write.objects.filter(pk=write.pk).update(unsettled=False))


def _failure(write: Write, content: Json) -> ToolError:
    message = content.get("error") or "No outcome was recorded: it is still being sent, or its process died."
    again = f"To send it again on purpose: finish_write write={write.id} resend=true."
    if write.outcome == Outcome.UNKNOWN:
        message += f" The write may or may not have been applied. {content.get('check', '')} {again}"
    elif write.outcome == Outcome.PARTIAL:
        message += f" Only some steps were applied. {content.get('check', '')}"
    steps = content.get("steps", [])
    return ToolError(message, status=write.outcome, write=write.id, steps=steps if len(steps) > 1 else None)
