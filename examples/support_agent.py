"""The demo's support agent on the real API. Set ANTHROPIC_API_KEY, then:

    python examples/support_agent.py "Where is order A1002?"

The shop is made up, so no money moves and no email is sent. The run is recorded in ./traces.
"""

import sys
import uuid

import anthropic

from toolreel_analysis.demo.agent import support_agent


def main(client: anthropic.Anthropic, question: str) -> None:
    agent = support_agent(client)
    result = agent.run(question, run_id=f"ticket-{uuid.uuid4().hex[:8]}")
    while result.status == "needs_approval":
        asked = ", ".join(f"{call.tool} {call.arguments}" for call in result.pending)
        result = agent.resume(result.run_id, approve=input(f"Allow {asked}? [y/N] ").strip().lower() == "y")
    print(result.text)
    print(f"\ntoolreel show {result.run_id}")


if __name__ == "__main__":
    main(anthropic.Anthropic(), " ".join(sys.argv[1:]) or "Where is order A1002?")
