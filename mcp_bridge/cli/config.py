"""Show and check the settings in force. Sends nothing."""

from argparse import ArgumentParser, Namespace

from django.conf import settings

from mcp_bridge import logs
from mcp_bridge.calls import Caller
from mcp_bridge.service import Service
from mcp_bridge.tools.listing import available_tools, toolsets_for
from mcp_bridge.writes.gates import Gates


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", help="a stored profile")


def run(service: Service, options: Namespace) -> None:
    caller = Caller("", toolsets=options.toolsets)
    print(f"home      {settings.HOME}")
    print(f"log       {logs.log_path(service.program, service.prefix)}")
    print(f"toolsets  {toolsets_for(service, caller)} ({len(available_tools(service, caller))} tools)")
    gates = Gates(service)
    for gate in service.gates:
        verdict = gates.decide([gate], [{}])
        print(f"gate      {gate}: {verdict.mode} ({verdict.source})")
    for rule in gates.rules:
        print(f"rule      {rule}")
    client = service.connect({"profile": options.profile})
    print(f"profile   {client.profile.name}: {client.roots[0]}, {client.profile.get_auth_display()}")
