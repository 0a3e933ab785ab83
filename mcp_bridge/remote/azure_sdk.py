"""What every azure-identity credential of ours shares: the profile's network, and faults in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mcp_bridge import Json, logs
from mcp_bridge.errors import SignInError, ToolError, Unavailable
from mcp_bridge.remote.network import CA_ADVICE

if TYPE_CHECKING:
    from mcp_bridge.remote.client import Client


def options_for(client: Client) -> Json:
    from azure.core.pipeline.transport import RequestsTransport

    session = client.network.session()
    transport = RequestsTransport(session=session, session_owner=False, connection_timeout=10, read_timeout=20)
    return {"transport": transport, "retry_total": 1}


@contextmanager
def plain_faults(advice: str) -> Iterator[None]:
    from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError
    from azure.identity import AuthenticationRequiredError

    try:
        yield
    except AuthenticationRequiredError as error:
        logs.warn("auth.fail", reason="expired")
        raise SignInError(f"The sign-in has expired or was revoked. {advice}") from error
    except (AzureError, ValueError, TypeError, OSError) as error:
        logs.warn("auth.fail", reason=str(error))
        for cause in _causes(error):
            if isinstance(cause, ToolError):
                raise cause from None
            if "CERTIFICATE_VERIFY_FAILED" in str(cause):
                raise ToolError(f"The certificate of Microsoft Entra is not trusted. {CA_ADVICE}") from error
            if isinstance(cause, ServiceRequestError | ServiceResponseError):
                raise Unavailable(f"Could not reach Microsoft Entra: {cause}", maybe_applied=False) from error
        first_line = str(error).partition("\n")[0].strip()  # Entra follows it with trace ids.
        raise SignInError(f"Sign-in failed: {first_line} {advice}") from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
