"""Containers that JSON has no form for come back as they were, with no annotation to go by."""

import pytest

import toolreel
from toolreel_analysis import replay
from toolreel_analysis.pinning import pin_text
from toolreel_analysis.pinning.check import check
from toolreel_analysis.pinning.pin import parse_pin

VALUES = [
    (1, "a"),
    (),
    {"b", "a"},
    set(),
    frozenset({(1, 2), (3, b"4")}),
    [(1, 2), (3, 4)],
    [(1,), [2], {3}, None],
    {"rows": [("a", {1})], "total": 1, "next": {}},
    {7: (1, 2), -8: "x"},
]


@pytest.mark.parametrize("value", VALUES)
def test_a_result_a_value_and_an_argument_keep_their_containers(traces, value):
    lookup, seen = toolreel.tool(side_effect="read", name="lookup")(lambda: value), []

    @toolreel.entrypoint(run_id="ticket")
    def handle(ticket, given):
        seen[:] = given, lookup(), toolreel.recorded("cached", lambda: value)

    handle("shaped", value)
    pin = parse_pin(pin_text(traces.run("shaped"), traces.config))
    seen.clear()
    assert replay(traces, "shaped", app=handle).verdict == "same"
    assert (seen, set(map(type, seen))) == ([value] * 3, {type(value)})
    seen.clear()
    assert check(pin, traces.config, app=handle) is None
    assert seen == [value] * 3


def test_a_redacted_result_keeps_its_containers(traces):
    login = toolreel.tool(side_effect="read", name="login")(lambda: ("ann", {"password": "correct-horse-9"}))

    @toolreel.entrypoint(run_id="ticket")
    def handle(ticket):
        return type(login()).__name__

    handle("secret")
    assert replay(traces, "secret", app=handle).verdict == "same"
