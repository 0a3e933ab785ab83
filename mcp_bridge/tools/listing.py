"""Which tools a client sees, and how they are described to it."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from mcp_bridge import Json
from mcp_bridge.calls import Caller
from mcp_bridge.env import setting
from mcp_bridge.errors import ToolError
from mcp_bridge.models import ServerOptions
from mcp_bridge.service import Service
from mcp_bridge.tools.declaration import Tool
from mcp_bridge.tools.names import listed
from mcp_bridge.writes.gates import Gates

PRESETS = {"everyday": {"everyday"}, "default": {"everyday", "default"}, "all": {"everyday", "default", "all"}}
FOLLOW_UP = "writes"  # This toolset comes with any write, which could not be finished without it.


@lru_cache(maxsize=32)
def chosen_tools(service: Service, toolsets: str) -> Mapping[str, Tool]:
    words = {word.strip().lower() for word in toolsets.split(",") if word.strip()}
    known = sorted({tool.toolset for tool in service.tools.values()})
    for word in sorted(words - {*known, *PRESETS}):
        raise ToolError(f"There is no toolset {word!r}. Choose from: {', '.join([*PRESETS, *known])}.")
    presets = {preset for word in words for preset in PRESETS.get(word, ())}
    chosen = [tool for tool in service.tools.values() if tool.toolset in words or tool.preset in presets]
    if any(tool.gate for tool in chosen):
        chosen += [tool for tool in service.tools.values() if tool.toolset == FOLLOW_UP]
    return {tool.name: tool for tool in chosen}


def toolsets_for(service: Service, caller: Caller) -> str:
    return (
        caller.toolsets
        or setting(f"{service.prefix}_TOOLSETS")
        or ServerOptions.of(service.key).toolsets
        or caller.default_toolsets
    )


def available_tools(service: Service, caller: Caller) -> dict[str, Tool]:
    """The tools that are listed. A write that is left out can still be called, and says why it is refused."""
    tools = list(chosen_tools(service, toolsets_for(service, caller)).values())
    if caller.read_only:
        tools = without_writes(tools)
    elif ServerOptions.of(service.key).hide_closed_tools:
        gates = Gates(service)
        tools = [t for t in tools if not t.gate or t.also_reads or not gates.closed_everywhere(t.gate, t.name)]
        if not any(tool.gate for tool in tools):
            tools = without_writes(tools)
    return {tool.name: tool for tool in tools}


def without_writes(tools: Iterable[Tool]) -> list[Tool]:
    return [tool for tool in tools if not tool.gate and tool.toolset != FOLLOW_UP]


def find_tool(service: Service, caller: Caller, name: str) -> Tool:
    available = chosen_tools(service, toolsets_for(service, caller))
    if name in available:
        return available[name]
    if name in service.tools:
        toolset = service.tools[name].toolset
        raise ToolError(f"{name} is in the toolset {toolset}, which is off. Add it to {service.prefix}_TOOLSETS.")
    raise ToolError(f"There is no tool {name[:100]!r}. Available: {listed(available)}.")


def describe_tools(service: Service, caller: Caller) -> list[Json]:
    routing = service.routing_arguments if service.has_several_profiles() else ()
    return [describe(tool, routing) for tool in available_tools(service, caller).values()]


def describe(tool: Tool, routing: tuple[str, ...] = ()) -> Json:
    properties = {name: parameter.schema() for name, parameter in tool.parameters.items()}
    schema: Json = {"type": "object", "properties": properties | {name: {"type": "string"} for name in routing}}
    if required := [name for name, parameter in tool.parameters.items() if parameter.required]:
        schema["required"] = required
    hints = {"readOnlyHint": True} if tool.read_only else {"readOnlyHint": False, "destructiveHint": tool.destructive}
    if tool.idempotent:
        hints["idempotentHint"] = True
    return {"name": tool.name, "description": tool.description, "inputSchema": schema, "annotations": hints}
