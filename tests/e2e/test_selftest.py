import re

import pytest

from mcp_bridge.waits import broker


def test_every_stage_passes_in_order(run, spawnable):
    done = run("ado_mcp", "selftest")

    stages = re.findall(r"^ok +(\S+)", done.stdout, re.MULTILINE)
    assert (done.returncode, stages) == (0, ["settings", "database", "profile", "sign-in", "service", "worker"])


@pytest.mark.parametrize(
    ("variables", "failure"),
    [
        ({"ADO_MCP_PROJECT": "${PROJECT}", "ADO_MCP_TOKEN": ""}, "settings +ADO_MCP_PROJECT was not filled in"),
        ({"TOLLBRIDGE_DATABASE_URL": "sqlite:///missing/folder/db"}, "database .*cannot be used"),
        ({"ADO_MCP_TOKEN": "a-token-that-has-expired"}, "service .*The token in ADO_MCP_TOKEN is wrong"),
    ],
)
def test_it_stops_at_the_first_thing_that_is_wrong(run, spawnable, variables, failure):
    done = run("ado_mcp", "selftest", **variables)

    assert done.returncode == 1
    assert re.match(f"FAIL +{failure}", done.stdout.splitlines()[-1])


def test_with_redis_a_worker_must_be_alive(run, spawnable, redis):
    assert re.search("FAIL +worker +Redis answers, but no worker", run("ado_mcp", "selftest").stdout)

    broker._connection(redis.url).set(f"{broker.WORKERS}sample-host 7", "")

    assert re.search("ok +worker +sample-host 7", run("ado_mcp", "selftest").stdout)
