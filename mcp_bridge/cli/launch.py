import sys
from importlib.util import find_spec
from pathlib import Path


def tollbridge_command(*arguments: str) -> list[str]:
    """A command line that runs this very installation, from any folder and whatever the PATH."""
    config = find_spec("config")
    root = Path(config.origin if config and config.origin else __file__).resolve().parent.parent
    if (root / "bootstrap.py").exists():
        return [sys.executable, str(root / "manage.py"), *arguments]
    # -P keeps the working folder, which may have a `config` of its own, off the import path.
    return [sys.executable, "-P", "-m", "config", *arguments]
