"""Fetching a link that carries its own signature, from a host that must never see the credential."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from urllib3.util import parse_url

from mcp_bridge.errors import ToolError
from mcp_bridge.remote import transport
from mcp_bridge.remote.messages import Request

T = TypeVar("T")


def stream_signed(url: str, hosts: tuple[str, ...], consume: Callable[[Iterator[bytes]], T], max_bytes: int) -> T:
    """`hosts` are the endings that the link's host may have, each with its leading dot."""
    address = parse_url(url)  # The parser that will connect, so that the two cannot disagree.
    if address.scheme != "https" or not (address.host or "").endswith(hosts):
        raise ToolError(f"Refused to download from {address.scheme}://{address.host}, which is not the service's.")
    with transport.open_response(Request("GET", url, headers={"Accept": "*/*"}), {}) as response:
        if response.status_code != 200:
            raise ToolError(f"{address.host} answered {response.status_code} instead of the file. Try again.")
        return consume(transport.chunks(response, max_bytes))
