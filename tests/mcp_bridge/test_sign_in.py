import base64
import json
import time

import msal
import pytest
import responses
from django.conf import settings
from requests.adapters import HTTPAdapter

from ado_app.sandbox.api import Organization
from ado_app.service import SERVICE
from mcp_bridge.models import Profile
from mcp_bridge.remote import entra

TENANT = "11111111-1111-1111-1111-111111111111"
LOGIN = f"https://login.microsoftonline.com/{TENANT}"


def encoded(claims):
    return base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")


@pytest.fixture
def entra_settings(sandbox, monkeypatch, tmp_path):
    monkeypatch.setattr(settings, "HOME", tmp_path)
    for name, value in {"AUTH": "devicecode", "TENANT_ID": TENANT, "CLIENT_ID": "sample-app"}.items():
        monkeypatch.setenv(f"ADO_MCP_{name}", value)


@pytest.fixture
def login_service(entra_settings, monkeypatch):
    """Microsoft's sign-in endpoints, and a cache in place of the OS keyring."""
    keyring = msal.SerializableTokenCache()
    monkeypatch.setattr("azure.identity._internal.msal_credentials._load_persistent_cache", lambda *_: keyring)
    claims = {"iss": f"{LOGIN}/v2.0", "aud": "sample-app", "sub": "a", "tid": TENANT, "exp": time.time() + 3600}
    tokens = {
        "access_token": Organization.token,
        "refresh_token": "refresh",
        "expires_in": 3600,
        "token_type": "Bearer",
        "id_token": f"e30.{encoded({**claims, 'preferred_username': 'avery@example.com'})}.",
        "client_info": encoded({"uid": "a", "utid": TENANT}),
    }
    endpoints = {f"{name}_endpoint": f"{LOGIN}/{name}" for name in ("authorization", "token", "device_authorization")}
    device = {
        "device_code": "d",
        "user_code": "ABC123",
        "verification_uri": "https://example.com/device",
        "interval": 0,
    }
    with responses.RequestsMock(assert_all_requests_are_fired=False, real_adapter_send=HTTPAdapter.send) as mock:
        mock.add_passthru("https://dev.azure.com")
        mock.get(f"{LOGIN}/v2.0/.well-known/openid-configuration", json={**endpoints, "issuer": f"{LOGIN}/v2.0"})
        mock.post(f"{LOGIN}/device_authorization", json={**device, "expires_in": 60})
        mock.post(f"{LOGIN}/token", json=tokens)
        yield mock


def test_device_code_sign_in_lets_later_calls_work_silently(call, login_service):
    shown = []

    entra.sign_in(SERVICE.connect({}), shown.append)
    status = call("ado_auth_status")

    assert shown == ["Open https://example.com/device and enter the code ABC123"]
    assert (status["signedIn"], status["account"], status["tenantId"]) == (True, "avery@example.com", TENANT)
    assert status["tokenExpiresInMinutes"] > 50


def test_without_a_sign_in_the_server_says_what_to_run_and_never_prompts(call, sandbox, entra_settings):
    assert "Run `ado-mcp auth`" in call.fails("list_projects")
    assert call("ado_auth_status")["signedIn"] is False
    assert sandbox.requests == []


@pytest.mark.parametrize("value", ["${ADO_MCP_TENANT_ID}", "${env:ADO_MCP_TENANT_ID}", ""])
def test_variable_that_the_client_did_not_expand_is_named(call, sandbox, entra_settings, monkeypatch, value):
    monkeypatch.setenv("ADO_MCP_TENANT_ID", value)

    assert "ADO_MCP_TENANT_ID was not filled in" in call.fails("list_projects")
    assert sandbox.requests == []


def test_personal_access_token_is_used_only_when_chosen(call, sandbox, entra_settings, monkeypatch):
    monkeypatch.setenv("AZURE_DEVOPS_PAT", Organization.token)
    assert "Not signed in" in call.fails("list_projects")
    assert call("ado_auth_status")["pat"] == {"valid": True, "identity": "Avery Sample"}

    monkeypatch.setenv("ADO_MCP_AUTH", "pat")

    assert call("list_projects")["projects"]
    assert sandbox.requests[-1].headers["Authorization"].startswith("Basic ")


def test_stored_profile_takes_over_its_organization_at_the_next_call(call, monkeypatch):
    assert call("ado_auth_status")["profile"] == "environment"
    monkeypatch.setenv("WORK_PAT", "a-token-that-has-expired")

    Profile.objects.create(
        name="work", service="ado", url="https://contoso.visualstudio.com/", auth="pat", secret_variable="WORK_PAT"
    )

    assert "The token in WORK_PAT is wrong, has expired" in call.fails("list_projects")
