"""The one way to a service. It decides where a credential may go, what may be sent, and what may be repeated."""

from __future__ import annotations

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import unquote, urlsplit

from mcp_bridge import Json, logs
from mcp_bridge.calls import pause
from mcp_bridge.env import setting
from mcp_bridge.errors import ServiceError, SignInError, ToolError, Unavailable
from mcp_bridge.remote import cache, credentials, transport
from mcp_bridge.remote.messages import Query, Reply, Request
from mcp_bridge.remote.network import LOOPBACK, Network
from mcp_bridge.remote.shared_reads import in_turn, read_once
from mcp_bridge.tools.names import exact_matches, pick

if TYPE_CHECKING:
    from requests import Response

    from mcp_bridge.models import Profile
    from mcp_bridge.service import Service
    from mcp_bridge.writes.plan import Scope

T = TypeVar("T")

ATTEMPTS = 4
FIRST_RETRY_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30  # Past this the caller is told, rather than kept waiting.
MAX_PAGES = 500
NAME_SECONDS = 300

_permitted: ContextVar[Request | None] = ContextVar("permitted", default=None)


@contextmanager
def permit(request: Request) -> Iterator[None]:
    """Let this one write out. Only for code that has already committed it to the audit log."""
    token = _permitted.set(request)
    try:
        yield
    finally:
        _permitted.reset(token)


@dataclass(frozen=True)
class Identity:
    id: str
    name: str
    account: str


class Client(ABC):
    """Made for one call. Connections, tokens and cached names outlive it."""

    http_event = "http"

    def __init__(self, service: Service, profile: Profile) -> None:
        self.service = service
        self.profile = profile
        self.writing = False  # While planning a write, names must be exact and nothing comes from the cache.

    @property
    @abstractmethod
    def roots(self) -> Sequence[str]:
        """The URLs under which the credential may be sent."""

    @property
    @abstractmethod
    def scopes(self) -> Sequence[str]:
        """The Entra scopes to ask a token for."""

    @property
    def consent_scopes(self) -> Sequence[str]:
        """What a person is asked to consent to at sign-in, which may be more than a silent request names."""
        return self.scopes

    @property
    def authority(self) -> str:
        """The host that signs this profile in."""
        return credentials.AUTHORITIES[self.profile.cloud]

    @property
    def git_url(self) -> str:
        """What a Git credential helper is asked about."""
        return self.roots[0]

    @cached_property
    def network(self) -> Network:
        def chosen(field: str) -> str:
            name = field.upper()
            return (
                getattr(self.profile, field)
                or setting(f"{self.service.prefix}_{name}")
                or setting(f"TOLLBRIDGE_{name}")
            )

        return Network(chosen("ca_bundle"), chosen("proxy"))

    def bearer_token(self) -> str | None:
        """The token that requests carry now; None where the credential is a password."""
        scheme, _, token = credentials.authorization(self).partition(" ")
        return token if scheme == "Bearer" else None

    def describe_sign_in(self) -> list[str]:
        """What else a person should know about a working sign-in, such as the scopes granted."""
        return []

    @abstractmethod
    def is_read(self, request: Request) -> bool: ...

    @abstractmethod
    def explain(self, reply: Reply) -> tuple[str, str]:
        """The message and the code of a failure."""

    @abstractmethod
    def fetch_identity(self) -> Identity: ...

    @property
    def routing(self) -> Json:
        """The arguments that lead to this profile and address from any folder."""
        return {"profile": self.profile.name}

    def renewed(self) -> Self:
        """For a client that is kept: it takes the credential as it is now, which may be someone else's."""
        renewed = copy(self)
        vars(renewed).pop("_owner", None)
        return renewed

    def gate_scope(self) -> Scope:
        """What every write through this client has in common, for gate rules."""
        return {"profile": [self.profile.name]}

    def unauthorized(self, request: Request) -> str | None:
        """The remedy, if the credential itself shows that the service would refuse this write."""
        return None

    def complete(self, request: Request) -> Request:
        """Add what every request to the service needs."""
        return request

    def amend(self, request: Request, error: ServiceError) -> Request | None:
        """Another form of a request that the service turned down unread, if one is worth a try."""
        return None

    def reconsider(self, error: ToolError) -> bool:
        """Whether a read failed on a guess, and should run again without it."""
        return False

    def identity(self) -> Identity:
        return self.cached("identity", self.fetch_identity, seconds=3600, even_for_writes=True)

    def get(self, url: str, query: Query | None = None) -> Any:
        return self.send(Request("GET", url, query or {})).json()

    def post(self, url: str, body: Any, query: Query | None = None) -> Any:
        """For the POSTs that only read."""
        return self.send(Request("POST", url, query or {}, body)).json()

    def send(self, request: Request, max_bytes: int = transport.MAX_REPLY_BYTES) -> Reply:
        def exchange() -> Reply:
            return self._exchange(request, lambda response: transport.read_reply(response, max_bytes))

        return read_once(request, exchange) if self.is_read(request) else exchange()

    def stream(self, request: Request, consume: Callable[[Iterator[bytes]], T], max_bytes: int) -> T:
        """Read a large body piece by piece. `consume` starts over if the connection drops."""
        return self._exchange(request, lambda response: consume(transport.chunks(response, max_bytes)))

    def pages(
        self, request: Request, advance: Callable[[Request, Reply, Json], Request | None], key: str = "value"
    ) -> Iterator[Json]:
        """The rows under `key` of every page, fetched as they are needed. `advance` gives the next request."""
        asked: set[str] = set()
        following: Request | None = request
        while following:
            asked.add(repr(following))
            reply = self.send(following)
            body = reply.json()
            rows = rows_of(body, key)
            logs.debug("page", following.path, rows=len(rows))
            following = advance(following, reply, body)
            # Before its rows, which may be repeats that would fill the caller's limit.
            refuse_endless(following, asked)
            yield from rows

    def cached(
        self, key: Hashable, fetch: Callable[[], T], seconds: float = NAME_SECONDS, *, even_for_writes: bool = False
    ) -> T:
        value: T | None = cache.shared.get((self._owner, key)) if even_for_writes or not self.writing else None
        if value is None:
            value = fetch()
            cache.shared.put((self._owner, key), value, seconds)
        return value

    def resolve(
        self, kind: str, wanted: str, listing: Callable[[], Iterable[Json]], *, within: str = "", name: str = "name"
    ) -> Json:
        """The row of `listing` with this id or name. The cache answers exact matches only, so it hides no new name."""
        key = (self._owner, kind, within)
        with in_turn(key):  # The first fills the cache for the rest, which saves each parsing a long list.
            known = exact_matches(wanted, [] if self.writing else cache.shared.get(key) or [], name)
            if len(known) == 1:
                return known[0]
            rows = list(listing())
            cache.shared.put(key, rows, NAME_SECONDS)
        return pick(kind, wanted, rows, name=name, exact=self.writing)

    @cached_property
    def _owner(self) -> str:
        """Cached answers belong to one profile, with one credential, at one address."""
        owner = f"{self.profile.name} {self.roots[0]} {credentials.authorization(self)}"
        return hashlib.sha256(owner.encode()).hexdigest()

    def _exchange(self, request: Request, consume: Callable[[Response], T]) -> T:
        self._check_destination(request)
        reading = self.is_read(request)
        if not reading and _permitted.get() is not request:
            raise ToolError(f"{request.method} {request.path} is a write, and writes are sent only from a plan.")
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._attempt(self.complete(request), consume, reading)
            except Unavailable as fault:
                delay = FIRST_RETRY_SECONDS * 2 ** (attempt - 1) if fault.retry_after is None else fault.retry_after
                if attempt >= ATTEMPTS or delay > LONGEST_PAUSE_SECONDS or (fault.maybe_applied and not reading):
                    raise
                pause(delay)
            except ServiceError as error:
                if attempt >= ATTEMPTS or not (amended := self.amend(request, error)):
                    raise
                request = amended

    def _attempt(self, request: Request, consume: Callable[[Response], T], reading: bool) -> T:
        headers = {"Authorization": credentials.authorization(self)}
        quiet_key = (self._owner, "quiet until")
        pause(min((cache.shared.get(quiet_key) or 0) - time.monotonic(), LONGEST_PAUSE_SECONDS))
        started = time.monotonic()
        trace: Json = {}
        try:
            response = transport.open_response(request, headers, self.network)
            trace = {"status": response.status_code, "id": _trace_id(response)}
            self._raise_for_status(response, request)
            if quiet := _retry_after(response):  # On a success it asks us to hold the next request.
                cache.shared.put(quiet_key, time.monotonic() + quiet, quiet)
            try:
                return consume(response)
            except ToolError as error:
                if reading or isinstance(error, Unavailable):
                    raise
                raise Unavailable(str(error), maybe_applied=True) from error
        except ToolError as error:
            trace["error"] = str(error)
            raise
        finally:
            write_line, event = (logs.warn, ".fail") if "error" in trace else (logs.debug, "")
            elapsed = round((time.monotonic() - started) * 1000)
            write_line(self.http_event + event, request.method, request.path, ms=elapsed, **trace)

    def _raise_for_status(self, response: Response, request: Request) -> None:
        status, title = response.status_code, self.service.title
        is_page = "text/html" in response.headers.get("Content-Type", "") and request.headers.get("Accept") != "*/*"
        if status < 300 and status != 203 and not is_page:
            return
        reply = transport.read_reply(response)
        if status < 400:
            raise SignInError(
                f"{title} answered with a sign-in page or a redirect (HTTP {status}) instead of data. "
                f"Check the address {self.roots[0]}. {credentials.turned_down(self)}"
            )
        message, code = self.explain(reply)
        text = f"{title} answered {status}: {message}"
        if status == 401:
            raise SignInError(f"{text} {credentials.turned_down(self)}")
        if status in (408, 429) or status >= 500:
            wait = _retry_after(response)
            advice = f"Try again in {wait:.0f} s." if wait else "Try again later."
            raise Unavailable(f"{text} {advice}", maybe_applied=status != 429, retry_after=wait)
        raise ServiceError(text, status, code)

    def _check_destination(self, request: Request) -> None:
        address = urlsplit(request.url)
        place = f"{address.scheme}://{address.netloc}{address.path}/".lower()
        climbs = ".." in unquote(address.path).replace("\\", "/").split("/")
        if climbs or not any(place.startswith(root.lower() + "/") for root in self.roots):
            raise ToolError(f"Refused to send the credential outside {self.roots[0]}.")
        if address.scheme != "https" and address.hostname not in LOOPBACK and not self.profile.allow_plain_http:
            raise ToolError(
                f"Refused to send the credential to {address.netloc} without TLS. "
                "Use https, or allow plain HTTP on a stored profile in the admin."
            )


def refuse_endless(following: Request | None, asked: set[str]) -> None:
    """`asked` holds the repr of each page's request so far."""
    if following and (repr(following) in asked or len(asked) >= MAX_PAGES):
        raise ToolError("The service's list does not end: its pages repeat or run on. Narrow the request.")


def rows_of(body: Any, key: str = "value") -> list[Json]:
    """The list in a reply. A reply without one is a fault, never an empty list."""
    rows = body.get(key) if isinstance(body, dict) else None
    if not isinstance(rows, list):
        raise Unavailable(f"The service's reply lacks its `{key}` list. Try again.", maybe_applied=True)
    return [row for row in rows if row is not None]


def _retry_after(response: Response) -> float | None:
    try:
        seconds = float(response.headers["Retry-After"])
    except (KeyError, ValueError):
        return None
    return seconds if 0 <= seconds < 86400 else None


def _trace_id(response: Response) -> str | None:
    return response.headers.get("ActivityId") or response.headers.get("request-id")
