from django.db import models

from mcp_bridge.models.base import Setting, gate_choices

DIMENSIONS = (
    "organization",
    "project",
    "repository",
    "pipeline",
    "branch",
    "environment",
    "team",
    "channel",
    "chat",
    "notes_to_self",
    "outsiders",
    "tool",
    "profile",
)


class Mode(models.TextChoices):
    """From the loosest to the strictest."""

    OPEN = "open"
    CLOSED = "closed"

    @property
    def strictness(self) -> int:
        return list(Mode).index(self)


def _name_or_id() -> "models.CharField[str, str]":
    return models.CharField(max_length=300, blank=True)


def _yes_or_no(label: str) -> "models.CharField[str, str]":
    return models.CharField(label, max_length=3, blank=True, choices=[("yes", "Yes"), ("no", "No")])


class GateRule(Setting):
    """Sets a gate's mode for the writes that meet all of its conditions."""

    gate = models.CharField(max_length=20, choices=gate_choices)
    mode = models.CharField(max_length=10, choices=Mode)
    organization = _name_or_id()
    project = _name_or_id()
    repository = _name_or_id()
    pipeline = _name_or_id()
    branch = _name_or_id()
    environment = _name_or_id()
    team = _name_or_id()
    channel = _name_or_id()
    chat = _name_or_id()
    notes_to_self = _yes_or_no("notes to self")
    outsiders = _yes_or_no("outsiders present")
    tool = _name_or_id()
    profile = _name_or_id()

    def __str__(self) -> str:
        where = " and ".join(f"{name} is {getattr(self, name)}" for name in self.conditions)
        return f"{self.gate}: {self.mode} {f'where {where}' if where else 'everywhere'}"

    @property
    def conditions(self) -> dict[str, str]:
        return {name: value.strip().casefold() for name in DIMENSIONS if (value := getattr(self, name))}
