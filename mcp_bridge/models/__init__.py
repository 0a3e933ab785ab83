from mcp_bridge.models.audit import AuditContent, AuditEvent, ChainHead
from mcp_bridge.models.base import Setting
from mcp_bridge.models.gates import GateRule, Mode
from mcp_bridge.models.options import ServerOptions
from mcp_bridge.models.profiles import Auth, Profile
from mcp_bridge.models.writes import Outcome, Write

__all__ = [
    "AuditContent",
    "AuditEvent",
    "Auth",
    "ChainHead",
    "GateRule",
    "Mode",
    "Outcome",
    "Profile",
    "ServerOptions",
    "Setting",
    "Write",
]
