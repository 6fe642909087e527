"""`toolreel serve`."""

import gc
import os
import socket
from typing import Annotated

import typer

from toolreel.config import load_config
from toolreel.errors import ToolreelError, require
from toolreel.store.layout import Store
from toolreel_analysis.cli.options import ConfigOption, StoreOption
from toolreel_analysis.cli.output import say

_SHUTDOWN_SECONDS = 20
_ALLOCATIONS = 100_000
"""Between garbage collections. Held traces are many objects and no cycles, so the default only wastes time."""


def command(
    store: StoreOption = None,
    config: ConfigOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 4318,
    token: Annotated[
        str | None, typer.Option(help="What senders must give as a bearer token. Default: TOOLREEL_TOKEN.")
    ] = None,
) -> None:
    """Receive OpenTelemetry traces over OTLP/HTTP, at /v1/traces."""
    for module in ("uvicorn", "starlette", "opentelemetry.proto", "google.rpc"):
        require(module, extra="otlp")
    import uvicorn

    from toolreel.otel.receiver import is_loopback, receiver

    token = token or os.environ.get("TOOLREEL_TOKEN") or None
    if token is None and not is_loopback(host):
        raise ToolreelError(f"Others could reach {host or 'every address'}, so it needs a token: set TOOLREEL_TOKEN.")
    settings = load_config(config, store=store)
    Store(settings.store).create()
    app = receiver(settings, token=token)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ToolreelError(f"Cannot listen on {host} port {port}: {error.strerror}. Try --port.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer with a body waits 40 ms
        address = f"[{host}]" if ":" in host else host
        say(f"Receiving traces at http://{address}:{listener.getsockname()[1]}/v1/traces into {settings.store}")
        options = uvicorn.Config(
            app, log_level="warning", ws="none", server_header=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS
        )
        gc.set_threshold(_ALLOCATIONS)
        uvicorn.Server(options).run([listener])
