"""The management command of a server: serve over stdio, or run one of its verbs."""

import gc
from argparse import ArgumentParser, Namespace
from contextvars import copy_context
from types import ModuleType
from typing import Any

from django.core.management.base import BaseCommand

from mcp_bridge import VERSION, logs
from mcp_bridge.calls import Call, Caller, current_call
from mcp_bridge.cli import auth, call, config, install, selftest
from mcp_bridge.cli.verbs import add_verbs
from mcp_bridge.database import ensure_database
from mcp_bridge.env import setting
from mcp_bridge.remote import entra
from mcp_bridge.service import Service
from mcp_bridge.tools.listing import chosen_tools


class ServerCommand(BaseCommand):
    service: Service
    verbs: dict[str, ModuleType] = {
        "auth": auth,
        "selftest": selftest,
        "call": call,
        "install": install,
        "config": config,
    }
    requires_system_checks = []
    suppressed_base_arguments = {
        *("--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def get_version(self) -> str:
        return VERSION

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.prog = self.service.program
        parser.description = f"The {self.service.title} MCP server. With no verb, it serves over stdio."
        parser.add_argument("--toolsets", default="", help="toolsets or a preset: everyday, default, all")
        parser.add_argument("--read-only", action="store_true", help="list no write tool, and refuse every write")
        add_verbs(parser, self.service, self.verbs, "verb")

    def handle(self, *args: Any, **given: Any) -> None:
        service, options = self.service, Namespace(**given)
        logs.start_logging(service.program, service.prefix, to_stderr=options.verb in (None, "call"))
        options.toolsets = options.toolsets or setting(f"{service.prefix}_TOOLSETS")
        chosen_tools(service, options.toolsets)  # An unknown toolset is an error at start.
        if options.verb is None:
            self._serve(options)
            return
        _resume_collecting()
        if options.verb != "selftest":  # It reports on the database itself.
            ensure_database()
        context = copy_context()
        if options.verb in ("auth", "selftest"):  # The scopes to ask for follow from the tools that would be served.
            caller = Caller(options.verb, toolsets=options.toolsets, read_only=options.read_only)
            context.run(current_call.set, Call(service, caller))
        context.run(self.verbs[options.verb].run, service, options)

    def _serve(self, options: Namespace) -> None:
        from mcp_bridge.server.stdio import McpCaller, build_server, serve

        server = build_server(self.service, McpCaller("", toolsets=options.toolsets, read_only=options.read_only))
        logs.log("startup", self.service.program, VERSION, toolsets=options.toolsets or None)
        _resume_collecting()
        entra.serving.set()
        serve(server)


def _resume_collecting() -> None:
    gc.freeze()
    gc.enable()
