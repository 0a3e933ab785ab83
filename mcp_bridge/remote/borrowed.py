"""Sign-ins that belong to another program: the Azure CLI's, or a Git credential helper's."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_bridge.errors import SignInError
from mcp_bridge.programs import ProgramFailed, ask_program
from mcp_bridge.remote.network import DIRECT
from mcp_bridge.remote.tokens import Token

if TYPE_CHECKING:
    from mcp_bridge.remote.client import Client

KEEP_SECONDS = 300  # Their owner may switch accounts at any time.
GIT_ADVICE = "Run `git fetch` in a clone that uses HTTPS, so that the credential helper holds a current sign-in."
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}


def from_azure_cli(client: Client) -> Token:
    """Not AzureCliCredential, which cannot give each profile a configuration folder of its own."""
    profile, network = client.profile, client.network
    subscription = profile.azure_subscription  # az takes a subscription or a tenant, never both.
    option, value = ("--subscription", subscription) if subscription else ("--tenant", profile.tenant_id)
    if not re.fullmatch(r"(\w[\w. -]*)?", value):  # On Windows az is a batch file, which a shell reads.
        raise SignInError(f"{value[:60]!r} is not the name or id of a tenant or subscription.")
    variables = {
        "AZURE_CONFIG_DIR": profile.azure_config_dir and str(Path(profile.azure_config_dir).expanduser()),
        "REQUESTS_CA_BUNDLE": network.ca_bundle,
        **({"no_proxy": "*"} if network.proxy == DIRECT else {"https_proxy": network.proxy}),
    }
    resource = client.scopes[0].removesuffix("/.default")
    try:
        answer = ask_program(
            *("az", "account", "get-access-token", "--resource", resource, "--output", "json"),
            *((option, value) if value else ()),
            variables={name: setting for name, setting in variables.items() if setting},
        )
        given = json.loads(answer)
        return Token(
            given["accessToken"], given.get("expires_on"), tenant=given.get("tenant", ""), keep_seconds=KEEP_SECONDS
        )
    except (ProgramFailed, ValueError, LookupError, TypeError) as error:
        raise SignInError(f"The Azure CLI gave no token: {error} {azure_cli_advice(client)}") from None


def azure_cli_advice(client: Client) -> str:
    profile = client.profile
    tenant = f" --tenant {profile.tenant_id}" if profile.tenant_id else ""
    folder = f" with AZURE_CONFIG_DIR set to {profile.azure_config_dir}" if profile.azure_config_dir else ""
    return f"Run `az login --allow-no-subscriptions{tenant}`{folder}."


def from_git(client: Client) -> Token:
    wanted = client.profile.username
    if not wanted.isprintable():
        raise SignInError("The Git user name holds a control character.")
    question = f"url={client.git_url}\n" + (f"username={wanted}\n" if wanted else "") + "\n"
    try:
        answer = ask_program(
            "git", "-c", "credential.interactive=false", "credential", "fill", stdin=question, variables=_NO_PROMPTS
        )
    except ProgramFailed:
        raise SignInError(f"Git has no stored credential for {client.git_url}. {GIT_ADVICE}") from None
    given = dict(line.split("=", 1) for line in answer.splitlines() if "=" in line)
    account, password = given.get("username", ""), given.get("password", "")
    if wanted and account.casefold() != wanted.casefold():
        raise SignInError(f"Git's credential helper answered for {account!r}, not {wanted!r}, so it was not used.")
    return Token(password, account=account, is_password=not password.startswith("eyJ"), keep_seconds=KEEP_SECONDS)
