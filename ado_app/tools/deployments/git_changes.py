"""Whether a deployed commit holds a pull request or another commit."""

import re
from dataclasses import dataclass, replace

from ado_app.places import Repo
from ado_app.tools.deployments.ancestry import commits_between, descends_from, merges_of
from ado_app.tools.deployments.findings import Finding, Verdict
from ado_app.tools.deployments.sources import Source
from ado_app.tools.pull_requests.shapes import Found
from ado_app.tools.repos.versions import ID_LENGTH, starting_with
from mcp_bridge.errors import ServiceError, ToolError
from mcp_bridge.tools.results import take

MAX_SQUASHES = 3  # As from a feature branch to develop, to main, to a release branch.
MAX_SEARCHED_FOR_REVERT = 1000
SUBJECT_COMPARED = 40  # Lists cut messages short.
MERGE_PREFIX = re.compile(r"Merged PR \d+: ")


@dataclass(frozen=True)
class GitChange:
    label: str
    commit: str
    repo: Repo | None = None  # A bare commit id does not say.
    title: str = ""
    merged_as: str | None = None
    state: str = ""  # Of a pull request that is not merged.

    @classmethod
    def of_pull_request(cls, found: Found) -> "GitChange":
        change = cls(f"Pull request {found.id}", found.source_commit or "", found.repo, found.data["title"])
        if found.data["status"] != "completed":  # Its lastMergeCommit is only a trial.
            return replace(change, state=found.data["status"])
        return replace(change, merged_as=found.data["lastMergeCommit"]["commitId"])

    @classmethod
    def of_commit(cls, commit: str, repo: Repo | None = None) -> "GitChange":
        return cls(f"Commit {commit[:8]}", commit.lower(), repo)

    def held_by(self, source: Source) -> Finding:
        if source.hosted_elsewhere and not self.repo:
            if (source.commit or "").startswith(self.commit):
                return Finding(Verdict.DEPLOYED, f"{self.label} is the one that was built.")
            return Finding(Verdict.UNKNOWN, f"The history of {source.repository} is not in Azure Repos.")
        if not (source.commit and (repo := self._shared_repo(source))):
            built_from = source.repository or ("TFVC" if source.changeset else "another repository")
            home = f"is in {self.repo.name}, not" if self.repo else "is not in"
            return Finding(Verdict.NOT_AFFECTED, f"{self.label} {home} {built_from}.", final=True)
        change = self if self.title else self._looked_up(repo)
        return change._traced(repo, source.commit)

    def _shared_repo(self, source: Source) -> Repo | None:
        if self.repo and source.repo:
            return self.repo if self.repo.id.casefold() == source.repo.id.casefold() else None
        if source.repo:
            return source.repo if _find(source.repo, self.commit) else None
        return (
            self.repo if self.repo and not source.hosted_elsewhere and _find(self.repo, source.commit or "") else None
        )

    def _looked_up(self, repo: Repo) -> "GitChange":
        id, subject = _find(repo, self.commit) or (self.commit, "")
        return replace(self, commit=id, title=subject)

    def _traced(self, repo: Repo, deployed: str) -> Finding:
        if not (carrier := self._carrier(repo, deployed)):
            if self.state:
                state = "is abandoned" if self.state == "abandoned" else "is not merged yet"
                return Finding(Verdict.NOT_DEPLOYED, f"{self.label} {state}.", final=self.state == "abandoned")
            as_what = f" ({self.merged_as[:8]})" if self.merged_as else ""
            return Finding(Verdict.NOT_DEPLOYED, f"{self.label}{as_what} is not an ancestor of {deployed[:8]}.")
        commit, how, titles = carrier
        held = (
            f"{self.label}{how} is {'the deployed commit' if commit == deployed else f'an ancestor of {deployed[:8]}'}"
        )
        later, more = take(commits_between(repo, commit, deployed), MAX_SEARCHED_FOR_REVERT)
        if revert := next((each for each in later if _reverts(each.get("comment") or "", commit, titles)), None):
            return Finding(Verdict.UNKNOWN, f"{held}, but {revert['commitId'][:8]} says that it reverts it.")
        limit = f" Only the newest {len(later)} commits were searched for a revert." if more else ""
        return Finding(Verdict.DEPLOYED, f"{held}.{limit}")

    def _carrier(self, repo: Repo, deployed: str) -> tuple[str, str, list[str]] | None:
        """The ancestor of the deployed commit that brought this change in, how, and the titles that it went by."""
        level = [(self.commit, "", [self.title])]
        if self.merged_as:
            level.insert(0, (self.merged_as, f" (merged as {self.merged_as[:8]})", [self.title]))
        seen = {commit for commit, _, _ in level}
        for _ in range(MAX_SQUASHES + 1):
            if found := next((each for each in level if descends_from(repo, deployed, each[0])), None):
                return found
            level = [
                (id, f" (merged by pull request {merge['pullRequestId']} as {id[:8]})", [*titles, merge["title"]])
                for commit, _, titles in level
                for merge in merges_of(repo, commit)
                if (id := merge["lastMergeCommit"]["commitId"]) not in seen
            ]
            seen |= {commit for commit, _, _ in level}
        return None


def _find(repo: Repo, commit: str) -> tuple[str, str] | None:
    """The whole id and the subject, if the repository has it."""
    ids = [commit] if len(commit) == ID_LENGTH else starting_with(repo, commit)
    if len(ids) > 1:
        raise ToolError(f"{commit} is the start of more than one commit in {repo.name}. Give the whole id.")
    try:
        return (
            (ids[0], repo.project.ado.get(repo.url("commits/{}", ids[0]))["comment"].partition("\n")[0])
            if ids
            else None
        )
    except ServiceError as error:
        if error.status != 404 or "Repository" in error.code:
            raise
        return None


def _reverts(message: str, commit: str, titles: list[str]) -> bool:
    """A reverted commit is still an ancestor. Git and Azure Repos both quote its title in the revert."""
    marks = [commit[:7], *(_plain(f'"{title}"')[:SUBJECT_COMPARED] for title in titles if title)]
    return _plain(message).startswith("revert") and any(mark in _plain(message) for mark in marks)


def _plain(text: str) -> str:
    return MERGE_PREFIX.sub("", text).replace("'", '"').casefold()
