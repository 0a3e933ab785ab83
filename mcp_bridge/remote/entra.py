"""Signing in to Microsoft Entra as a person: once at a console, silently ever after."""

from __future__ import annotations

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings

from mcp_bridge import logs
from mcp_bridge.errors import SignInError, Unavailable
from mcp_bridge.home import write_private
from mcp_bridge.models import Auth
from mcp_bridge.remote import cache
from mcp_bridge.remote.redaction import remember_secret

if TYPE_CHECKING:
    from azure.core.credentials import AccessToken
    from azure.identity import AuthenticationRecord, DeviceCodeCredential, InteractiveBrowserCredential

    from mcp_bridge.remote.client import Client

RENEW_SECONDS_EARLY = 300

_one_at_a_time: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)


def sign_in(client: Client, show: Callable[[str], None]) -> AuthenticationRecord:
    def prompt(address: str, code: str, _expires: object) -> None:
        show(f"Open {address} and enter the code {code}")

    with _sign_in_faults(client):
        record = _credential(client, prompt_callback=prompt, authority=client.authority).authenticate(
            scopes=list(client.scopes)
        )
    write_private(record_path(client), record.serialize())
    logs.log("auth.record", account=record.username)
    return record


def token(client: Client) -> AccessToken:
    record = saved_record(client)
    key = ("token", record_path(client), record.home_account_id, tuple(client.scopes))
    with _one_at_a_time[key]:
        access: AccessToken | None = cache.shared.get(key)
        if access is None:
            with _sign_in_faults(client):
                silent = _credential(client, authentication_record=record, disable_automatic_authentication=True)
                access = silent.get_token(*client.scopes)
            remember_secret(access.token)
            logs.log("auth.token", account=record.username)
            cache.shared.put(key, access, access.expires_on - time.time() - RENEW_SECONDS_EARLY)
    return access


def saved_record(client: Client) -> AuthenticationRecord:
    path = record_path(client)
    if not path.exists():
        raise SignInError(f"Not signed in to tenant {client.profile.tenant_id}. {how_to_sign_in(client)}")
    from azure.identity import AuthenticationRecord

    try:
        return AuthenticationRecord.deserialize(path.read_text(encoding="utf-8"))
    except (ValueError, KeyError) as error:
        raise SignInError(f"The sign-in record {path} is damaged. {how_to_sign_in(client)}") from error


def record_path(client: Client) -> Path:
    """A record overrides the tenant and application it is used with, so each pair has its own."""
    profile = client.profile
    for field in ("tenant_id", "client_id"):
        if not getattr(profile, field):
            raise SignInError(
                f"{profile.setting_name(field, client.service.prefix)} was not filled in. Set it, "
                f"or choose another way to sign in with {profile.setting_name('auth', client.service.prefix)}."
            )
    owner = hashlib.sha256(f"{profile.name} {profile.tenant_id} {profile.client_id}".lower().encode()).hexdigest()
    return Path(settings.HOME) / "sign-in" / f"{client.service.key}-{owner[:16]}.json"


def how_to_sign_in(client: Client) -> str:
    option = f" --profile {client.profile.name}" if client.profile.pk else ""
    return f"Run `{client.service.program} auth{option}` in a terminal."


def _credential(client: Client, **options: Any) -> DeviceCodeCredential | InteractiveBrowserCredential:
    from azure.identity import DeviceCodeCredential, InteractiveBrowserCredential, TokenCachePersistenceOptions

    profile = client.profile
    options["cache_persistence_options"] = TokenCachePersistenceOptions(name=f"tollbridge-{record_path(client).stem}")
    if profile.auth == Auth.BROWSER:
        options.pop("prompt_callback", None)
        return InteractiveBrowserCredential(client_id=profile.client_id, tenant_id=profile.tenant_id, **options)
    return DeviceCodeCredential(profile.client_id, tenant_id=profile.tenant_id, **options)


@contextmanager
def _sign_in_faults(client: Client) -> Iterator[None]:
    from azure.core.exceptions import ClientAuthenticationError, ServiceRequestError
    from azure.identity import AuthenticationRequiredError

    try:
        yield
    except AuthenticationRequiredError as error:
        logs.warn("auth.fail", reason="expired")
        raise SignInError(f"The sign-in has expired or was revoked. {how_to_sign_in(client)}") from error
    except (ClientAuthenticationError, ValueError) as error:
        logs.warn("auth.fail", reason=str(error))
        if isinstance(error.__cause__, ServiceRequestError):
            raise Unavailable(f"Could not reach Microsoft Entra: {error}", maybe_applied=False) from error
        if "encryption is impossible" in str(error):
            raise SignInError(
                "This machine has no keyring to protect the token cache. Start one, "
                f"or use a token: see {client.service.prefix}_AUTH in the sign-in page of the manual."
            ) from error
        raise SignInError(f"Sign-in failed: {error} {how_to_sign_in(client)}") from error
