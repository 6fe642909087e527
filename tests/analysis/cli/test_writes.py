import json

import toolreel
from tests.collector.loop.kit import execute, yes
from toolreel.loop import Toolbox
from toolreel.testing import call


@toolreel.tool(side_effect="external")
def reset(user: str, password: str) -> None:
    raise TimeoutError


def test_an_operator_lists_and_settles_a_write_in_doubt(cli):
    toolbox, use = Toolbox([reset], approve=yes), call("reset", user="ann", password="correct-horse-7")
    execute(toolbox, use)
    listed = cli("writes", "--store", "traces", "--format", "jsonl").stdout
    row = json.loads(listed)
    assert (row["tool"], row["run_id"], "correct-horse" in listed) == ("reset", "task", False)
    assert "--happened" in cli("writes", "settle", row["key"], status=2).stderr
    cli("writes", "settle", row["key"][:8], "--happened", "--result", "Reset by hand.")
    assert json.loads(execute(toolbox, use)[0]["content"])["result"] == "Reset by hand."
    assert "No write in doubt has" in cli("writes", "settle", row["key"], "--did-not-happen", status=2).stderr


def test_a_mistyped_path_is_not_a_clean_bill_of_health(cli):
    assert "no ledger" in cli("writes", "--store", "tarces", status=2).stderr
