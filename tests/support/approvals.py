import pytest

from mcp_bridge.writes.decisions import decide


@pytest.fixture(autouse=True)
def _held_writes_return_at_once(monkeypatch):
    """No test waits for a person, opens a browser or starts an admin unless it asks to."""
    monkeypatch.setenv("TOLLBRIDGE_APPROVAL_WAIT", "0")
    monkeypatch.setenv("TOLLBRIDGE_ADMIN_URL", "http://127.0.0.1:8642")
    monkeypatch.setenv("BROWSER", "true")


@pytest.fixture
def approve():
    return lambda write, by="lead": decide(write, by, approved=True)


@pytest.fixture
def deny():
    return lambda write, reason="", by="lead": decide(write, by, approved=False, reason=reason)
