from ado_app.service import SERVICE
from mcp_bridge.cli.command import ServerCommand


class Command(ServerCommand):
    service = SERVICE
