"""Sprints."""

from ado_app.sandbox.api import Call, route
from ado_app.sandbox.directory import SPRINT
from mcp_bridge import Json
from mcp_bridge.sandbox.world import ago, guid


@route("GET", "work/teamsettings/iterations")
def team_iterations(call: Call) -> list[Json]:
    path = f"{call.project['name']}\\{SPRINT}"
    dates = {"startDate": ago(days=7), "finishDate": ago(days=-7), "timeFrame": "current"}
    return [{"id": guid("iteration", path), "name": SPRINT, "path": path, "attributes": dates}]
