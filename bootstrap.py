#!/usr/bin/env python
"""Set up .venv in this checkout, then run the tests (`test`) or any tollbridge command (`demo`)."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(target: str) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    done = VENV / f"installed-{hashlib.sha256(recipe + target.encode()).hexdigest()[:12]}"
    if done.exists():
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--constraint", "constraints.txt", "--editable", target], cwd=ROOT, check=True)
    done.touch()


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install(".[dev]")
        return subprocess.call([str(PYTHON), "-m", "pytest", "--numprocesses=auto", *arguments[1:]], cwd=ROOT)
    install(".")
    with subprocess.Popen([str(PYTHON), str(ROOT / "manage.py"), *arguments]) as command:
        try:
            return command.wait()
        except KeyboardInterrupt:  # The command got the same Ctrl+C; let it clean up.
            return command.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
