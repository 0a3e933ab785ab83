"""The tools that act on an earlier write. Every server has them."""

import json
from typing import Any

from mcp_bridge.calls import Call
from mcp_bridge.errors import ToolError
from mcp_bridge.models import Write
from mcp_bridge.remote.redaction import MASK
from mcp_bridge.tools.arguments import Name
from mcp_bridge.tools.declaration import tool
from mcp_bridge.tools.invocation import Invocation
from mcp_bridge.tools.listing import FOLLOW_UP, find_tool
from mcp_bridge.writes import audit
from mcp_bridge.writes.flow import report_on, run_write


@tool(FOLLOW_UP, side_effects=True, destructive=True)
def finish_write(call: Call, write: Name, resend: bool = False) -> Any:
    """Report what came of an earlier write. resend=true sends it again; first check that it did not land."""
    earlier = Write.objects.filter(pk=write.replace("\0", ""), service=call.service.key).first()
    if earlier is None:
        raise ToolError(f"There is no write {write!r}. Give the `write` value of an earlier result.")
    if not resend:
        return report_on(call, earlier)
    content = audit.content_of(earlier)
    if "arguments" not in content or MASK in json.dumps(content["arguments"]):
        Write.objects.filter(pk=earlier.pk).update(unsettled=False)
        raise ToolError("Its arguments were not stored in full. Repeat the original call, which will now be sent.")
    invocation = Invocation(call, find_tool(call.service, call.caller, earlier.tool), content["arguments"])
    if earlier.identity and invocation.client.identity().account != earlier.identity:
        raise ToolError(f"That write belongs to {earlier.identity}, who is not the one signed in here.")
    return run_write(invocation, resending=earlier)
