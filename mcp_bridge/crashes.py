"""Putting any exception into words for the caller."""

import traceback

from django.db import DatabaseError

from mcp_bridge import logs
from mcp_bridge.errors import ToolError


def as_tool_error(problem: Exception) -> ToolError:
    if isinstance(problem, ToolError):
        return problem
    if isinstance(problem, DatabaseError):
        return ToolError(
            f"Tollbridge's database cannot be used ({problem}), so nothing was sent. Fix it and try again."
        )
    logs.warn("crash", traceback="".join(traceback.format_exception(problem)))
    if isinstance(problem, KeyError):
        return ToolError(f"The service's reply lacks {problem}, which this tool needs. Try again.")
    if isinstance(problem, TypeError | AttributeError) and "NoneType" in str(problem):
        return ToolError("The service's reply has null where this tool needs a value. If that lasts, report it.")
    return ToolError(
        f"The service's reply had an unexpected shape, or Tollbridge has a fault ({type(problem).__name__}: "
        f"{problem}). If it happens again, report it with the log."
    )
