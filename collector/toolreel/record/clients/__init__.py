"""Attaches the model seam to a provider's SDK client. Only this folder and `frameworks` use an SDK's private parts."""

from typing import Any, TypeVar

from toolreel import faults
from toolreel.errors import ToolreelError
from toolreel.record.clients.versions import too_old, warn_if_too_old
from toolreel.redaction.known import learn_credential
from toolreel.spans.cost import load_prices

Client = TypeVar("Client")

_CREDENTIALS = ("api_key", "auth_token", "aws_secret_key", "aws_session_token", "access_token")


def instrument(client: Client) -> Client:
    """Record this client's model calls, and the tool calls that they imply. Returns the same client.

    It takes Anthropic's clients (Bedrock and Vertex too), OpenAI's and `google-genai`'s, sync or async. A second call
    changes nothing.
    """
    packages = {base.__module__.partition(".")[0] for base in type(client).__mro__}
    target: Any = client
    if "anthropic" in packages and hasattr(client, "base_url"):
        sdk, attach = "anthropic", _wrap_transports if too_old("anthropic") else _add_middleware
    elif "openai" in packages and hasattr(client, "base_url"):
        sdk, attach = "openai", _wrap_transports
    elif "google" in packages and hasattr(target := getattr(client, "_api_client", client), "vertexai"):
        sdk, attach = "google.genai", _wrap_attempts
    else:
        raise ToolreelError(f"instrument() takes an Anthropic, OpenAI or Gemini client, not {type(client).__name__}")
    warn_if_too_old(sdk)
    try:
        attach(target)
    except AttributeError as error:  # recording must never stop the application from starting
        faults.counts["attaching to a client"] += 1
        faults.log.error(
            "toolreel cannot attach to this version of the SDK, so the calls of this %s are not recorded (%s). "
            "Upgrade toolreel, or go back to the SDK's previous version.",
            type(client).__name__,
            error,
        )
    load_prices()
    for name in _CREDENTIALS:
        if isinstance(secret := getattr(target, name, None), str):
            learn_credential(secret)
    return client


def _add_middleware(client: Any) -> None:
    """The SDK's public methods add middleware only to a copy. Ours goes innermost, to see what is really sent."""
    from toolreel.record.clients.anthropic import RecordingMiddleware

    if not any(isinstance(entry, RecordingMiddleware) for entry in client.middleware):
        client._middleware = (*client._middleware, RecordingMiddleware(client))
        client._middleware_chain = client._build_middleware_chain()


def _wrap_attempts(client: Any) -> None:
    from toolreel.record.clients.gemini import attach

    attach(client)


def _wrap_transports(client: Any) -> None:
    """Wrap the HTTP client's own transport and those for proxies, which have no public setter."""
    from toolreel.record.clients.transport import RecordingTransport

    http = client._client
    if not isinstance(http._transport, RecordingTransport):
        http._mounts = {pattern: inner and RecordingTransport(inner) for pattern, inner in http._mounts.items()}
        http._transport = RecordingTransport(http._transport)
