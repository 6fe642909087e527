"""Whatever the model does and however the tools fail, nothing irreversible happens twice."""

import itertools
import threading
from collections import Counter
from typing import Literal

import anthropic
from hypothesis import given
from hypothesis import strategies as st

import toolreel
from tests.collector.loop.kit import STYLES, Driven
from toolreel import ToolError
from toolreel.loop import partial_result
from toolreel.testing import call, http_error, reply

FAULTS = st.sampled_from(["none", "none", "refused", "crash before", "crash after", "hang"])
CALLS = st.one_of(
    st.builds(lambda order, note: call("pay", order=order, note=note), st.sampled_from("ab"), st.sampled_from("xyz")),
    st.builds(lambda to: call("mail", to=to), st.sampled_from("ab")),
    st.builds(lambda state: call("mark", state=state), st.sampled_from(["open", "shut", "ajar"])),
    st.sampled_from([call("look"), call("nonesuch"), call("pay"), call("get_action_status", action_id="0" * 16)]),
)
TURNS = st.one_of(
    st.builds(
        lambda calls, stop: reply(*calls, stop_reason=stop),
        st.lists(CALLS, min_size=1, max_size=4),
        st.sampled_from(["tool_use"] * 6 + ["max_tokens"]),
    ),
    st.lists(CALLS, min_size=1, max_size=2),
    st.just(http_error(400)),
)
RUNS = st.tuples(st.sampled_from(STYLES), st.lists(TURNS, min_size=1, max_size=4), st.booleans())

_conversations = itertools.count()


def build_tools(faults, effects, release):
    def act(effect):
        fault = next(faults)
        if fault == "refused":
            raise ToolError("Refused.", definite=True)
        if fault == "crash before":
            raise ConnectionError
        if fault == "hang":
            release.wait()
        effects.append(effect)
        if fault == "crash after":
            raise ConnectionError

    @toolreel.tool(
        side_effect="external", identity=["order"], timeout=0.03, status=lambda order: ("pay", order) in effects
    )
    def pay(order: str, note: str) -> None:
        act(("pay", order))

    @toolreel.tool(side_effect="external", timeout=0.03)
    def mail(to: str) -> None:
        act(("mail", to))

    @toolreel.tool(side_effect="write", timeout=0.03)
    def mark(state: Literal["open", "shut"]) -> None:
        act(None)

    @toolreel.tool(side_effect="read", timeout=0.03)
    def look() -> None:
        act(None)

    return [pay, mail, mark, look]


def ids(message, kind, field):
    return [it[field] for it in message["content"] if isinstance(it, dict) and it["type"] == kind]


@given(st.lists(RUNS, min_size=2, max_size=3), st.lists(FAULTS, min_size=1, max_size=8), st.randoms())
def test_no_external_effect_runs_twice_and_every_call_is_answered_once(traces, runs, faults, random):
    effects, release, history, conversation = [], threading.Event(), [], f"chat-{next(_conversations)}"
    tools, asked = build_tools(itertools.cycle(faults), effects, release), set()
    for style, script, is_retry in runs:
        driven = Driven(
            style, [*script, "Done."], tools, approve=lambda call: random.choice([True] * 4 + [False, None])
        )
        try:
            result = driven.run(messages=history, conversation_id=conversation)
            while result.status == "needs_approval":
                result = driven.resume(result.run_id, approve=True)
        except anthropic.BadRequestError as error:
            assert "tool_use" not in error.message  # noqa: PT017
            result = partial_result(error)
        for said, answer in itertools.pairwise([*result.messages, {"content": []}]):
            assert ids(said, "tool_use", "id") == ids(answer, "tool_result", "tool_use_id")
            asked.update(ids(said, "tool_use", "id"))
        history = history if is_retry else result.messages
        if random.random() < 0.3:
            release.set()
    release.set()
    assert max(Counter(filter(None, effects)).values(), default=0) <= 1
    spans = traces.rows(
        f"SELECT call_id FROM tool_calls WHERE conversation_id = '{conversation}' "
        "AND outcome <> 'unanswered' AND coalesce(error_code, '') NOT IN ('needs_approval', 'held')"
    )
    assert sorted(span["call_id"] for span in spans) == sorted(asked)
