from mcp_bridge.models import Lockdown
from mcp_bridge.writes import audit


def lock_down(by: str, reason: str) -> Lockdown:
    """The lockdown in force, which is an earlier one if there is any."""
    with audit.locked_chain():
        return Lockdown.objects.first() or Lockdown.objects.create(by=by, reason=audit.as_metadata(reason))
