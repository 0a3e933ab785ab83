import pytest

from mcp_bridge.models import GateRule

DISMISS = {"repo": "web", "alert_id": 2, "state": "dismissed", "reason": "acceptedRisk", "comment": "Rotated"}


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ({}, [2, 3, 1]),
        ({"type": "code", "state": "all"}, [1, 4]),
        ({"severity": "high"}, [3]),
        ({"rule": "py/sql-injection", "branch": "main"}, [1]),
        ({"type": "code", "branch": "fix/rounding"}, []),
    ],
)
def test_list_is_most_severe_first_and_includes_less_certain_secrets(call, arguments, ids):
    assert [alert["id"] for alert in call("list_security_alerts", repo="web", **arguments)["alerts"]] == ids


def test_alert_is_read_from_its_link(call):
    link = "https://dev.azure.com/contoso/Fabrikam/_git/web/alerts/3"

    alert = call("get_security_alert", alert_id=link)

    assert (alert["locations"], alert["components"], alert["webUrl"]) == (
        ["requirements.txt:12"],
        ["pip samplelib 1.0.0"],
        link,
    )
    assert "not found" in call.fails("get_security_alert", repo="api", alert_id=3)


def test_dismiss_and_reopen_without_any_part_of_the_secret(call, open_gates, everything_stored):
    results = [call("list_security_alerts", repo="web"), call("get_security_alert", repo="web", alert_id=2)]
    dismissed = call("update_security_alert", **DISMISS)

    assert dismissed["dismissal"] == {"reason": "acceptedRisk", "comment": "Rotated", "by": "Avery Sample"}
    assert call("update_security_alert", **DISMISS)["unchanged"]
    assert call("update_security_alert", repo="web", alert_id=2, state="active")["state"] == "active"
    assert "planted" not in f"{results} {dismissed} {everything_stored()}"


def test_dismissal_needs_the_approve_gate_for_that_repository_and_a_reason(call, sandbox, open_gates):
    GateRule.objects.create(gate="approve", mode="closed", repository="web")

    assert "approve gate is closed" in call.fails("update_security_alert", **DISMISS)
    assert "needs a reason" in call.fails("update_security_alert", repo="web", alert_id=2, state="dismissed")
    assert "is fixed" in call.fails("update_security_alert", repo="web", alert_id=4, state="active")
    assert sandbox.writes == []
