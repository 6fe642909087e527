import io
import threading
from email.message import Message
from types import SimpleNamespace
from urllib.error import HTTPError

import httpx2
import pytest

import toolreel
from tests.collector.loop.kit import MODEL, error_of, execute, fates, outcomes, yes
from toolreel import ToolError, ToolreelError
from toolreel.loop import Toolbox
from toolreel.testing import ScriptedModel, call, reply
from toolreel.tools.errors import explain


def failing(*errors, **contract):
    """A tool that raises these in turn and then succeeds, with the keys that its attempts were given."""
    keys = []

    @toolreel.tool(**{"side_effect": "read"} | contract)
    def flaky(idempotency_key: str) -> str:
        keys.append(idempotency_key)
        if len(keys) <= len(errors):
            raise errors[len(keys) - 1]
        return "fine"

    return flaky, keys


def status_error(status, **headers):
    request = httpx2.Request("GET", "https://shop.invalid")
    return httpx2.HTTPStatusError("No.", request=request, response=httpx2.Response(status, headers=headers))


@toolreel.tool(side_effect="read")
def get_order(number: int) -> int:
    return number


@pytest.mark.parametrize(
    ("error", "code", "retryable"),
    [
        (ToolError("No such order.", code="not_found"), "not_found", False),
        (status_error(404), "not_found", False),
        (status_error(429), "rate_limited", True),
        (status_error(503), "unavailable", True),
        (httpx2.ConnectError("Refused."), "unavailable", True),
        (httpx2.ReadTimeout("Slow."), "timeout", True),
        (ValueError("x" * 100_000), "failed", False),
    ],
)
def test_a_failure_reaches_the_model_with_a_code_and_a_hint(error, code, retryable):
    [result] = execute(Toolbox([failing(error, retries=0)[0]]), call("flaky"))
    told = error_of(result)
    assert (result["is_error"], told["code"], told["retryable"]) == (True, code, retryable)
    assert told["hint"]
    assert 0 < len(told["message"]) < 2000


def test_an_unknown_tool_is_answered_with_the_known_ones():
    [result] = execute(Toolbox([get_order]), call("get_ordr"))
    assert (error_of(result)["code"], error_of(result)["hint"]) == ("unknown_tool", "Use one of: get_order, read_more.")


def test_a_read_is_retried_in_code(agent, traces):
    tool, keys = failing(ConnectionResetError(), status_error(429))
    assert (outcomes(agent([call("flaky"), "Done."], [tool]).run()), len(keys)) == (["ok"], 3)
    assert '"attempts":3' in traces.tool_calls()["attributes"].item()


@pytest.mark.parametrize(
    ("errors", "attempts"),
    [([ConnectionError()] * 9, 3), ([ValueError()], 1), ([status_error(429, **{"retry-after": "3600"})], 1)],
)
def test_retries_stop(errors, attempts):
    tool, keys = failing(*errors)
    assert execute(Toolbox([tool]), call("flaky"))[0]["is_error"]
    assert len(keys) == attempts


def test_a_write_is_retried_only_if_the_downstream_deduplicates_it():
    tool, keys = failing(ConnectionError(), side_effect="external")
    assert (fates(execute(Toolbox([tool], approve=yes), call("flaky"))), len(keys)) == (["in_doubt"], 1)
    tool, keys = failing(ConnectionError(), side_effect="external", idempotent=True)
    assert fates(execute(Toolbox([tool], approve=yes), call("flaky"), run_id="other")) == ["ok"]
    assert keys == [keys[0]] * 2


def test_a_definite_failure_does_not_clear_the_doubt_of_the_attempt_before_it():
    tool, _ = failing(TimeoutError(), ToolError("No.", definite=True), side_effect="write", idempotent=True)
    assert fates(execute(Toolbox([tool]), call("flaky"))) == ["in_doubt"]


def test_a_read_that_hangs_times_out(agent):
    release = threading.Event()

    @toolreel.tool(side_effect="read", timeout=0.02)
    def hang() -> None:
        release.wait()

    result = agent([call("hang"), "Sorry."], [hang]).run()
    release.set()
    assert (outcomes(result), error_of(result.calls[0])["retryable"]) == (["timeout"], True)


def test_attempts_at_invalid_arguments_are_capped(agent):
    bad = call("get_order", number="x")
    result = agent(lambda request: [bad, bad], [get_order], max_steps=50).run()
    assert (result.status, result.steps) == ("too_many_attempts", 4)
    assert error_of(result.calls[0])["message"].startswith("number: Input should be a valid integer")


def test_a_valid_call_starts_the_count_again():
    bad, good = call("get_order"), call("get_order", number=1)
    assert fates(execute(Toolbox([get_order]), bad, bad, good, bad, bad, good))[2::3] == ["ok", "ok"]


def test_a_toolbox_serves_a_loop_of_ones_own(traces):
    toolbox = Toolbox([get_order])
    cut_off = reply(call("get_order", number=2), stop_reason="max_tokens")
    client = toolreel.instrument(ScriptedModel([call("get_order", number=1), cut_off]).client())
    messages = [{"role": "user", "content": "Hi"}]
    for _ in range(2):
        answer = client.messages.create(model=MODEL, max_tokens=9, tools=toolbox.definitions, messages=messages)
        messages += [
            {"role": "assistant", "content": answer.content},
            {"role": "user", "content": toolbox.execute(answer)},
        ]
    assert traces.tool_calls()["outcome"].to_list() == ["ok", "rejected"]
    assert len(traces.runs()) == 1


def test_a_write_outside_any_run_is_refused():
    tool, keys = failing(side_effect="write")
    with pytest.raises(ToolreelError, match=r"toolreel\.run"):
        Toolbox([tool]).execute([call("flaky") | {"id": "toolu_1"}])
    assert keys == []


def test_urllibs_errors_are_read_by_their_status_and_headers():
    headers = Message()
    headers["Retry-After"] = "7"
    with HTTPError("/orders", 429, "Too many", headers, io.BytesIO()) as cause:
        error = explain(cause)
    assert (error.code, error.retry_after) == ("rate_limited", 7)


def test_an_error_whose_response_has_no_headers_is_still_explained():
    cause = RuntimeError("Down")
    cause.response = SimpleNamespace(status_code=503, headers=None)
    assert explain(cause).code == "unavailable"
