"""The lightest possible MCP client, so that what is timed is the server."""

import itertools
import json
import re
import subprocess
import time
from pathlib import Path

from tests.benchmarks.scaffolding import cpu_seconds


class Server:
    def __init__(self, command, variables, folder=None):
        self.started = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env=variables, cwd=folder, **pipes)
        self._ids = itertools.count(1)
        self.texts = []  # Every result so far, as a model would be given it.
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self._ask([("initialize", hello)])
        self._write({"method": "notifications/initialized"})
        self.tools = self._ask([("tools/list", {})])[0]["tools"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def call(self, tool, /, **arguments):
        return self.together((tool, arguments))[0]

    def together(self, *calls):
        """Calls that a model could make in one turn."""
        results = self._ask([("tools/call", {"name": tool, "arguments": arguments}) for tool, arguments in calls])
        texts = ["\n".join(block.get("text", "") for block in result["content"]) for result in results]
        for (tool, _), result, text in zip(calls, results, texts, strict=True):
            assert not result.get("isError"), f"{tool}: {text[:600]}"
        self.texts += texts
        return texts

    @property
    def tool_list(self):
        """The parts of the list that a client passes on to the model."""
        shown = [{name: tool.get(name) for name in ("name", "description", "inputSchema")} for tool in self.tools]
        return json.dumps(shown, separators=(",", ":"), ensure_ascii=False)

    def megabytes(self, measure="VmRSS"):
        return int(re.search(rf"{measure}:\s+(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())[1]) / 1024

    def cpu_seconds(self):
        return cpu_seconds(self._process)

    def _write(self, message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def _ask(self, requests):
        answers = {next(self._ids): None for _ in requests}
        for id, (method, params) in zip(answers, requests, strict=True):
            self._write({"id": id, "method": method, "params": params})
        while None in answers.values():
            line = self._process.stdout.readline()
            assert line, "The server exited."
            message = json.loads(line) if line.startswith(b"{") else {}
            if "method" not in message and message.get("id") in answers:
                assert "result" in message, message
                answers[message["id"]] = message["result"]
        return list(answers.values())
