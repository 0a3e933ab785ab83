"""A backup that either database can read, which is also the way from SQLite to PostgreSQL."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core import serializers
from django.core.management.color import no_style
from django.core.serializers.base import DeserializationError
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connection, transaction
from django.db.models import Model

from mcp_bridge.errors import ToolError
from mcp_bridge.models import AuditEvent, ChainHead
from mcp_bridge.writes.verification import verify

# Made by migrations, or of no use once the processes that made them are gone.
LEFT_OUT = (
    *("contenttypes", "auth.permission", "sessions", "axes"),
    *("mcp_bridge.poll", "mcp_bridge.wait", "mcp_bridge.subscription"),
)


class _ExactTimes(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        # Django's own drops microseconds, and the chain's hashes cover them.
        return o.isoformat() if isinstance(o, datetime) else super().default(o)


def back_up(path: Path) -> ChainHead:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
    except OSError as error:
        raise ToolError(f"Cannot create {path}: {error.strerror}.") from error
    try:
        with os.fdopen(descriptor, "wb") as file, gzip.open(file, "wt", encoding="utf-8") as text, _snapshot():
            rows = (row for model in _models() for row in model._base_manager.order_by("pk").iterator(2000))
            natural = {"use_natural_foreign_keys": True, "use_natural_primary_keys": True}
            serializers.serialize("jsonl", rows, stream=text, cls=_ExactTimes, ensure_ascii=True, **natural)
            return ChainHead.current()
    except BaseException:
        path.unlink()
        raise


def restore(path: Path) -> ChainHead:
    """All or nothing, and only if the chain that arrives is intact."""
    with transaction.atomic():
        if AuditEvent.objects.exists() or get_user_model().objects.exists():
            raise ToolError("This database already has accounts or audit events. Restore into an empty one.")
        try:
            with gzip.open(path, "rt", encoding="utf-8") as text:
                for row in serializers.deserialize("jsonl", text):
                    row.save()
                if not path.stat().st_size:
                    raise EOFError("it holds nothing")
        except (OSError, EOFError, zlib.error, UnicodeDecodeError, DeserializationError) as error:
            cause = error.__cause__ or error
            raise ToolError(
                f"Cannot read {path} as a backup by this version ({cause}). Nothing was restored."
            ) from None
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), _models()):
                cursor.execute(statement)
        verify()
        return ChainHead.current()


def _models() -> list[type[Model]]:
    def kept(model: type[Model]) -> bool:
        return not {model._meta.app_label, model._meta.label_lower}.intersection(LEFT_OUT) and not model._meta.proxy

    by_app = [(app, list(filter(kept, app.get_models()))) for app in apps.get_app_configs()]
    return list(serializers.sort_dependencies(by_app))


@contextmanager
def _snapshot() -> Iterator[None]:
    """One moment's view of every table, which holds no writer up."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if connection.vendor == "postgresql" else "BEGIN")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
