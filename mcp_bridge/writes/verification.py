"""Checking that the audit log is as it was written."""

from mcp_bridge.errors import ToolError
from mcp_bridge.models import AuditContent, AuditEvent, ChainHead
from mcp_bridge.models.audit import GENESIS


def verify() -> ChainHead:
    """The head of the intact chain. Raises at the first event that does not fit."""
    head = ChainHead.objects.first() or ChainHead()
    sequence, previous = 0, GENESIS
    events = AuditEvent.objects.filter(sequence__lte=head.sequence).select_related("content").order_by("sequence")
    for event in events.iterator(chunk_size=2000):
        sequence += 1
        content: AuditContent | None = getattr(event, "content", None)
        if event.sequence != sequence:
            raise ToolError(f"Event {sequence} was removed.")
        if event.previous_hash != previous or event.hash != event.expected_hash():
            raise ToolError(f"Event {sequence} was edited or moved.")
        if content and content.digest() != event.content_digest:
            raise ToolError(f"The content of event {sequence} was edited.")
        previous = event.hash
    if (sequence, previous) != (head.sequence, head.hash):
        raise ToolError(f"The events after {sequence} were removed.")
    return head
