from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from ado_app.client import Ado
from ado_app.tools.arguments import PullRequestId
from ado_app.tools.pull_requests import shapes
from ado_app.tools.pull_requests.policies import fetch_blockers
from ado_app.tools.pull_requests.shapes import Found, PullRequest
from mcp_bridge.errors import ToolError
from mcp_bridge.threads import together
from mcp_bridge.tools.arguments import Count, Options
from mcp_bridge.tools.declaration import tool
from mcp_bridge.tools.parameters import Arg

ThreadStatus = Literal["active", "pending", "fixed", "wontFix", "closed", "byDesign"]


@dataclass(frozen=True)
class Review(Options):
    include_threads: bool = True
    include_system: bool = False
    max_threads: Annotated[int, Arg(low=1, high=500)] = 50
    body_limit: Count = 2000


@tool("pull_requests", "everyday")
def get_pull_request(
    ado: Ado,
    id: PullRequestId,
    review: Review,
    thread_status: ThreadStatus | None = None,
    thread_id: int | None = None,
    include_work_items: bool = False,
) -> PullRequest:
    """Read a pull request: description, votes, comment threads and what blocks its merge."""
    return report(ado, Found.fetch(ado, id), review, thread_status, thread_id, include_work_items)


def report(
    ado: Ado, found: Found, review: Review, status: str | None = None, only: int | None = None, items: bool = False
) -> PullRequest:
    threads, blockers, work_items = together(
        lambda: _threads(ado, found, review, status, only) if review.include_threads else PullRequest(),
        lambda: fetch_blockers(ado, found),
        lambda: [int(item["id"]) for item in ado.rows(found.url("/workitems"))] if items else [],
    )
    return {**shapes.detail(found, review.body_limit), "blockers": blockers, "workItems": work_items, **threads}


def _threads(ado: Ado, found: Found, review: Review, status: str | None, only: int | None) -> PullRequest:
    threads = [thread for thread in ado.rows(found.url("/threads")) if only in (None, thread["id"])]
    if only is not None and not threads:
        raise ToolError(f"Pull request {found.id} has no thread {only}. Leave out thread_id to list them.")
    skipped: Counter[str] = Counter()
    shown = []
    for thread in threads:
        comments = []
        for comment in thread.get("comments") or ():
            if comment.get("isDeleted") or thread.get("isDeleted"):
                skipped["deleted"] += 1
            elif shapes.is_system(comment) and not review.include_system:
                skipped["system"] += 1
            else:
                comments.append(comment)
        if comments and status in (None, thread.get("status")):
            shown.append(shapes.thread(thread, comments, review.body_limit))
    more = len(shown) > review.max_threads
    return PullRequest(threads=shown[: review.max_threads], moreThreads=more, skipped=dict(skipped))
