"""Settings from environment variables."""

import os
import re
from collections.abc import Sequence

from mcp_bridge.errors import ToolError

PLACEHOLDER = re.compile(r"\$\{[^}]*\}|^%\w+%$|^\$[A-Z_]+$")


def raw_setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def setting(name: str, default: str = "") -> str:
    value = raw_setting(name)
    if placeholder := PLACEHOLDER.search(value):
        raise ToolError(
            f"{name} was not filled in: it holds the placeholder {placeholder[0]}. "
            "Set the variable where the MCP client starts, or write its value in the client's configuration."
        )
    return value or default


def choice(name: str, allowed: Sequence[str]) -> str:
    """One of `allowed`, in any case. The first is the default."""
    value = setting(name, allowed[0]).lower()
    if value not in allowed:
        raise ToolError(f"{name} is {value[:20]!r}. Use one of: {', '.join(allowed)}.")
    return value


def flag(name: str) -> bool:
    return raw_setting(name).lower() == "true"
