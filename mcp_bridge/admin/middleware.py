from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from mcp_bridge.writes.audit import admin_user

View = Callable[[HttpRequest], HttpResponse]


def name_the_editor(view: View) -> View:
    """Audit events caused by a request carry its user's name."""

    def middleware(request: HttpRequest) -> HttpResponse:
        token = admin_user.set(request.user.get_username())
        try:
            return view(request)
        finally:
            admin_user.reset(token)

    return middleware
