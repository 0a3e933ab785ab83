from mcp_bridge.cli.command import ServerCommand
from teams_app.service import SERVICE


class Command(ServerCommand):
    service = SERVICE
