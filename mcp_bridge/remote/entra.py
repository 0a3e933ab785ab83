"""Signing in to Microsoft Entra as a person: once at a console, silently ever after."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from django.conf import settings

from mcp_bridge import logs
from mcp_bridge.errors import SignInError
from mcp_bridge.files import replace_file
from mcp_bridge.models.profiles import INTERACTIVE, Auth, TokenCache
from mcp_bridge.remote import azure_sdk
from mcp_bridge.remote.redaction import remember_secret
from mcp_bridge.remote.token_store import NoKeyring, Store, store_at
from mcp_bridge.remote.tokens import TOKEN_SECONDS, Token

if TYPE_CHECKING:
    from azure.identity import AuthenticationRecord, DeviceCodeCredential, InteractiveBrowserCredential

    from mcp_bridge.remote.client import Client

# Only for an in-memory cache: who signed in, and what a person who is about to has been told.
_records: dict[Path, AuthenticationRecord] = {}
_prompts: dict[Path, str] = {}
serving = threading.Event()  # A worker's prompt would reach nobody, and a command ends before anyone could act on it.


def sign_in(client: Client, show: Callable[[str], None]) -> AuthenticationRecord:
    from msal import SerializableTokenCache

    def prompt(address: str, code: str, _expires: object) -> None:
        show(f"Open {address} and enter the code {code}")

    with _store(client, may_prompt=True) as store:
        store.load()  # So that nobody signs in only to hear that it cannot be kept.
    if client.profile.auth == Auth.BROWSER:
        show("Sign in in the browser window that opens")
    cache = SerializableTokenCache()
    with azure_sdk.plain_faults(how_to_sign_in(client)):
        credential = _credential(client, cache, prompt_callback=prompt, authority=client.authority)
        record = credential.authenticate(scopes=list(client.consent_scopes))
    if not cache.has_state_changed:
        raise SignInError("This release of azure-identity did not hand over the sign-in. Install 1.27, and report it.")
    with _store(client, may_prompt=True) as store:
        store.save(cache.serialize())
        if client.profile.token_cache == TokenCache.MEMORY:
            _records[record_path(client)] = record
        else:
            replace_file(record_path(client), record.serialize())
    logs.log("auth.record", account=record.username)
    return record


def fetch_token(client: Client) -> Token:
    """The cache is read and saved under one lock, so processes that share it never spend the same refresh token."""
    from msal import SerializableTokenCache

    if client.profile.token_cache == TokenCache.MEMORY and record_path(client) not in _records:
        _sign_in_for_this_process(client)
    record, cache = saved_record(client), SerializableTokenCache()
    with _store(client) as store, azure_sdk.plain_faults(how_to_sign_in(client)):
        cache.deserialize(store.load() or None)
        for refresh_token in cache.search(cache.CredentialType.REFRESH_TOKEN):
            remember_secret(refresh_token["secret"])
        silent = _credential(client, cache, authentication_record=record, disable_automatic_authentication=True)
        try:
            access = silent.get_token(*client.scopes)
        except Exception:
            _records.pop(record_path(client), None)
            raise
        if cache.has_state_changed:
            store.save(cache.serialize())
    return Token(access.token, access.expires_on, record.username, record.tenant_id)


def saved_record(client: Client) -> AuthenticationRecord:
    path = record_path(client)
    if client.profile.token_cache == TokenCache.MEMORY and path in _records:
        return _records[path]
    if not path.exists():
        raise SignInError(f"Not signed in to tenant {client.profile.tenant_id}. {how_to_sign_in(client)}")
    from azure.identity import AuthenticationRecord

    try:
        return AuthenticationRecord.deserialize(path.read_text(encoding="utf-8"))
    except (ValueError, KeyError) as error:
        raise SignInError(f"The sign-in record {path} is damaged. {how_to_sign_in(client)}") from error


def signed_in_at(client: Client) -> float | None:
    try:
        return record_path(client).stat().st_mtime if client.profile.auth in INTERACTIVE else None
    except FileNotFoundError:
        return None


def record_path(client: Client) -> Path:
    """A record overrides the application and authority it is used with, so each combination has its own."""
    profile = client.profile
    owner = " ".join((profile.name, profile.tenant_id, profile.client_id, profile.cloud, profile.token_cache))
    digest = hashlib.sha256(owner.lower().encode()).hexdigest()
    return Path(settings.HOME) / "sign-in" / f"{client.service.key}-{digest[:16]}.json"


def how_to_sign_in(client: Client) -> str:
    if client.profile.token_cache == TokenCache.MEMORY:
        return "Call again to sign in anew."
    option = f" --profile {client.profile.name}" if client.profile.pk else ""
    return f"Run `{client.service.program} auth{option}` in a terminal."


def _sign_in_for_this_process(client: Client) -> None:
    """No other process can fill an in-memory cache, so the prompt travels in a call's error while sign-in goes on."""
    if not serving.is_set():
        raise SignInError(
            "The token cache is in memory, so only a running server can sign in. Call it from your client."
        )
    path = record_path(client)
    news: SimpleQueue[str | Exception] = SimpleQueue()

    def show(prompt: str) -> None:
        _prompts[path] = prompt
        news.put(prompt)

    def run() -> None:
        try:
            sign_in(client, show)
        except Exception as error:
            news.put(error)
        finally:
            _prompts.pop(path, None)

    if not (first := _prompts.get(path, "")):
        threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
        if isinstance(told := news.get(), Exception):
            raise told
        first = told
    raise SignInError(f"Not signed in yet. Ask the user to do this, then call again: {first}.")


def _credential(client: Client, cache: Any, **options: Any) -> DeviceCodeCredential | InteractiveBrowserCredential:
    from azure.identity import DeviceCodeCredential, InteractiveBrowserCredential

    profile = client.profile
    # `_cache` is private. The public option chooses the folder itself, and needs PyGObject on Linux.
    options |= {"tenant_id": profile.tenant_id, "_cache": cache, **azure_sdk.options_for(client)}
    if profile.auth == Auth.BROWSER:
        options.pop("prompt_callback", None)
        return InteractiveBrowserCredential(client_id=profile.client_id, **options)
    return DeviceCodeCredential(profile.client_id, **options)


@contextmanager
def _store(client: Client, *, may_prompt: bool = False) -> Iterator[Store]:
    from filelock import FileLock, Timeout

    path = record_path(client)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=TOKEN_SECONDS, mode=0o600):
            yield store_at(path.with_suffix(".tokens"), client.profile.token_cache, may_prompt=may_prompt)
    except Timeout as error:
        raise SignInError("Another Tollbridge process is holding the token cache. Try again.") from error
    except NoKeyring as error:
        auth, cache = (client.profile.setting_name(field, client.service.prefix) for field in ("auth", "token_cache"))
        others = ", ".join(way for way in client.service.sign_in_ways if way not in INTERACTIVE)
        raise SignInError(
            f"No keyring can protect the token cache ({error}). Start or unlock one; or set {auth} to a way that "
            f"needs none ({others}); or set {cache} to memory (sign in at each start of the server) or to "
            "unencrypted (a file that only you can read)."
        ) from error
