"""The environments that a run of a pipeline can deploy to, for gate rules."""

from ado_app.deployment_map.store import current_map
from ado_app.models import Deployable
from ado_app.places import Project
from ado_app.tools.deployments.history import all_environments, environment_records, pipeline_of
from mcp_bridge import Json, logs
from mcp_bridge.errors import ServiceError, ToolError
from mcp_bridge.models import GateRule
from mcp_bridge.threads import each, together
from mcp_bridge.writes.plan import UNKNOWN, Scope

RECORDS_READ = 500

ANYWHERE: list[Scope] = [{"environment": UNKNOWN}]


def environment_scopes(project: Project, definition: Json) -> list[Scope]:
    if not GateRule.objects.exclude(environment="").exists():  # Then the answer could change no verdict.
        return ANYWHERE
    try:
        return _reach(project, definition)
    except ToolError as error:
        logs.warn("reach.unknown", pipeline=definition["id"], status=isinstance(error, ServiceError) and error.status)
        return ANYWHERE


def _reach(project: Project, definition: Json) -> list[Scope]:
    def deployed_to(environment: Json) -> bool | None:
        """None when the history runs on beyond what is read."""
        for count, record in enumerate(environment_records(project, environment["id"]), 1):
            if pipeline_of(record) == definition["id"]:
                return True
            if count == RECORDS_READ:
                return None
        return False

    def names(environment: Json) -> Scope:
        return {"environment": [environment["name"], environment["id"]]}

    query = {"definitions": definition["id"], "resultFilter": "succeeded", "$top": 1}
    environments, whole_run = together(
        lambda: list(all_environments(project)),
        lambda: next(project.ado.by_token(project.url("build/builds"), query), None),
    )
    if not whole_run:  # It never got to its end, so its history does not show where that is.
        return ANYWHERE
    mapped = [entry.environment for entry in current_map() if entry.environment and _ships(entry, project, definition)]
    seen = dict(zip((found["id"] for found in environments), each(deployed_to, environments), strict=True))
    certain = [names(found) for found in environments if seen[found["id"]] or any(_fits(m, found) for m in mapped)]
    certain += [{"environment": [name]} for name in mapped if not any(_fits(name, found) for found in environments)]
    # The strictest scope decides, so one that is only possible can tighten the gate but never open it.
    return [*(certain or [{}]), *(names(found) for found in environments if seen[found["id"]] is None)]


def _ships(entry: Deployable, project: Project, definition: Json) -> bool:
    home = entry.project or project.ado.profile.default_project or project.name
    return (
        entry.belongs_to(project.ado.organization)
        and _fits(entry.pipeline, definition)
        and _fits(home, {"id": project.id, "name": project.name})
    )


def _fits(wanted: str, row: Json) -> bool:
    """As leniently as the map's names are read."""
    folded = wanted.casefold()
    return bool(folded) and (folded == str(row["id"]).casefold() or folded in row["name"].casefold())
