"""From a tool and raw arguments to checked arguments and a client."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mcp_bridge import Json
from mcp_bridge.calls import Call
from mcp_bridge.errors import ToolError
from mcp_bridge.remote.client import Client
from mcp_bridge.remote.redaction import redact
from mcp_bridge.tools.arguments import check_arguments, is_given
from mcp_bridge.tools.declaration import Tool
from mcp_bridge.tools.listing import FOLLOW_UP
from mcp_bridge.writes import audit
from mcp_bridge.writes.reports import find_write


@dataclass
class Invocation:
    call: Call
    tool: Tool
    raw: Json  # As the caller gave them. Enough to run the tool again later.

    @property
    def arguments(self) -> Json:
        return self._checked[0]

    @cached_property
    def routing(self) -> Json:
        """A call about an earlier write goes the way that write went, unless it says otherwise."""
        if self._checked[1] or self.tool.toolset != FOLLOW_UP:
            return self._checked[1]
        earlier = find_write(self.call.service.key, self.arguments["write"])
        return dict(audit.content_of(earlier).get("routing", {}))

    @cached_property
    def client(self) -> Client:
        return self.call.service.connect(self.routing)

    @property
    def destination(self) -> str:
        """Where the call leads once this server's defaults and working folder have filled it in."""
        profile = self.client.profile
        defaults = {"project": profile.default_project, "repo": "", "team": profile.default_team}
        inside = (self.arguments.get(name) or usual for name, usual in defaults.items() if name in self.tool.parameters)
        return "/".join([self.client.roots[0], *map(str, filter(None, inside))])

    @property
    def storable(self) -> Json:
        given = {name: value for name, value in self.raw.items() if is_given(value)}
        own = self.tool.parameters
        return dict(redact(given | {name: own[name].storable(given[name]) for name in own.keys() & given.keys()}))

    def run(self) -> Any:
        if self.tool.first_parameter is Call:
            return self.tool.run(self.call, self.arguments)
        try:
            return self.tool.run(self.client, self.arguments)
        except ToolError as error:
            if not self.client.reconsider(error):
                raise
        return self.tool.run(self.client, self.arguments)

    @cached_property
    def _checked(self) -> tuple[Json, Json]:
        service = self.call.service
        own = service.expand_links(self.tool, dict(self.raw))
        routing = {name: own.pop(name) for name in service.routing_arguments if name in own}
        checked = check_arguments(self.tool.name, self.tool.parameters, own)
        routing |= {name: checked[name] for name in service.routing_hints if isinstance(checked.get(name), str)}
        return checked, {name: str(value).strip() for name, value in routing.items() if is_given(value)}
