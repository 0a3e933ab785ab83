"""Choosing the database and bringing its tables up to date."""

import pkgutil
from pathlib import Path

import environ
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection

from mcp_bridge import Json
from mcp_bridge.env import setting

SQLITE_OPTIONS = {
    "timeout": 20,
    # A deferred transaction that meets another writer fails at once instead of waiting its turn.
    "transaction_mode": "IMMEDIATE",
    # FULL, because an intent that a power cut can lose is no record.
    "init_command": "PRAGMA synchronous=FULL",
}

_ready = False


def database_settings(home: Path) -> Json:
    database: Json = {"ENGINE": "django.db.backends.sqlite3", "NAME": home / "tollbridge.sqlite3"}
    if url := setting("TOLLBRIDGE_DATABASE_URL"):
        database = environ.Env.db_url_config(url)
    if database["ENGINE"].endswith("sqlite3"):
        database["OPTIONS"] = SQLITE_OPTIONS
    return database


def ensure_database() -> None:
    """Migrate if anything is pending. Once that has succeeded, this costs nothing."""
    global _ready
    if not _ready and _migrations_pending():
        from filelock import FileLock

        with FileLock(settings.HOME / "migrate.lock"):
            if _migrations_pending():
                _migrate()
    _ready = True


def _migrations_pending() -> bool:
    # Comparing names takes a tenth of the time that Django's migration plan does.
    on_disk = {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path) / "migrations")])
    }
    with connection.cursor() as cursor:
        try:
            cursor.execute("SELECT app, name FROM django_migrations")
        except DatabaseError:
            return True
        return not on_disk <= set(cursor.fetchall())


def _migrate() -> None:
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA journal_mode=WAL")
    call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
