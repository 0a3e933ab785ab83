"""Questions about Git history, answered from the graph and never from dates."""

from collections.abc import Iterator
from itertools import chain

from ado_app.places import Repo
from ado_app.tools.repos.versions import version_query
from mcp_bridge import Json
from mcp_bridge.remote.client import rows_of


def descends_from(repo: Repo, commit: str, ancestor: str) -> bool:
    if commit == ancestor:
        return True
    bases = repo.project.ado.rows(repo.url("commits/{}/mergebases", commit), {"otherCommitId": ancestor})
    return any(base["commitId"] == ancestor for base in bases)


def compare(repo: Repo, commit: str, branch: str) -> tuple[int, str]:
    """How many of the branch's commits this one lacks, and the branch's tip."""
    query = {"baseVersion": commit, "baseVersionType": "commit", "targetVersion": branch, "targetVersionType": "branch"}
    found = repo.project.ado.get(repo.url("diffs/commits"), {**query, "$top": 1})
    return found.get("aheadCount") or 0, found.get("targetCommit") or ""


def commits_between(repo: Repo, base: str, tip: str, page: int = 200) -> Iterator[Json]:
    """Those that `tip` has and `base` lacks. The documentation leaves open which goes in which parameter."""
    for ends in () if base == tip else ((base, tip), (tip, base)):
        query = version_query("searchCriteria.itemVersion.version", ends[0])
        query |= version_query("searchCriteria.compareVersion.version", ends[1])
        commits = repo.project.ado.by_skip(repo.url("commits"), query, size=page, prefix="searchCriteria.$")
        if (first := next(commits, None)) and first["commitId"] == tip:
            return chain([first], commits)
    return iter(())


def merges_of(repo: Repo, commit: str) -> list[Json]:
    """The completed pull requests that held this commit when they merged. A squash leaves no other trace of it."""
    body = {"queries": [{"type": "commit", "items": [commit]}]}
    results = rows_of(repo.project.ado.post(repo.url("pullrequestquery"), body), "results")
    return [
        found
        for found in (found for result in results for found in result.get(commit) or ())
        if found["status"] == "completed"
        and found.get("lastMergeCommit")
        and descends_from(repo, found["lastMergeSourceCommit"]["commitId"], commit)
    ]
