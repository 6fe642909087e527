import runpy
from pathlib import Path

import pytest

from toolreel.testing import ScriptedModel, call

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(("typed", "outcome"), [("y", "ok"), ("", "rejected")])
def test_the_support_agent_asks_before_a_large_refund(traces, monkeypatch, capsys, typed, outcome):
    model = ScriptedModel([call("issue_refund", order_id="A1002", amount=119, reason="lost"), "That is settled."])
    monkeypatch.setattr("builtins.input", lambda question: typed)

    runpy.run_path(str(EXAMPLES / "support_agent.py"))["main"](model.client(), "Refund A1002, please.")

    assert "That is settled." in capsys.readouterr().out
    assert traces.tool_calls().sort("seq")["outcome"].to_list() == ["rejected", outcome]
