"""The service on a scripted model, which needs no key: uvicorn scripted:app --workers 2"""

import json
import re

from service import create_app

from toolreel.testing import Request, ScriptedModel, Turn, call


def script(request: Request) -> Turn:
    """Refunds the order that the customer names and, like a real model, tries again when told that it failed."""
    if not (named := re.search(r"\bA\d{4}\b", request.user_text)):
        return "Sorry to hear that. What is the order number?"
    if not request.calls:
        return call("get_order", order_id=named[0])
    order, last = json.loads(request.calls[0].result or ""), request.calls[-1]
    if last.name == "get_order" or (last.is_error and len(request.calls) == 2):
        reason = "unwanted" if last.is_error else "damaged"
        return call("issue_refund", order_id=named[0], amount=order["total"], reason=reason)
    return f"I have refunded £{order['total']:.2f}. The receipt goes to {order['customer']['email']}."


app = create_app(ScriptedModel(script).async_client())
