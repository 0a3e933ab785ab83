"""Sending a plan's steps, each at most once, and telling what came of them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mcp_bridge import Json
from mcp_bridge.errors import ToolError, Unavailable
from mcp_bridge.models import Outcome
from mcp_bridge.remote.client import Client, permit
from mcp_bridge.remote.messages import Reply, Request, fill
from mcp_bridge.writes.plan import Plan, Step


@dataclass
class Execution:
    replies: list[Reply] = field(default_factory=list)
    steps: list[Json] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        seen = {step["outcome"] for step in self.steps}
        if Outcome.UNKNOWN in seen:
            return Outcome.UNKNOWN
        if Outcome.APPLIED not in seen:
            return Outcome.FAILED
        return Outcome.APPLIED if len(seen) == 1 else Outcome.PARTIAL

    @property
    def error(self) -> str:
        return next((step["error"] for step in self.steps if "error" in step), "")


def execute(client: Client, plan: Plan[Any]) -> Execution:
    execution = Execution()
    stopped = False
    for number, step in enumerate(plan.steps, 1):
        told = {"outcome": "not sent"} if stopped else _send(client, step, execution.replies)
        execution.steps.append({"step": step.label or number, **told})
        if told["outcome"] == Outcome.UNKNOWN or (told["outcome"] == Outcome.FAILED and not plan.independent):
            stopped = True
    return execution


def _send(client: Client, step: Step, replies: list[Reply]) -> Json:
    try:
        request = _bound(step, replies)
    except (ToolError, LookupError, TypeError):
        return {"outcome": Outcome.FAILED, "error": "An earlier reply lacked a value that this step needs."}
    try:
        with permit(request):
            reply = client.send(request)
        if step.verify:
            step.verify(reply)
    except ToolError as error:
        if isinstance(error, Unavailable) and error.maybe_applied:
            return {"outcome": Outcome.UNKNOWN, "error": str(error)}
        return {"outcome": Outcome.FAILED, "error": str(step.explain(error) if step.explain else error)}
    except Exception as fault:  # Whatever broke, the request may have left.
        return {"outcome": Outcome.UNKNOWN, "error": f"{type(fault).__name__}: {fault}"}
    replies.append(reply)
    return {"outcome": Outcome.APPLIED, "id": _id_in(reply)}


def _bound(step: Step, replies: Sequence[Reply]) -> Request:
    request = step.request
    for binding in step.bindings:
        value = replies[binding.step].json()[binding.key]
        part, *path = binding.into
        if part == "url":
            request = replace(request, url=request.url.replace(str(path[0]), fill("{}", value)))
        else:
            request = replace(request, body=copy.deepcopy(request.body))
            holder = request.body
            for key in path[:-1]:
                holder = holder[key]
            holder[path[-1]] = value
    return request


def _id_in(reply: Reply) -> Any:
    """What a step made or changed, so that a caller can go on from a write that was only partly applied."""
    try:
        body = reply.json()
    except ToolError:
        return None
    return body.get("id") if isinstance(body, dict) else None
