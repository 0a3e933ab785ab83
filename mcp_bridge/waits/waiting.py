"""Sleeping between the polls of a watch."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from mcp_bridge import Json, logs
from mcp_bridge.errors import Unavailable
from mcp_bridge.threads import in_thread
from mcp_bridge.tools.invocation import Invocation
from mcp_bridge.waits.watch import Watch

IMPATIENT_SECONDS = 45  # Clients commonly give up on a silent call after 60 s.
PROGRESS_SECONDS = 10


@dataclass
class Waiting:
    invocation: Invocation
    watch: Watch[Any]

    async def finish(self) -> Json:
        watch, caller = self.watch, self.invocation.call.caller
        timeout = watch.pace.timeout_seconds or (watch.default_timeout if caller.patient else IMPATIENT_SECONDS)
        started = time.monotonic()
        state, done = None, False
        while True:
            delay: float = watch.pace.poll_seconds
            try:
                state = await in_thread(watch.poll)
                done = watch.done(state)
                logs.debug("poll", done=done)
            except Unavailable as fault:
                if state is None and time.monotonic() - started >= timeout:
                    raise
                delay = max(delay, fault.retry_after or 0)
            if done or (state is not None and time.monotonic() - started >= timeout):
                break
            next_poll = min(time.monotonic() + delay, started + timeout)
            while (left := next_poll - time.monotonic()) > 0:
                await caller.progress(time.monotonic() - started, timeout, f"Waiting for {watch.label}")
                await asyncio.sleep(min(left, PROGRESS_SECONDS))
        result = {**await in_thread(lambda: watch.report(state)), "waitedSeconds": round(time.monotonic() - started)}
        if not done:
            result |= {"timedOut": True, "next": f"Call {self.invocation.tool.name} again to go on waiting."}
        return result
