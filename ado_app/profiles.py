"""Which identity a call uses."""

from ado_app.addresses import Organization
from mcp_bridge import Json
from mcp_bridge.env import raw_setting, setting
from mcp_bridge.errors import ToolError
from mcp_bridge.models import Auth, Profile
from mcp_bridge.tools.names import listed

TOKEN_VARIABLES = {Auth.PAT: "AZURE_DEVOPS_PAT", Auth.TOKEN: "ADO_MCP_TOKEN"}


def count() -> int:
    return len(_stored()) + bool(raw_setting("ADO_MCP_ORG_URL"))


def choose(routing: Json) -> Profile:
    stored = _stored()
    name, organization = routing.get("profile"), routing.get("organization")
    implicit = _implicit(stored)
    candidates = [*stored, *implicit]
    if not candidates:
        raise ToolError(
            "ADO_MCP_ORG_URL was not filled in. Set it to your organization, such as "
            "https://dev.azure.com/contoso, or add a profile in the admin (`tollbridge web`)."
        )
    known = listed(f"{profile.name} ({profile.url})" for profile in candidates)
    if name:
        candidates = [profile for profile in candidates if profile.name == name]
    if wanted := organization or (not name and setting("ADO_MCP_ORG_URL")):
        candidates = [profile for profile in candidates if Organization.parse(profile.url).is_called(wanted)]
    if len(candidates) != 1:
        problem = "Several profiles fit; pass `profile`" if candidates else "No profile fits that name or organization"
        raise ToolError(f"{problem}. Configured: {known}.")
    chosen = candidates[0]
    chosen.default_project = setting("ADO_MCP_PROJECT") if _is_environments(chosen) else chosen.default_project
    return chosen


def _stored() -> list[Profile]:
    return list(Profile.objects.filter(service="ado"))


def _implicit(stored: list[Profile]) -> list[Profile]:
    """The variables' own profile, unless a stored one serves their organization."""
    url = setting("ADO_MCP_ORG_URL")
    if not url or any(Organization.parse(profile.url).is_called(url) for profile in stored):
        return []
    return [Profile.from_environment("ado", "ADO_MCP", TOKEN_VARIABLES, url=url)]


def _is_environments(profile: Profile) -> bool:
    """ADO_MCP_PROJECT names a project of ADO_MCP_ORG_URL, and of no other organization."""
    url = setting("ADO_MCP_ORG_URL")
    return bool(setting("ADO_MCP_PROJECT")) and (not url or Organization.parse(profile.url).is_called(url))
