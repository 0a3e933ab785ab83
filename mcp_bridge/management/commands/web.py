import sys
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.management.base import BaseCommand

from mcp_bridge import logs
from mcp_bridge.admin.serving import AdminServer
from mcp_bridge.database import ensure_database
from mcp_bridge.errors import ToolError
from mcp_bridge.writes.approval_page import DEFAULT_PORT, announced


class Command(BaseCommand):
    help = "Serve the admin on this machine."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=DEFAULT_PORT, help="0 picks a free one")

    def handle(self, *args: Any, **options: Any) -> None:
        logs.start_logging("web", "TOLLBRIDGE")
        ensure_database()
        if not get_user_model().objects.exists():
            if not sys.stdin.isatty():
                raise ToolError("The admin has no account yet. Run `tollbridge web` at a console to create one.")
            self.stdout.write("The admin has no account yet. Create the first one:")
            call_command("createsuperuser", email="")
        server = AdminServer(options["port"])
        with announced(server.url):
            print(f"The admin is at {server.url} (Ctrl+C stops it)", flush=True)
            server.run()
