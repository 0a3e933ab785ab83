"""Appending to the hash-chained audit log."""

import getpass
import json
import secrets
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache

from django.db import connection, transaction
from django.utils import timezone

from mcp_bridge import Json
from mcp_bridge.calls import current_call
from mcp_bridge.context import set_for_now
from mcp_bridge.models import AuditContent, AuditEvent, ChainHead, Write, WriteTally
from mcp_bridge.remote.redaction import redact, redact_text
from mcp_bridge.text.hidden import without_hidden

LOCK_SECONDS = 20

admin_user: ContextVar[str] = ContextVar("admin_user", default="")
_locked_head: ContextVar[ChainHead | None] = ContextVar("locked_head", default=None)


@contextmanager
def locked_chain() -> Iterator[ChainHead]:
    """A transaction that no other appender, in any process, runs beside."""
    if head := _locked_head.get():
        yield head
        return
    with transaction.atomic():
        if connection.vendor == "postgresql":  # It would wait for a stalled colleague without end.
            with connection.cursor() as cursor:
                cursor.execute("SELECT set_config('lock_timeout', %s, true)", [f"{LOCK_SECONDS}s"])
        head = ChainHead.objects.select_for_update().get_or_create(pk=1)[0]
        with set_for_now(_locked_head, head):
            yield head


def acting_as(account: str) -> AbstractContextManager[None]:
    """Events appended meanwhile carry this admin account's name."""
    return set_for_now(admin_user, account)


def append(kind: AuditEvent.Kind, content: Json, **metadata: str) -> AuditEvent:
    body = AuditContent(salt=secrets.token_hex(16), text=json.dumps(redact(content), default=str))
    if call := current_call.get():
        metadata = {"client": call.caller.name, "request_id": str(call.req), **metadata}
    metadata = {"admin_user": admin_user.get(), **machine(), **metadata}
    event = AuditEvent(kind=kind, content_digest=body.digest(), **{k: as_metadata(v) for k, v in metadata.items()})
    with locked_chain() as head:
        event.sequence, event.previous_hash, event.at = head.sequence + 1, head.hash, timezone.now()
        event.hash = event.expected_hash()
        event.save(force_insert=True)
        body.event = event
        body.save(force_insert=True)
        head.sequence, head.hash = event.sequence, event.hash
        ChainHead.objects.update(sequence=head.sequence, hash=head.hash)
    return event


def append_about(write: Write, kind: AuditEvent.Kind, content: Json, outcome: str) -> None:
    copied = {name: str(getattr(write, name)) for name in ("service", "tool", "target", "rule", "identity")}
    append(kind, content, write_id=write.id, outcome=outcome, **copied)


def record(write: Write, kind: AuditEvent.Kind, outcome: str, content: Json) -> None:
    """Move a write to `outcome` and append the event that says so, or do neither."""
    write.target, write.rule = as_metadata(write.target), as_metadata(write.rule)
    before, write.outcome = write.outcome, outcome
    with locked_chain():
        if write._state.adding:
            write.save(force_insert=True)
        else:
            write.save(update_fields=["outcome", "rule", "unsettled", "expires"])
            _tally(write, before, -1)
        _tally(write, outcome, 1)
        append_about(write, kind, content, outcome)  # Last: a developer's role may append only about its own rows.


def _tally(write: Write, outcome: str, change: int) -> None:
    table = WriteTally._meta.db_table
    with connection.cursor() as cursor:  # The ORM has no upsert that adds.
        cursor.execute(
            f"INSERT INTO {table} (day, outcome, writes) VALUES (%s, %s, %s) "
            f"ON CONFLICT (day, outcome) DO UPDATE SET writes = {table}.writes + excluded.writes",
            [write.created.date().isoformat(), str(outcome), change],
        )


def content_of(write: Write) -> Json:
    """All that a write's events said, the later over the earlier. Empty once it has been purged."""
    bodies = AuditContent.objects.filter(event__write_id=write.id).order_by("event")
    return {name: value for body in bodies for name, value in body.data.items()}


def as_metadata(text: str) -> str:
    return redact_text(without_hidden(str(text)))[:1000]


@cache
def machine() -> dict[str, str]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        user = "unknown"
    return {"os_user": user, "host": socket.gethostname()}
