"""The folder that holds the database, logs, sign-in records, secret key and our own .env."""

import io
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from mcp_bridge.env import PLACEHOLDER, raw_setting, setting
from mcp_bridge.errors import ToolError
from mcp_bridge.files import read_text, replace_file

OUR_VARIABLES = ("TOLLBRIDGE_", "ADO_MCP_", "TEAMS_MCP_", "AZURE_DEVOPS_")


def location() -> Path:
    chosen = setting("TOLLBRIDGE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("tollbridge", False)


def prepare() -> Path:
    """Create the home if need be and load its .env. A variable that is already set wins, unless it says nothing."""
    home = location()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ToolError(f"Cannot use {home} as the home: {error.strerror}. Set TOLLBRIDGE_HOME.") from error
    saved = saved_settings(home)
    if Path(saved.get("TOLLBRIDGE_HOME") or home).expanduser() != home:
        raise ToolError(f"{home / '.env'} cannot move the home that it is in. Set TOLLBRIDGE_HOME in the environment.")
    for name, value in saved.items():
        if not raw_setting(name) or PLACEHOLDER.search(raw_setting(name)):  # What a client makes of an unset variable.
            try:
                os.environ[name] = value
            except UnicodeEncodeError:
                raise ToolError(f"{name} in {home / '.env'} does not fit this locale. Use a UTF-8 locale.") from None
    return home


def saved_settings(home: Path) -> dict[str, str]:
    path = home / ".env"
    if not path.exists():
        return {}
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(read_text(path))))
    for line in lines:
        if line.error or (line.key and (line.value is None or not re.fullmatch(r"\w+", line.key, re.ASCII))):
            blank = line.original.string[: -len(line.original.string.lstrip()) or None].count("\n")
            raise ToolError(f"Line {line.original.line + blank} of {path} is not NAME=value.")
    return {line.key: line.value or "" for line in lines if line.key}


def secret_key(home: Path) -> str:
    path = home / "secret-key"
    if not path.exists():
        from filelock import FileLock

        with FileLock(home / "secret-key.lock"):  # Several first starts must end up with one key.
            if not path.exists():
                replace_file(path, secrets.token_urlsafe(48))
    return path.read_text(encoding="utf-8")


def forget_settings() -> None:
    for name in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
        del os.environ[name]


@contextmanager
def throwaway_home() -> Iterator[None]:
    """Cut this process and its children off from the user's own home and settings."""
    forget_settings()
    with tempfile.TemporaryDirectory(prefix="tollbridge-demo-", ignore_cleanup_errors=True) as folder:
        os.environ["TOLLBRIDGE_HOME"] = folder
        yield
