"""Check the database, settings, sign-in and one real call, and name the first thing that is wrong."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from django.db import connection

from mcp_bridge.database import ensure_database
from mcp_bridge.remote import credentials
from mcp_bridge.remote.redaction import redact_text
from mcp_bridge.service import Service
from mcp_bridge.tools.dispatch import as_tool_error

STAGES = ("database", "settings", "sign-in", "service")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", help="a stored profile")


def run(service: Service, options: Namespace) -> None:
    findings = _findings(service, options.profile)
    for stage in STAGES:
        try:
            print(f"ok    {stage:9} {next(findings)}")
        except Exception as problem:
            print(f"FAIL  {stage:9} {redact_text(str(as_tool_error(problem)))}")
            sys.exit(1)


def _findings(service: Service, profile: str | None) -> Iterator[str]:
    ensure_database()
    yield f"{connection.vendor}, {connection.settings_dict['NAME']}"
    client = service.connect({"profile": profile})
    yield f"profile {client.profile.name}, {client.roots[0]}"
    credentials.authorization(client)
    yield ("\n" + " " * 16).join([client.profile.get_auth_display(), *client.describe_sign_in()])
    identity = client.fetch_identity()
    yield f"{service.title} knows you as {identity.name} ({identity.account})"
