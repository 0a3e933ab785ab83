"""Errors whose text is meant for the caller: each names the cause and says what to try."""

from typing import Any


class ToolError(Exception):
    """`facts` are added to the error result beside the message."""

    def __init__(self, message: str, **facts: Any) -> None:
        super().__init__(message)
        self.facts = facts


class SignInError(ToolError):
    """There is no credential, or the service turned it down."""


class ServiceError(ToolError):
    """The service answered with a failure. `code` is its own name for it, where it gave one."""

    def __init__(self, message: str, status: int, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Unavailable(ToolError):
    """A passing fault: throttling, an outage or a broken reply. `maybe_applied` matters to writes."""

    def __init__(self, message: str, *, maybe_applied: bool, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.maybe_applied = maybe_applied
        self.retry_after = retry_after


class Cancelled(ToolError):
    def __init__(self) -> None:
        super().__init__("The client cancelled the call.")
