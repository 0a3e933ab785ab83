"""The route catalogue that Microsoft's own clients ask for before their first call."""

from ado_app.sandbox.api import Call, route
from mcp_bridge import Json

# Microsoft's clients look a route up by its fixed id.
LOCATIONS = [
    ("e81700f7-3be2-46de-8624-2eb35882fcaa", "Location", "ResourceAreas", "_apis/{resource}/{areaId}", 1),
    ("603fe2ac-9723-48b9-88ad-09305aa6c6e1", "core", "projects", "_apis/{resource}/{*projectId}", 4),
    ("225f7195-f9c7-4d14-ab28-a83f7ff77e1f", "git", "repositories", "{project}/_apis/git/{resource}/{repositoryId}", 1),
    (
        "01a46dea-7d46-4d40-bc84-319e7c260d99",
        "git",
        "pullRequests",
        "{project}/_apis/git/{resource}/{pullRequestId}",
        2,
    ),
    ("72c7ddf8-2cdc-4f60-90cd-ab71c14a399b", "wit", "workItems", "{project}/_apis/wit/{resource}/{id}", 3),
    ("1a9c53f7-f243-4447-b110-35ef023636e4", "wit", "wiql", "{project}/{team}/_apis/wit/{resource}", 2),
    ("0cd358e1-9217-4d94-8269-1c1ee6f93dcf", "Build", "Builds", "{project}/_apis/build/{resource}/{buildId}", 7),
]


@route("OPTIONS", "", project="never")
def catalogue(call: Call) -> list[Json]:
    names = ("id", "area", "resourceName", "routeTemplate", "resourceVersion")
    versions = {"minVersion": "1.0", "maxVersion": "7.2", "releasedVersion": "7.1"}
    return [dict(zip(names, location, strict=True)) | versions for location in LOCATIONS]


@route("GET", "resourceAreas", project="never", preview=True)
def resource_areas(call: Call) -> list[Json]:
    return []  # As a server answers: every area is under the one address.
