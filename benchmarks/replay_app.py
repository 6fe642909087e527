"""The application that the replay benchmark records and replays. Run as a script, it times vcrpy on the same loop."""

import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import anthropic
import httpx2

SYSTEM = "You answer customers of a shop. Look orders up before you say anything about them. " * 12
TOOLS: Any = [
    {"name": "order", "description": "One order, by its id.", "input_schema": {"type": "object", "properties": {}}}
]


def order(order_id: str) -> dict[str, Any]:
    lines = [{"sku": f"{order_id}-{line}", "name": "Walnut shelf, 80 cm, oiled", "count": line} for line in range(12)]
    return {"id": order_id, "status": "shipped", "lines": lines}


def converse(client: anthropic.Anthropic, tool: Callable[..., object], ticket: str, turns: int) -> str:
    messages: list[Any] = [{"role": "user", "content": f"{turns} turns, please, for {ticket}."}]
    while True:
        reply = client.messages.create(
            model="claude-sonnet-5-6", max_tokens=1024, system=SYSTEM, tools=TOOLS, messages=messages
        )
        block = reply.content[-1]
        if block.type != "tool_use":
            return block.to_json()
        result = {"type": "tool_result", "tool_use_id": block.id, "content": json.dumps(tool(**block.input))}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


def answer(request: bytes) -> bytes:
    """The model's reply. It reads the request without parsing it, so that the bare SDK is charged next to nothing."""
    turn = request.count(b'"tool_result"') + 1
    turns, _, rest = request.partition(b" turns, please, for ")
    ticket, is_last = rest[: rest.index(b".")].decode(), turn >= int(turns.rpartition(b'"')[2])
    use = {
        "type": "tool_use",
        "id": f"toolu_{ticket}_{turn}",
        "name": "order",
        "input": {"order_id": f"{ticket}-{turn}"},
    }
    message = {
        "id": f"msg_{ticket}_{turn}",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-6",
        "content": [{"type": "text", "text": "Let me look."}, *([] if is_last else [use])],
        "stop_reason": "end_turn" if is_last else "tool_use",
        "usage": {"input_tokens": len(request) // 4, "output_tokens": 40},
    }
    return json.dumps(message).encode()


def mock_client() -> anthropic.Anthropic:
    def serve(request: httpx2.Request) -> httpx2.Response:
        return httpx2.Response(200, content=answer(request.content), headers={"content-type": "application/json"})

    http = httpx2.Client(transport=httpx2.MockTransport(serve))
    return anthropic.Anthropic(api_key="test", base_url="https://model.invalid", http_client=http)


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = answer(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass


def time_vcrpy(turns: int, runs: int) -> float:
    """CPU seconds for a replayed call, with a cassette for each run and with request bodies matched."""
    import vcr

    server = HTTPServer(("127.0.0.1", 0), _Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    http = httpx2.Client(trust_env=False)
    client = anthropic.Anthropic(api_key="test", base_url=f"http://127.0.0.1:{server.server_port}", http_client=http)
    with tempfile.TemporaryDirectory() as folder:
        for mode in ("all", "none"):
            began = time.process_time()
            for run in range(runs):
                with vcr.use_cassette(
                    f"{folder}/{run}.yaml", record_mode=mode, match_on=["method", "uri", "body"]
                ) as tape:
                    converse(client, order, f"t{run}", turns)
                    assert tape.play_count == (turns if mode == "none" else 0)
    return (time.process_time() - began) / (turns * runs)


if __name__ == "__main__":
    print(time_vcrpy(*map(int, sys.argv[1:])))
