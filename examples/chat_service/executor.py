"""Runs the model's tool calls. The bug: a refund that timed out looks like one that failed, so it is sent again."""

import asyncio
import json
from typing import Any

from toolreel.loop import Toolbox
from toolreel_analysis.demo.tools import get_order, issue_refund

TOOLS = {"get_order": get_order, "issue_refund": issue_refund}
DEFINITIONS = [it for it in Toolbox(list(TOOLS.values())).definitions if it["name"] in TOOLS]


async def execute(content: list[Any]) -> list[dict[str, Any]]:
    return [await asyncio.to_thread(_result, block) for block in content if block.type == "tool_use"]


def _result(call: Any) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return result | {"content": json.dumps(TOOLS[call.name](**call.input))}
    except Exception as error:
        return result | {"content": f"Failed: {error}", "is_error": True}
