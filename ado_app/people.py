"""Finding people, and naming them."""

from typing import Any

from ado_app.client import Ado, identity_property
from ado_app.places import GUID
from mcp_bridge import Json
from mcp_bridge.errors import ToolError
from mcp_bridge.remote.client import Identity
from mcp_bridge.tools.names import listed


def display_name(person: Any) -> str | None:
    """Identity fields are objects in most replies, and `Name <address>` in a few."""
    if isinstance(person, dict):
        person = person.get("displayName") or person.get("name") or person.get("uniqueName")
    return str(person).partition(" <")[0] if person else None


def search_people(ado: Ado, wanted: str) -> list[Identity]:
    query = {"identityIds": wanted} if GUID.fullmatch(wanted) else {"searchFilter": "General", "filterValue": wanted}
    rows = ado.cached(("people", wanted.casefold()), lambda: ado.rows(ado.url("identities"), query) or None) or []
    return [_identity(row) for row in rows if row.get("isActive", True)]


def find_person(ado: Ado, wanted: str) -> Identity:
    """`me`, an id, an address or a name. A write needs the whole name."""
    if wanted.casefold() in ("me", "@me"):
        return ado.identity()
    found = search_people(ado, wanted)
    exact = [person for person in found if wanted.casefold() in map(str.casefold, vars(person).values())]
    matches = exact or ([] if ado.writing else found)
    if len(matches) == 1:
        return matches[0]
    candidates = listed(f"{person.name} <{person.account}>" for person in matches or found)
    problem = "matches more than one person" if matches else "is not the full name or address of anyone active here"
    raise ToolError(f"{wanted!r} {problem}. " + (f"Give one address: {candidates}." if found else "Give an address."))


def _identity(row: Json) -> Identity:
    account = identity_property(row, "Account") or identity_property(row, "Mail") or row["id"]
    return Identity(row["id"], row.get("customDisplayName") or row.get("providerDisplayName") or account, account)
