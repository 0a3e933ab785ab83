import pytest
from django.urls import reverse

from mcp_bridge.models import AuditEvent


def test_rule_added_in_the_admin_opens_the_gate_and_is_audited(call, admin_client):
    admin_client.post(
        reverse("admin:mcp_bridge_gaterule_add"), {"gate": "write", "mode": "open", "project": "fabrikam"}
    )

    assert call("update_work_item", id=42, state="Active")["state"] == "Active"
    change = AuditEvent.objects.get(kind="setting")
    assert (change.admin_user, change.outcome) == ("admin", "created")


def test_write_shows_in_the_audit_log_as_text(call, admin_client, open_gates):
    call("update_work_item", id=42, title="<script>alert(1)</script>")

    listing = admin_client.get(reverse("admin:mcp_bridge_auditevent_changelist")).text
    page = admin_client.get(reverse("admin:mcp_bridge_auditevent_change", args=[1])).text

    assert "Work item 42 in Fabrikam" in listing
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page


@pytest.mark.parametrize("action", ["change", "delete"])
def test_audit_log_is_read_only_even_for_a_superuser(call, admin_client, action):
    call.fails("update_work_item", id=42)

    answer = admin_client.post(reverse(f"admin:mcp_bridge_auditevent_{action}", args=[1]), {"post": "yes"})

    assert answer.status_code == 403


def test_profile_form_refuses_a_secret_in_place_of_its_variable(admin_client):
    form = {"name": "work", "service": "ado", "auth": "pat", "secret_variable": "abcd1234secretvalue"}

    assert "not its value" in admin_client.post(reverse("admin:mcp_bridge_profile_add"), form).text
