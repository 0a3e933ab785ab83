"""Node.js packages that the benchmarks need, kept outside the checkout."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

FOLDER = Path(tempfile.gettempdir()) / "tollbridge-peers"


def install(*packages):
    if missing := [name for name in packages if not (FOLDER / "node_modules" / name.rpartition("@")[0]).exists()]:
        # Native add-ons are compiled against this machine's own Node headers.
        variables = {**os.environ, "npm_config_nodedir": str(Path(shutil.which("node")).resolve().parent.parent)}
        subprocess.run(["npm", "install", "--silent", "--prefix", FOLDER, *missing], check=True, env=variables)


def count_tokens(texts):
    install("gpt-tokenizer@3")
    script = (
        "const {encode} = require('gpt-tokenizer/encoding/o200k_base');"
        "console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0)).map(text => encode(text).length)))"
    )
    return json.loads(subprocess.check_output(["node", "-e", script], input=json.dumps(texts), text=True, cwd=FOLDER))
