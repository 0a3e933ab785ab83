from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from mcp_bridge.database import ensure_database
from mcp_bridge.writes.verification import verify


class Command(BaseCommand):
    help = "Work with the audit log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("verify", help="check that no event was edited, removed or reordered")

    def handle(self, *args: Any, **options: Any) -> None:
        ensure_database()
        head = verify()
        self.stdout.write(f"The chain is intact: {head.sequence} events, head {head.hash}")
