"""Serving one service's tools over stdio, to clients of either protocol era."""

import asyncio
import base64
from dataclasses import dataclass, field, replace
from typing import Any

import mcp_types as types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from mcp_bridge import VERSION, Json, logs
from mcp_bridge.calls import Caller
from mcp_bridge.crashes import as_tool_error
from mcp_bridge.database import ensure_database
from mcp_bridge.server import tasks
from mcp_bridge.server.elicitation import Elicitation
from mcp_bridge.server.tool_changes import ToolChanges
from mcp_bridge.service import Service
from mcp_bridge.threads import in_thread
from mcp_bridge.tools.dispatch import Answer, dispatch
from mcp_bridge.tools.listing import chosen_tools, describe, describe_tools, without_writes

Context = ServerRequestContext[Any, Any]


@dataclass
class McpCaller(Caller):
    context: Context | None = field(default=None, repr=False)
    elicitation: Elicitation | None = field(default=None, repr=False)

    def during(self, context: Context) -> "McpCaller":
        client = context.session.client_params
        name = f"{client.client_info.name} {client.client_info.version}" if client else "unnamed MCP client"
        patient = "progress_token" in (context.meta or {})
        elicitation = Elicitation(context)
        return replace(
            self,
            name=name,
            patient=patient,
            takes_tasks=tasks.takes_tasks(context),
            shows_pages=elicitation.possible,
            declined_page=elicitation.declined,
            context=context,
            elicitation=elicitation,
        )

    async def offer_page(self, url: str, message: str) -> bool:
        return self.elicitation is not None and await self.elicitation.offer(url, message)

    async def progress(self, done: float, total: float, message: str) -> None:
        if self.context:
            await self.context.session.report_progress(done, total, message)


def build_server(service: Service, caller: McpCaller) -> Server[Any]:
    changes = ToolChanges()

    async def list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        listing_for = caller.during(context)
        described = await in_thread(lambda: _listing(service, listing_for))
        changes.watch(described, lambda: describe_tools(service, listing_for), context.session)
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in described])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.Result | Json:
        current = caller.during(context)
        answer = await dispatch(service, params.name, params.arguments or {}, current)
        if current.elicitation and current.elicitation.question:
            return current.elicitation.question
        await answer.delivered()  # A cancelled call never gets this far.
        return tasks.created(answer.call.task) if answer.call.task else as_result(answer)

    server: Server[Any] = Server(
        service.program,
        version=VERSION,
        instructions=service.instructions,
        on_list_tools=list_tools,
        on_subscriptions_listen=changes.listen,
        on_call_tool=call_tool,  # type: ignore[arg-type]  # The SDK passes a handle on, though its types lack it.
    )
    server.middleware.clear()  # The SDK's tracing, which nothing here exports.
    tasks.serve_tasks(server, service)
    return server


def as_result(answer: Answer) -> types.CallToolResult:
    images = [
        types.ImageContent(data=base64.b64encode(image.content).decode(), mime_type=image.media_type)
        for image in answer.result.images
    ]
    return types.CallToolResult(content=[types.TextContent(text=answer.result.text), *images], is_error=answer.failed)


def serve(server: Server[Any]) -> None:
    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(
                incoming, outgoing, server.create_initialization_options(NotificationOptions(tools_changed=True))
            )

    asyncio.run(run())


def _listing(service: Service, caller: Caller) -> list[Json]:
    try:
        ensure_database()
        return describe_tools(service, caller)
    except Exception as problem:  # A client that gets no list shows no error either; the first call will.
        logs.warn("config", error=str(as_tool_error(problem)))
        tools = chosen_tools(service, caller.toolsets or caller.default_toolsets).values()
        return [describe(tool) for tool in (without_writes(tools) if caller.read_only else tools)]
