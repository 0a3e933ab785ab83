#!/usr/bin/env python
"""Build a Claude Desktop bundle for each server: python desktop/build.py [FOLDER]. Needs pip."""

import json
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROJECT = tomllib.loads((HERE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SERVERS = ("ado_mcp", "teams_mcp")


def manifest(server: str) -> dict[str, Any]:
    """In the server's own file, the key of each form field is the variable that it sets."""
    own = json.loads((HERE / f"{server}.json").read_text(encoding="utf-8"))
    # Without a default, a field that is left empty arrives as its placeholder.
    form = {name.lower(): {"type": "string", "default": "", **field} for name, field in own["user_config"].items()}
    env = {name: f"${{user_config.{name.lower()}}}" for name in own["user_config"]}
    command = {"command": "uv", "args": ["run", "--directory", "${__dirname}", "server.py"], "env": env}
    return {
        "manifest_version": "0.4",
        **own,
        "version": PROJECT["version"],
        "author": {"name": "Tollbridge"},
        "license": PROJECT["license"],
        "server": {"type": "uv", "entry_point": "server.py", "mcp_config": command},
        "tools_generated": True,
        "compatibility": {"runtimes": {"python": PROJECT["requires-python"]}},
        "user_config": form,
    }


def pack(server: str, wheel: Path, folder: Path) -> Path:
    described = manifest(server)
    requirements = f"""\
[project]
name = "{described["name"]}"
version = "{PROJECT["version"]}"
requires-python = "{PROJECT["requires-python"]}"
dependencies = ["{PROJECT["name"]}"]

[tool.uv]
compile-bytecode = true
sources.{PROJECT["name"]} = {{ path = "{wheel.name}" }}
"""
    path = folder / f"{described['name']}.mcpb"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("manifest.json", json.dumps(described, indent=2))
        bundle.writestr("pyproject.toml", requirements)
        bundle.writestr("server.py", f"from config.entry import {server}\n\n{server}()\n")
        bundle.write(wheel, wheel.name)
    return path


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, "--wheel-dir", scratch, str(HERE.parent)], check=True)
        for server in SERVERS:
            print(pack(server, next(Path(scratch).glob("*.whl")), folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parent / "dist")
