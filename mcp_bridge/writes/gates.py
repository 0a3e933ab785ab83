"""Deciding a gate from the rules in the database and the environment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcp_bridge.env import raw_setting
from mcp_bridge.models import GateRule, Mode
from mcp_bridge.service import Service
from mcp_bridge.writes.plan import UNKNOWN, Scope


@dataclass(frozen=True)
class Verdict:
    mode: Mode
    gate: str
    source: str  # The rule or variable that decided.
    remedy: str  # Who can change that, and how.

    @property
    def refusal(self) -> str:
        return f"The {self.gate} gate is closed ({self.source}). {self.remedy}"


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: verdict.mode.strictness)


class Gates:
    """The gates of one service as they stand now."""

    def __init__(self, service: Service, rules: Iterable[GateRule] | None = None) -> None:
        self.service = service
        self.rules = list(GateRule.objects.filter(gate__in=service.gates).order_by("pk") if rules is None else rules)

    def decide(self, gates: Iterable[str], scopes: Sequence[Scope]) -> Verdict:
        return strictest(self._decide_one(gate, scope) for gate in self._with_first(gates) for scope in scopes)

    def closed_everywhere(self, gate: str, tool: str) -> Verdict | None:
        """The refusal, if no target at all could get this tool through."""
        for needed in self._with_first([gate]):
            verdict, variable = self._decide_one(needed, {"tool": [tool]}), self._variable_verdict(needed)
            exceptions = (
                rule.gate == needed and rule.mode != Mode.CLOSED and rule.conditions.get("tool", tool) == tool
                for rule in self.rules
            )
            if variable and variable.mode == Mode.CLOSED:
                return variable
            if verdict.mode == Mode.CLOSED and not any(exceptions):
                return verdict
        return None

    def _with_first(self, gates: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([self.service.gates[0], *gates]))

    def _decide_one(self, gate: str, scope: Scope) -> Verdict:
        candidates = [rule for rule in self.rules if rule.gate == gate and _could_match(rule, scope)]
        certain = [rule for rule in candidates if all(scope[name] is not UNKNOWN for name in rule.conditions)]
        standing = [rule for rule in candidates if not any(_overrides(other, rule) for other in certain)]
        voices = [_rule_verdict(rule) for rule in standing]
        if variable := self._variable_verdict(gate):
            voices.append(variable)
        elif not certain:  # A rule that only might apply can tighten a gate, never open one.
            voices.append(self._silence(gate))
        return strictest(voices)

    def _variable_verdict(self, gate: str) -> Verdict | None:
        variable = self.service.gate_variable(gate)
        if not (value := raw_setting(variable).lower()):
            return None
        mode = Mode.OPEN if value == "true" else Mode.CLOSED
        remedy = f"Whoever configures this server can set {variable}=true."
        return Verdict(mode, gate, f"{variable}={value[:40]}", remedy)

    def _silence(self, gate: str) -> Verdict:
        variable = self.service.gate_variable(gate)
        remedy = f"A person can add a gate rule in the admin (`tollbridge web`) or set {variable}=true."
        return Verdict(Mode.CLOSED, gate, "no rule or variable opens it", remedy)


def _could_match(rule: GateRule, scope: Scope) -> bool:
    return all(
        (known := scope.get(name, ())) is UNKNOWN or wanted in (str(alias).casefold() for alias in known or ())
        for name, wanted in rule.conditions.items()
    )


def _overrides(rule: GateRule, other: GateRule) -> bool:
    """Both match, so conditions on the same dimension agree, whether they are written by name or by id."""
    return rule.conditions.keys() > other.conditions.keys()


def _rule_verdict(rule: GateRule) -> Verdict:
    remedy = "A policy owner can change that rule in the admin."
    return Verdict(Mode(rule.mode), rule.gate, f"rule {rule.pk}, {rule}", remedy)
