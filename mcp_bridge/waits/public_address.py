"""The address at which Microsoft reaches the admin with notifications."""

from urllib.parse import urlsplit

from mcp_bridge.env import setting
from mcp_bridge.errors import ToolError


def public_url() -> str:
    """Without a trailing slash. Empty where there is none, and waits poll on a timer."""
    url = setting("TOLLBRIDGE_PUBLIC_URL").rstrip("/")
    address = urlsplit(url)
    if url and (not address.hostname or "@" in address.netloc or url != f"https://{address.netloc}"):
        raise ToolError("TOLLBRIDGE_PUBLIC_URL must be https and have no path, such as https://tollbridge.example.com.")
    return url
