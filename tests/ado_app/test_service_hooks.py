import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_bridge.models import Poll
from mcp_bridge.waits.hooks import MAX_BYTES
from tests.support.servers import until

SECRET = "sample-hook-password"


@pytest.fixture
def hook(client, monkeypatch):
    monkeypatch.setenv("TOLLBRIDGE_HOOK_SECRET", SECRET)

    def hook(event, password=SECRET):
        headers = {"Authorization": "Basic " + base64.b64encode(f"ado:{password}".encode()).decode()}
        body = event if isinstance(event, bytes) else json.dumps(event)
        return client.post("/hooks/ado", body, "application/json", headers=headers).status_code

    return hook


@pytest.fixture
def waiting(begin, call, running):
    return begin(call, "wait_for_pipeline_run", run_id=running.data["id"])


def completed(run_id):
    return {"eventType": "build.complete", "resource": {"id": run_id, "status": "completed", "result": "failed"}}


def test_hook_makes_the_wait_poll_at_once_and_is_not_believed(hook, waiting, running):
    assert hook(completed(running.data["id"])) == 202
    until(lambda: Poll.objects.get().state_round == 2)
    assert not waiting.done()

    running.finish()
    hook({"eventType": "ms.vss-pipelines.run-state-changed-event", "resource": {"run": {"id": running.data["id"]}}})

    assert waiting.answer["run"]["result"] == "succeeded"


def test_refused_or_unrelated_hooks_leave_the_wait_asleep(hook, waiting, running, client, monkeypatch):
    event, due = completed(running.data["id"]), Poll.objects.get().due

    assert hook(completed(running.data["id"] // 10)) == 202
    assert hook({**event, "eventType": "workitem.updated"}) == 202
    assert hook(event, "wrong") == 401
    assert client.post("/hooks/ado", event, "application/json", headers={"Authorization": "Basic é"}).status_code == 401
    assert hook({**event, "padding": "x" * MAX_BYTES}) == 413
    assert hook(b"[" * 100_000) == 400
    assert client.get("/hooks/ado").status_code == 405
    assert client.post("/hooks/other").status_code == 404
    monkeypatch.delenv("TOLLBRIDGE_HOOK_SECRET")
    assert hook(event, "") == 403
    assert Poll.objects.get().due == due


KEYS = st.sampled_from(["id", "run", "release", "environment", "releaseId", "pullRequestId"])
SHAPES = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


@given(st.sampled_from(["build.complete", "git.pullrequest.updated", "ms.vss-release.x", 7]), SHAPES)
def test_event_of_any_shape_is_taken_calmly(hook, kind, resource):
    assert hook({"eventType": kind, "resource": resource}) == 202
