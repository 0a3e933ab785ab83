from ado_app.sandbox.api import Call
from ado_app.sandbox.builds.store import Builds
from ado_app.sandbox.git.store import Repository, repository_in


def whole_repository(call: Call) -> Repository:
    """With the commits and branches that the sample pull requests and builds add to it."""
    call.org.part(Builds)
    return repository_in(call)
