"""Where a person approves a write. With a local database, the admin is started if it is not running."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.db import connection

from mcp_bridge.calls import pause
from mcp_bridge.cli.launch import tollbridge_command
from mcp_bridge.env import setting
from mcp_bridge.home import write_private
from mcp_bridge.models import Write

DEFAULT_PORT = 8642
URL_VARIABLE = "TOLLBRIDGE_ADMIN_URL"
START_SECONDS = 20
# The admin holds no tokens, so it inherits only what a process needs to run.
INHERITED = (
    *("TOLLBRIDGE_", "PATH", "PYTHON", "HOME", "USER", "LOGNAME", "LANG", "TMP", "LD_"),
    *("SYSTEMROOT", "TEMP", "APPDATA"),  # Windows. `pip install --user` puts packages under the last.
)


@dataclass(frozen=True)
class Page:
    url: str
    missing: str = ""  # What a person must do before the page answers.


def approval_page(write: Write) -> Page:
    root, missing = setting(URL_VARIABLE) or running_admin(), ""
    if not root:
        if connection.vendor != "sqlite":
            missing = f"{URL_VARIABLE} is not set, so use this path on the team's admin."
        elif not _has_account():
            missing = "First they must run `tollbridge web` at a console, to create the admin's first account."
        elif not (root := _start_admin()):
            missing = "The admin did not start by itself, so first they must run `tollbridge web`."
    return Page(f"{(root or f'http://127.0.0.1:{DEFAULT_PORT}').rstrip('/')}/approve/{write.id}", missing)


def open_in_browser(url: str) -> None:
    import webbrowser

    # Without a desktop, webbrowser would start a text browser on the protocol's own streams.
    if sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        webbrowser.open(url)


@contextmanager
def announced(url: str) -> Iterator[None]:
    """Tell this home's servers where its admin is. The lock ends with the process, so the address is never stale."""
    from filelock import FileLock

    name = f"admins/{os.getpid()}"
    with FileLock(settings.HOME / f"{name}.lock"):
        write_private(settings.HOME / f"{name}.url", url)
        try:
            yield
        finally:
            (settings.HOME / f"{name}.url").unlink(missing_ok=True)


def running_admin() -> str:
    from filelock import FileLock, Timeout

    with FileLock(settings.HOME / "admins.lock"):  # Otherwise one looker would take another for an admin.
        for address in sorted(settings.HOME.glob("admins/*.url")):
            try:
                with FileLock(address.with_suffix(".lock"), blocking=False):
                    address.unlink(missing_ok=True)
            except Timeout:
                return str(address.read_text(encoding="utf-8"))
    return ""


def _has_account() -> bool:
    if "auth_user" not in connection.introspection.table_names():  # A server does not load Django's auth app.
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM auth_user WHERE is_active LIMIT 1")
        return cursor.fetchone() is not None


def _start_admin() -> str:
    from filelock import FileLock

    with FileLock(settings.HOME / "admin-start.lock"):
        if url := running_admin():
            return url
        inherited = {name: value for name, value in os.environ.items() if name.upper().startswith(INHERITED)}
        admin = subprocess.Popen(
            tollbridge_command("web_on_demand"),
            env={**inherited, "TOLLBRIDGE_HOME": str(settings.HOME)},
            cwd=settings.HOME,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # It outlives this server, so a person can answer after the agent has gone.
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
        deadline = time.monotonic() + START_SECONDS
        while not (url := running_admin()) and admin.poll() is None and time.monotonic() < deadline:
            pause(0.1)
        return url
