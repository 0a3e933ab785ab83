"""From a profile to an Authorization header. Nothing here prompts, and nothing falls back to another identity."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

from mcp_bridge.env import setting
from mcp_bridge.errors import SignInError
from mcp_bridge.models import Auth
from mcp_bridge.remote import entra
from mcp_bridge.remote.redaction import remember_secret

if TYPE_CHECKING:
    from mcp_bridge.remote.client import Client

AUTHORITIES = {
    "global": "login.microsoftonline.com",
    "gcc_high": "login.microsoftonline.us",
    "dod": "login.microsoftonline.us",
    "china": "login.chinacloudapi.cn",
}


def authorization(client: Client) -> str:
    auth = client.profile.auth
    if auth == Auth.PAT:
        return basic(secret_from(client.profile.secret_variable))
    token = secret_from(client.profile.secret_variable) if auth == Auth.TOKEN else entra.token(client).token
    return f"Bearer {token}"


def basic(personal_access_token: str) -> str:
    encoded = base64.b64encode(f":{personal_access_token}".encode()).decode()
    remember_secret(encoded)
    return f"Basic {encoded}"


def secret_from(variable: str) -> str:
    secret = setting(variable)
    if not secret:
        raise SignInError(f"{variable} is not set. Put the token in it, where the MCP client starts.")
    remember_secret(secret)
    if not (secret.isascii() and secret.isprintable()) or " " in secret:
        raise SignInError(f"{variable} holds spaces or other characters that no token has. Copy the token again.")
    return secret


def advice(client: Client) -> str:
    """What to do when the service turns the credential down."""
    if client.profile.auth in (Auth.PAT, Auth.TOKEN):
        return f"The token in {client.profile.secret_variable} is wrong, has expired or lacks a scope; replace it."
    return entra.how_to_sign_in(client)
