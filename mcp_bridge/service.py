"""What the bridge needs to know about a service in order to serve its tools."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from mcp_bridge import Json
from mcp_bridge.discovery import app_modules, modules_under
from mcp_bridge.errors import ToolError
from mcp_bridge.models import Auth, Binding, Profile

if TYPE_CHECKING:
    from mcp_bridge.remote.client import Client
    from mcp_bridge.tools.declaration import Tool


class Service(ABC):
    key: str  # Stored with profiles and audit events.
    title: str
    program: str  # The console script.
    client_key: str  # The server's name in an MCP client's configuration.
    prefix: str  # Of its environment variables.
    gates: tuple[str, ...]  # The later ones also need the first.
    tool_package: str
    instructions: str
    routing_arguments: tuple[str, ...] = ("profile",)
    routing_hints: tuple[str, ...] = ()  # Tools' own arguments that also help choose the profile.
    sign_in_ways: tuple[Auth, ...] = (Auth.DEVICE_CODE, Auth.BROWSER, Auth.TOKEN)
    address_variables: tuple[str, ...] = ()  # The first says where the service is; the rest are optional.

    @abstractmethod
    def connect(self, routing: Json) -> Client:
        """A client for one call, on the profile that `routing` selects. Sends nothing."""

    @abstractmethod
    def expand_links(self, tool: Tool, arguments: Json) -> Json:
        """The arguments with each pasted web link replaced by what it points at."""

    @abstractmethod
    def has_several_profiles(self) -> bool: ...

    def check_profile(self, profile: Profile) -> None:
        """Raise a ToolError if a profile that is about to be stored cannot work."""
        return

    def check_binding(self, binding: Binding) -> None:
        raise ToolError(f"{self.title} has no organizations to bind.")

    def secret_variable(self, auth: str) -> str:
        """Where the profile that variables define finds the secret for this way of signing in."""
        return f"{self.prefix}_TOKEN"

    @cached_property
    def tools(self) -> dict[str, Tool]:
        from mcp_bridge.tools.declaration import tools_in
        from mcp_bridge.writes import follow_up

        return tools_in([*modules_under(self.tool_package), follow_up])

    def modules_in(self, package: str) -> list[ModuleType]:
        """The modules of this package of the service's app, which need not have one."""
        name = f"{self.tool_package.partition('.')[0]}.{package}"
        return modules_under(name) if find_spec(name) else []

    @property
    def command(self) -> str:
        """The management command behind the console script."""
        return self.program.replace("-", "_")

    def gate_variable(self, gate: str) -> str:
        return f"{self.prefix}_ALLOW_{gate.upper()}"


def all_services() -> list[Service]:
    return [module.SERVICE for module in app_modules("service")]


def find_service(key: str) -> Service | None:
    return next((service for service in all_services() if service.key == key), None)
