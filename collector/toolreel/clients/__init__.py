"""Attaching the model seam to a provider's SDK client."""

from typing import TypeVar

from toolreel.errors import ToolreelError
from toolreel.redaction.known import learn_credential
from toolreel.spans.cost import load_prices

Client = TypeVar("Client")

_CREDENTIALS = ("api_key", "auth_token", "aws_secret_key", "aws_session_token", "access_token")


def instrument(client: Client) -> Client:
    """Record this client's model calls, and the tool calls that they imply. Returns the same client.

    It takes Anthropic's clients (Bedrock and Vertex too) and OpenAI's, sync or async. A second call changes nothing.
    """
    packages = {base.__module__.partition(".")[0] for base in type(client).__mro__}
    if "anthropic" in packages and hasattr(client, "middleware"):
        from toolreel.clients.anthropic import attach
    elif "openai" in packages and hasattr(client, "responses"):
        from toolreel.clients.openai import attach
    else:
        raise ToolreelError(f"instrument() takes an Anthropic or OpenAI client, not {type(client).__name__}")
    attach(client)
    load_prices()
    for name in _CREDENTIALS:
        if isinstance(secret := getattr(client, name, None), str):
            learn_credential(secret)
    return client
