"""From a profile to an Authorization header. There is no default chain: nothing falls back to another identity."""

from __future__ import annotations

import base64
import json
from collections.abc import Hashable
from typing import TYPE_CHECKING

from mcp_bridge import Json
from mcp_bridge.env import raw_setting, setting
from mcp_bridge.errors import SignInError
from mcp_bridge.models.profiles import FIELDS_OF, INTERACTIVE, Auth
from mcp_bridge.remote import applications, borrowed, entra, tokens
from mcp_bridge.remote.redaction import remember_secret
from mcp_bridge.remote.tokens import Token

if TYPE_CHECKING:
    from mcp_bridge.remote.client import Client

AUTHORITIES = {
    "global": "login.microsoftonline.com",
    "gcc_high": "login.microsoftonline.us",
    "dod": "login.microsoftonline.us",
    "china": "login.chinacloudapi.cn",
}
PASTED = (Auth.PAT, Auth.TOKEN)
_SOURCES = {
    Auth.DEVICE_CODE: entra.fetch_token,
    Auth.BROWSER: entra.fetch_token,
    Auth.AZURE_CLI: borrowed.from_azure_cli,
    Auth.GIT: borrowed.from_git,
}


def authorization(client: Client) -> str:
    given = token(client)
    return basic(given.token, given.account) if given.is_password else f"Bearer {given.token}"


def token(client: Client) -> Token:
    profile = client.profile
    check_settings(client)
    if profile.auth in PASTED:
        return Token(secret_from(profile.secret_variable), is_password=profile.auth == Auth.PAT)
    source = _SOURCES.get(Auth(profile.auth), applications.fetch_token)
    return tokens.obtain(_key(client), lambda: source(client))


def check_settings(client: Client) -> None:
    profile, prefix = client.profile, client.service.prefix
    for field in profile.missing_fields:
        raise SignInError(
            f"{profile.setting_name(field, prefix)} was not filled in. Set it, or choose another way to sign in "
            f"with {profile.setting_name('auth', prefix)}: {', '.join(client.service.sign_in_ways)}."
        )
    if "secret_variable" in FIELDS_OF[profile.auth][0]:
        secret_from(profile.secret_variable)


def basic(password: str, user: str = "") -> str:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    remember_secret(encoded)
    return f"Basic {encoded}"


def secret_from(variable: str) -> str:
    secret = setting(variable)
    if not secret:
        raise SignInError(f"{variable} is not set. Set it where the MCP client starts, or in the home's .env.")
    remember_secret(secret)
    if not (secret.isascii() and secret.isprintable()) or " " in secret:
        raise SignInError(f"{variable} holds spaces or other characters that no token has. Copy the token again.")
    return secret


def claims_of(bearer_token: str) -> Json:
    """Unverified, and only for telling a person about their sign-in. Empty for a token that is not a JWT."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(bearer_token.split(".")[1] + "=="))
    except (ValueError, IndexError):
        return {}
    return claims if isinstance(claims, dict) else {}


def account_and_tenant(given: Token) -> tuple[str, str]:
    claims = claims_of(given.token)
    return given.account or claims.get("upn") or claims.get("unique_name", ""), given.tenant or claims.get("tid", "")


def tried(client: Client) -> str:
    """Who was turned down. It asks for no token."""
    profile = client.profile
    used = Token(raw_setting(profile.secret_variable)) if profile.auth in PASTED else tokens.held(_key(client))
    account, tenant = account_and_tenant(used) if used else ("", profile.tenant_id)
    who = (f" as {account}" if account else "") + (f" in tenant {tenant}" if tenant else "")
    return f"Tried profile {profile.name}{who}, and no other."


def turned_down(client: Client) -> str:
    """Stop using a token that the service refused, and say what to do."""
    said = f"{tried(client)} {advice(client)}"
    tokens.forget(_key(client))
    return said


def advice(client: Client) -> str:
    auth = client.profile.auth
    if auth in PASTED:
        return f"The token in {client.profile.secret_variable} is wrong, has expired or lacks a scope; replace it."
    if auth in INTERACTIVE:
        return entra.how_to_sign_in(client)
    if auth == Auth.AZURE_CLI:
        return borrowed.azure_cli_advice(client)
    return borrowed.GIT_ADVICE if auth == Auth.GIT else applications.ADVICE


def _key(client: Client) -> Hashable:
    """A token belongs to one profile as it is set up now, and to one sign-in."""
    profile = client.profile
    needed, optional = FIELDS_OF[profile.auth]
    fields = (getattr(profile, field) for field in ("service", "name", "auth", "cloud", *needed, *optional))
    asked = client.git_url if profile.auth == Auth.GIT else tuple(client.scopes)
    return (*fields, raw_setting(profile.secret_variable), asked, entra.signed_in_at(client))
