import json
import threading

import anthropic
import httpx2
import pytest

import toolreel
from tests.collector.loop.kit import MODEL, Driven, error_of, outcomes, yes
from toolreel import Injected, ToolreelError
from toolreel.loop import Agent, AsyncAgent, TextDelta, ToolAnswered, Toolbox, partial_result
from toolreel.testing import ScriptedModel, assert_tools_sent, call, http_error, reply


@toolreel.tool(side_effect="read", version="7")
def search(query: str) -> dict:
    """Find orders. Not for products."""
    if query == "boom":
        raise KeyError(query)
    return {"found": query}


@toolreel.tool(side_effect="external")
def pay(order: str) -> str:
    """Pay. Not for refunds."""
    return "paid"


def test_a_turn_passes_its_tools_and_records_each_call_once(agent, traces):
    driven = agent([["Looking.", call("search", query="1042")], "It shipped."], [search], system="Be brief.")
    result = driven.run("Where is 1042?", run_id="t-1", conversation_id="c-1", tags={"customer": "41"})
    assert (result.text, result.status, result.run_id, result.steps) == ("It shipped.", "ok", "t-1", 2)
    assert result.messages[:-1] == driven.model.requests[1]["messages"]
    assert_tools_sent(driven.model, [search])
    [span] = traces.rows("FROM tool_calls")
    assert (span["source"], span["outcome"], span["step"], span["result"]) == ("toolbox", "ok", 1, '{"found": "1042"}')
    assert json.loads(span["attributes"]) == {"version": "7"}
    assert traces.rows("SELECT status, conversation_id, model_calls FROM runs") == [
        {"status": "ok", "conversation_id": "c-1", "model_calls": 2}
    ]


def test_the_applications_client_is_left_as_it_was(traces):
    client = ScriptedModel(["a", "b"]).client()
    Agent(client, model=MODEL).run("Hi")
    client.messages.create(model=MODEL, max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
    assert len(traces.model_calls()) == 1


@pytest.mark.parametrize("platform", ["bedrock", "vertex"])
def test_the_loop_runs_on_the_other_platforms(platform, traces):
    http = httpx2.Client(transport=ScriptedModel([call("search", query="a"), "Found."] * 2).transport)
    options = {"http_client": http, "base_url": "https://scripted.invalid"}
    if platform == "bedrock":
        pytest.importorskip("botocore", reason="botocore is not installed")
        client = anthropic.AnthropicBedrock(aws_region="x", aws_access_key="none", aws_secret_key="none", **options)
    else:
        client = anthropic.AnthropicVertex(region="x", project_id="p", access_token="none", **options)
    agent = Agent(client, model=MODEL, tools=[search], max_seconds=600)
    assert (agent.run("Hi").text, list(agent.stream("Hi"))[-1].text) == ("Found.", "Found.")
    assert len(traces.model_calls()) == 4


def test_an_instrumented_client_records_once(traces):
    Agent(toolreel.instrument(ScriptedModel(["a"]).client()), model=MODEL, max_seconds=60).run("Hi")
    assert len(traces.model_calls()) == 1


def test_thinking_and_unknown_blocks_go_back_untouched(agent):
    blocks = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "b3BhcXVl"},
        {"type": "hologram", "depth": [1, None]},
        call("search", query="a") | {"id": "toolu_1"},
    ]
    driven = agent([blocks, "Done."], [search])
    driven.run()
    assert driven.model.requests[1]["messages"][1] == {"role": "assistant", "content": blocks}


def test_fields_that_only_the_sdk_has_are_never_sent(agent):
    asked = [{"role": "user", "content": "Hi"}]
    with ScriptedModel(["Hello."]).client().messages.stream(model=MODEL, max_tokens=9, messages=asked) as stream:
        earlier = stream.get_final_message()
    assert hasattr(earlier.content[0], "parsed_output")
    driven = agent(["Bye."])
    driven.run(messages=[*asked, {"role": "assistant", "content": earlier.content}])
    assert driven.model.requests[0]["messages"][1]["content"] == [{"type": "text", "text": "Hello."}]


def test_one_of_three_parallel_calls_failing_leaves_three_results_in_order(agent):
    calls = [call("search", query=query) | {"id": f"toolu_{query}"} for query in ("a", "boom", "c")]
    results = agent([calls, "Done."], [search]).run().messages[2]["content"]
    assert [(it["tool_use_id"], it.get("is_error")) for it in results] == [
        ("toolu_a", None),
        ("toolu_boom", True),
        ("toolu_c", None),
    ]
    assert error_of(results[1]).keys() == {"code", "message", "hint", "retryable"}


def test_reads_run_together_and_writes_one_at_a_time_in_order(agent):
    meeting, log = threading.Barrier(3, timeout=30), []

    @toolreel.tool(side_effect="read")
    def look(n: int) -> int:
        meeting.wait()
        log.append("read")
        return n

    @toolreel.tool(side_effect="write")
    def save(n: int) -> None:
        log.append(n)

    reads = [call("look", n=n) for n in range(3)]
    result = agent([[*reads, call("save", n=1), call("save", n=2), *reads], "Done."], [look, save]).run()
    assert set(outcomes(result)) == {"ok"}
    assert log == [*["read"] * 3, 1, 2, *["read"] * 3]


def test_a_coroutine_function_is_a_tool_in_every_style(agent):
    @toolreel.tool(side_effect="read")
    async def ping() -> str:
        return "pong"

    assert agent([call("ping"), "Done."], [ping]).run().calls[0].content == "pong"


def test_calls_inside_a_tool_nest_under_it(agent, traces):
    @toolreel.tool(side_effect="read")
    def outer() -> dict:
        return search("inner")

    agent([call("outer"), "Done."], [outer]).run()
    spans = {row["tool"]: row for row in traces.rows("FROM tool_calls")}
    assert spans["search"]["parent_id"] == spans["outer"]["span_id"]


@pytest.mark.parametrize(
    "stop", ["max_tokens", "refusal", "model_context_window_exceeded", "schema_enforcement_failed", "server_timeout"]
)
def test_the_calls_of_a_reply_that_did_not_finish_never_run(agent, stop):
    result = agent([reply(call("pay", order="1"), stop_reason=stop)], [pay], approve=yes).run(run_id="t")
    assert (result.status, outcomes(result), error_of(result.calls[0])["code"]) == (stop, ["rejected"], "cut_off")
    assert agent(["Sorry."], [pay]).run(messages=result.messages, run_id="u").status == "ok"


@pytest.mark.parametrize(
    ("stop", "status"), [("stop_sequence", "ok"), ("novel", "incomplete"), ("tool_use", "incomplete")]
)
def test_other_endings(agent, stop, status):
    assert agent([reply("Text.", stop_reason=stop)]).run().status == status


@pytest.mark.parametrize("stop", ["pause_turn", "compaction"])
def test_a_paused_reply_is_sent_back_to_go_on(agent, stop):
    driven = agent([reply("One. ", stop_reason=stop), "Two."])
    assert driven.run().text == "One. Two."
    assert driven.model.requests[1]["messages"][-1]["role"] == "assistant"


def test_an_empty_reply_is_kept_out_of_the_history(agent):
    assert agent([reply()]).run("Hi").messages == [{"role": "user", "content": "Hi"}]


def test_an_api_error_is_raised_with_where_the_run_got_to(agent, traces):
    with pytest.raises(anthropic.BadRequestError) as raised:
        agent([call("search", query="a"), http_error(400)], [search]).run()
    result = partial_result(raised.value)
    assert (result.status, outcomes(result), len(result.messages)) == ("error", ["ok"], 3)
    assert traces.runs()["status"].to_list() == ["error"]


def test_a_stream_yields_text_and_answers_as_they_come():
    driven = Driven("stream", [["Let me look.", call("search", query="a")], "Found it."], [search])
    driven.run()
    pieces = [it.text if isinstance(it, TextDelta) else "|" for it in driven.events[:-1]]
    assert "".join(pieces) == "Let me look.|Found it."
    assert [it.tool for it in driven.events if isinstance(it, ToolAnswered)] == ["search"]


def test_request_options_go_out(agent):
    thinking = {"type": "enabled", "budget_tokens": 1024}
    driven = agent(["Hi."], [search], disable_parallel_tool_use=True, request={"thinking": thinking, "betas": ["x"]})
    driven.run()
    [request] = driven.model.requests
    assert request["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}
    assert request["thinking"] == thinking


def test_an_external_tool_needs_an_id_from_the_caller(agent):
    driven = agent(["Hi."] * 2, [pay])
    with pytest.raises(ToolreelError, match=r"pay .* run_id= or conversation_id="):
        driven.run()
    assert driven.model.requests == []
    with toolreel.run("outer", run_id="task"):
        assert driven.run().status == "ok"


def test_a_missing_injected_value_fails_before_the_model_is_called(agent):
    @toolreel.tool(side_effect="read")
    def whoami(user: Injected[str]) -> str:
        return user

    with pytest.raises(ToolreelError, match="whoami needs a value for user"):
        agent([], [whoami]).run()


def test_misuse_is_named():
    model = ScriptedModel([])
    with pytest.raises(ToolreelError, match=r"goes with toolreel\.AsyncAgent"):
        Agent(model.async_client(), model=MODEL)
    with pytest.raises(ToolreelError, match=r"goes with toolreel\.Agent"):
        AsyncAgent(model.client(), model=MODEL)
    with pytest.raises(ToolreelError, match="pass approve"):
        Agent(model.client(), model=MODEL, tools=Toolbox([pay]), approve=yes)
    with pytest.raises(ToolreelError, match="needs a prompt"):
        Agent(model.client(), model=MODEL).run()
    with pytest.raises(TypeError, match="runid"):
        Agent(model.client(), model=MODEL).run("Hi", runid="x")


@pytest.mark.parametrize(
    ("prompt", "options", "advice"),
    [
        ([{"role": "user", "content": "Hi"}], {}, "Pass it as messages="),
        ({"text": "Hi"}, {}, "not a dict"),
        ("Hi", {"messages": ["Earlier"]}, "not a str"),
    ],
)
def test_a_prompt_or_history_of_the_wrong_shape_is_explained(agent, prompt, options, advice):
    with pytest.raises(toolreel.ToolreelError, match=advice):
        agent([]).run(prompt, **options)


@pytest.mark.parametrize("body", [{"html": "<p>Sign in</p>"}, {"json": {"error": "No route"}}])
def test_an_answer_that_is_not_a_message_is_explained(body):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, **body))
    client = anthropic.Anthropic(
        api_key="none", base_url="http://127.0.0.1", http_client=httpx2.Client(transport=transport)
    )
    with pytest.raises(toolreel.ToolreelError, match="answered 200 with something that is not a message"):
        toolreel.Agent(client, model="claude-sonnet-5-6").run("Hi")


def test_the_sdks_own_span_of_a_stream_has_the_usage():
    sdk = pytest.importorskip("opentelemetry.sdk.trace", reason="the OpenTelemetry SDK is not installed")
    ended, provider = [], sdk.TracerProvider(shutdown_on_exit=False)
    processor = sdk.SpanProcessor()
    processor.on_end = ended.append
    provider.add_span_processor(processor)
    client = ScriptedModel(["Hello."]).client().copy(open_telemetry={"tracer_provider": provider})
    assert list(toolreel.Agent(client, model="claude-sonnet-5-6").stream("Hi"))[-1].text == "Hello."
    assert ended[0].attributes["gen_ai.usage.output_tokens"] > 0
