"""Where an organization's services live."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from mcp_bridge.errors import ToolError

CLOUD = "dev.azure.com"
OLD_CLOUD = ".visualstudio.com"
HOST_OF_AREA = {
    "release": "vsrm",
    "identities": "vssps",
    "graph": "vssps",
    "search": "almsearch",
    "alert": "advsec",
    "testresults": "vstmr",
    "packaging": "feeds",
}


@dataclass(frozen=True)
class Organization:
    """An organization of Azure DevOps Services, or a collection of Azure DevOps Server."""

    name: str
    url: str

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            address = urlsplit(text.strip())
            host, port = address.hostname or "", address.port
        except ValueError:
            address, host, port = urlsplit(""), "", None
        segments = [segment for segment in address.path.split("/") if segment]
        if host.endswith(OLD_CLOUD):
            host, segments = CLOUD, [host.partition(".")[0]]
        if address.scheme not in ("http", "https") or not host or not segments:
            raise ToolError(f"{text!r} is not an organization's address, such as https://dev.azure.com/contoso.")
        if host == CLOUD:
            return cls(unquote(segments[0]), f"https://{CLOUD}/{segments[0]}")
        place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        return cls(unquote(segments[-1]), f"{address.scheme}://{place}/{'/'.join(segments)}")

    @property
    def in_cloud(self) -> bool:
        return self.url.startswith(f"https://{CLOUD}/")

    @property
    def roots(self) -> list[str]:
        return list(dict.fromkeys([self.url, *map(self.root_of, HOST_OF_AREA)]))

    def root_of(self, area: str) -> str:
        prefix = HOST_OF_AREA.get(area.lower())
        return self.url.replace("//", f"//{prefix}.", 1) if prefix and self.in_cloud else self.url

    def is_called(self, name_or_url: str) -> bool:
        if "://" not in name_or_url:
            return name_or_url.casefold() == self.name.casefold()
        return f"{self.parse(name_or_url).url}/".casefold().startswith(f"{self.url}/".casefold())
