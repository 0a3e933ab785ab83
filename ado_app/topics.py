"""The names under which waits listen for service hooks. They leave the organization out: a stray hint costs a poll."""

RUN, PULL_REQUEST, RELEASE = "run", "pull request", "release"
ANY_DEPLOYMENT = "deployment"


def topic(kind: str, id: int) -> str:
    return f"{kind} {id}"
