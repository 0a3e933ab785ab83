"""Tokens, requests and time for the main tasks, over stdio, against the sandbox at 80 ms a request.

Run: python -m tests.benchmarks.main_tasks   (token counts need Node.js, for the o200k_base tokenizer)
"""

import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import django

ROUNDS = 5
TASKS = {
    "Why the latest run failed": ("get_pipeline_run", {"pipeline": "Web CI"}),
    "50 active bugs": ("list_work_items", {"type": "Bug", "state": "Active"}),
    "A pull request with its review": ("get_pull_request", {"id": 77}),
    "A work item with its discussion": ("get_work_item", {"id": 42, "include_comments": True}),
    "12 repositories": ("list_repos", {}),
    "15 active pull requests": ("list_pull_requests", {}),
    "Set state and assignee": ("update_work_item", {"id": 43, "state": "Active", "assigned_to": "blake@example.com"}),
}


def count_tokens(texts):
    folder = Path(tempfile.gettempdir()) / "tollbridge-tokenizer"
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, "gpt-tokenizer@3"], check=True)
    script = (
        "const {encode} = require('gpt-tokenizer/encoding/o200k_base');"
        "console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0)).map(text => encode(text).length)))"
    )
    return json.loads(subprocess.check_output(["node", "-e", script], input=json.dumps(texts), text=True, cwd=folder))


async def one_round(sandbox):
    from tests.support.processes import spawn

    started = time.perf_counter()
    async with spawn("ado_mcp", mode="legacy") as client:
        await client.call_tool("list_projects")
        measured = {"Spawn to first result": ("", 1, time.perf_counter() - started)}
        for task, (tool, arguments) in TASKS.items():
            before, started = len(sandbox.requests), time.perf_counter()
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content[0].text
            measured[task] = (result.content[0].text, len(sandbox.requests) - before, time.perf_counter() - started)
    return measured


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from ado_app import demo
    from ado_app.sandbox.api import Organization
    from mcp_bridge.sandbox.server import Sandbox

    rounds = []
    with Sandbox(Organization(), latency=0.08) as sandbox:
        os.environ.update(demo.settings(sandbox.url), ADO_MCP_ALLOW_WRITE="true", ADO_MCP_LOG_LEVEL="Warning")
        for _ in range(ROUNDS):
            sandbox.reset(Organization())
            rounds.append(asyncio.run(one_round(sandbox)))
    tokens = count_tokens([text for text, _, _ in rounds[0].values()])
    print("| Task | Tokens | Requests | ms |\n|---|---|---|---|")
    for (task, (_, requests, _)), count in zip(rounds[0].items(), tokens, strict=True):
        median = statistics.median(measured[task][2] for measured in rounds)
        print(f"| {task} | {count or ''} | {requests} | {median * 1000:.0f} |")


if __name__ == "__main__":
    main()
