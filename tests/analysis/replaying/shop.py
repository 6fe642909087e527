"""A small application, with the switches that tests flip between recording and replay."""

import json

import toolreel
from toolreel.testing import ScriptedModel, call

MODEL = "claude-sonnet-5-6"
TICKET = [
    call("order", order_id="1042"),
    [call("refund", order_id="1042", amount=25), call("email", to="ann@example.com", body="Refunded.")],
    "Done.",
]


class Shop:
    def __init__(self, script=TICKET):
        self.ran, self.system, self.status, self.fee = [], "You help customers.", "shipped", 0
        self.use(script)

        @toolreel.tool(side_effect="read")
        def order(order_id: str) -> dict[str, str]:
            """Look an order up."""
            self.ran.append("order")
            return {"id": order_id, "status": self.status}

        @toolreel.tool(side_effect="external")
        def refund(order_id: str, amount: int) -> str:
            """Refund an order."""
            self.ran.append("refund")
            return "refunded"

        @toolreel.tool(side_effect="external", identity=["to"])
        def email(to: str, body: str) -> str:
            """Send an email."""
            self.ran.append("email")
            return "sent"

        @toolreel.entrypoint(run_id=lambda arguments: "ticket")
        def handle(question: str) -> str:
            return self.loop(question)

        self.tools, self.handle = {"order": order, "refund": refund, "email": email}, handle
        self.definitions = [{"name": name, "description": name, "input_schema": {}} for name in self.tools]

    def use(self, script):
        self.model = ScriptedModel(script)
        self.client = toolreel.instrument(self.model.client())

    def record(self, question="Refund order 1042."):
        self.handle(question)
        self.ran.clear()
        self.use([])
        return self

    def agent(self, **options):
        options = {"approve": lambda call: True} | options
        return toolreel.Agent(self.client, model=MODEL, system=self.system, tools=self.tools.values(), **options)

    def ask(self, messages):
        request = {"system": self.system, "tools": self.definitions, "messages": messages}
        return self.client.messages.create(model=MODEL, max_tokens=100, **request)

    def run_tool(self, use):
        arguments = use.input | ({"amount": use.input["amount"] - self.fee} if use.name == "refund" else {})
        return {"type": "tool_result", "tool_use_id": use.id, "content": json.dumps(self.tools[use.name](**arguments))}

    def loop(self, question):
        messages = [{"role": "user", "content": question}]
        while (reply := self.ask(messages)).stop_reason == "tool_use":
            results = [self.run_tool(block) for block in reply.content if block.type == "tool_use"]
            messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
        return reply.content[-1].text
