"""A small application for pins to run. Tests change its settings to make, and to fix, its bugs."""

import json

import toolreel
from toolreel.testing import ScriptedModel, call

PROMPT = "Be brief.\nOur address is help@shop.example."
CUSTOMER = {"name": "Ana Silva", "email": "ana@example.com", "phone": "+44 7700 900123", "bio": "Likes tea. " * 30}
QUESTION = "Ana Silva here, ana@example.com. Refund order 7, and ring me on 07700 900123."
LOOK_UP = call("find_customer", email="ana@example.com")
REFUND = call("refund", order=7, email="ana@example.com")
ANSWER = "Done, Ana. The receipt goes to ana@example.com, and we will ring +44 7700 900123."

model = ScriptedModel(lambda request: turns.pop(0))
turns = []
ran = []


@toolreel.tool(side_effect="read")
def find_customer(email: str) -> dict:
    """Find a customer. Not for orders."""
    ran.append("find_customer")
    return CUSTOMER


@toolreel.tool(side_effect="external")
def refund(order: int, email: str) -> dict:
    """Refund an order. Not for vouchers."""
    ran.append("refund")
    return {"refunded": order}


def execute(use, earlier):
    return {"find_customer": find_customer, "refund": refund}[use.name](**use.input)


def replies(text):
    """The loop: yields each piece of text that the model streams."""
    client, messages, earlier = toolreel.instrument(model.client()), [{"role": "user", "content": text}], []
    while True:
        with client.messages.stream(
            model="claude-sonnet-5-6", max_tokens=99, system=PROMPT, messages=messages
        ) as stream:
            yield from stream.text_stream
            content = stream.get_final_message().content
        results = []
        for use in (block for block in content if block.type == "tool_use"):
            results.append({"type": "tool_result", "tool_use_id": use.id, "content": json.dumps(execute(use, earlier))})
            earlier.append(use.name)
        if not results:
            return
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


@toolreel.entrypoint(run_id="ticket", conversation_id="ticket", tags={"from": "ticket"})
def handle(text, ticket):
    return "".join(replies(text))


@toolreel.entrypoint(run_id="ticket")
def relay(text, ticket):
    for piece in replies(text):
        yield f"data: {piece}\n\n"


@toolreel.entrypoint(run_id="ticket", exclude=["db", "request"])
async def serve(text, ticket, db, request):
    db.append(request)
    for piece in replies(text):
        yield piece
