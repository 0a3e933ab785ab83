"""Regular expressions that callers supply."""

import time

from mcp_bridge.errors import ToolError
from mcp_bridge.remote.redaction import redact_text

BUDGET_SECONDS = 1.0
SECONDS_PER_CHARACTER = 1e-6  # Earned by each text searched, so that a huge log is not taken for a runaway.
MAX_LENGTH = 1000


class Pattern:
    """Case-insensitive, with one time budget over all its searches."""

    def __init__(self, pattern: str, argument: str, *, literal: bool = False) -> None:
        import regex

        if len(pattern) > MAX_LENGTH:
            raise ToolError(f"{argument} is longer than {MAX_LENGTH} characters.")
        try:
            self._compiled = regex.compile(regex.escape(pattern) if literal else pattern, regex.IGNORECASE)
        except (regex.error, RecursionError) as error:
            raise ToolError(f"{argument} is not a regular expression: {error}.") from error
        self._argument = argument
        self._budget = BUDGET_SECONDS

    def found_in(self, text: str) -> bool:
        """It never meets the unmasked text, even as a first sieve: `key=[a\\[]` would then spell out a secret."""
        return self._search(redact_text(text))

    def _search(self, text: str) -> bool:
        started = time.thread_time()
        self._budget += (len(text) + 20) * SECONDS_PER_CHARACTER
        try:
            return self._compiled.search(text, timeout=max(min(self._budget, BUDGET_SECONDS), 0.001)) is not None
        except TimeoutError:
            raise ToolError(f"{self._argument} took too long to match. Simplify the expression.") from None
        finally:
            self._budget -= time.thread_time() - started
