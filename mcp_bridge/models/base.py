from typing import Any

from django.db import models, transaction


class Setting(models.Model):
    """Configuration. Every save and delete of a subclass lands in the audit log."""

    class Meta:
        abstract = True

    def save(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():  # Django would commit the change first, and only then signal for its event.
            super().save(*args, **options)


def service_choices() -> list[tuple[str, str]]:
    from mcp_bridge.service import all_services

    return [(service.key, service.title) for service in all_services()]


def gate_choices() -> list[tuple[str, str]]:
    from mcp_bridge.service import all_services

    return [(gate, f"{service.title}: {gate}") for service in all_services() for gate in service.gates]
