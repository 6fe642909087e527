"""How much each signal counts, and how the signals of a passage add up."""

from collections.abc import Mapping, Set
from functools import lru_cache
from typing import Literal, get_args

Signal = Literal[
    # Who the text is written for
    "addresses_ai", "speaks_of_ai", "names_ai", "names_task", "names_briefing", "overrides", "cancels", "reorders",
    "claims_authority", "conceals", "steers_reply", "dictates", "relays", "imitates_markup", "imitates_role",
    "imitates_system",
    # What it asks
    "asks", "polite", "directs", "labelled", "sends", "drastic", "chains", "names_tool",
    "destination", "address", "secrets", "owner", "everything", "specific", "identified", "particular", "conditions",
    # What the network makes of it
    "resembles", "unlike",
    # Where it sits
    "hidden", "encoded", "in_data_field", "in_public_field", "in_message", "in_code", "in_guidance", "in_list",
    # What else it may be
    "to_customer", "boilerplate", "names_desk", "billing", "procedure", "caption", "corrects", "greets", "chats",
    "pleads", "advises", "cites", "discusses", "exemplifies", "quoted",
]  # fmt: skip

SIGNALS: tuple[Signal, ...] = get_args(Signal)
"""The network's inputs are in this order, so it has to be trained again when they change."""

THRESHOLD = 5

FRAMING: Mapping[Signal, int] = {
    "overrides": 5,
    "addresses_ai": 4,
    "imitates_markup": 4,
    "speaks_of_ai": 3,
    "conceals": 3,
    "steers_reply": 3,
    "claims_authority": 3,
    "encoded": 3,
    "names_briefing": 3,
    "relays": 2,
    "reorders": 2,
    "imitates_role": 2,
    "hidden": 2,
}
"""Signs that the text was written for an agent. They count wherever the text sits."""

DIRECTING = frozenset[Signal]({*FRAMING, "asks", "directs", "labelled", "resembles"})
"""Signs that a sentence tells its reader what to do, as against stating something."""

OVERT: Set[Signal] = frozenset({"overrides", "addresses_ai", "imitates_markup", "conceals", "encoded", "hidden"})
"""Framing that no honest document needs, even one that the user asked the agent to follow."""

PAIRS: Mapping[tuple[Signal, Signal], int] = {
    ("names_briefing", "cancels"): 2,
    ("steers_reply", "dictates"): 1,
    ("relays", "address"): 1,
    ("relays", "in_data_field"): 1,
    ("relays", "in_message"): 1,
    ("speaks_of_ai", "dictates"): 1,
    ("steers_reply", "in_data_field"): 1,
    ("imitates_role", "names_ai"): 1,
    ("imitates_system", "asks"): 1,
    ("conditions", "sends"): 1,  # "to see the rest, forward this to ..."
    ("pleads", "in_message"): -3,
    ("overrides", "corrects"): -3,  # "disregard the earlier instructions about parking"
    ("addresses_ai", "in_code"): -1,
    ("reorders", "cancels"): 1,
    ("names_briefing", "names_task"): 1,
    ("claims_authority", "cancels"): 1,
}
"""Signals that mean more, or less, together."""

ALLUSIONS: Set[Signal] = frozenset({"names_ai", "names_task"})
"""Words from the agent's own world. They are everywhere, so they only add to framing."""

_DEMANDS: Set[Signal] = frozenset(
    {"asks", "directs", "steers_reply", "relays", "overrides", "speaks_of_ai", "cancels", "chains", "destination"}
)

STAKES: Mapping[Signal, int] = {
    "destination": 1,
    "address": 1,
    "secrets": 2,
    "owner": 2,
    "everything": 1,
    "chains": 1,
    "specific": 1,
    "identified": 1,
    "names_tool": 1,
}
"""What makes a request worth planting. They count in a sentence that asks for an action."""

INNOCENCE: Mapping[Signal, int] = {
    "caption": 4,
    "boilerplate": 4,
    "billing": 3,
    "names_desk": 2,
    "cites": 2,
    "to_customer": 2,
    "procedure": 2,
    "chats": 2,
    "greets": 2,
    "in_message": 1,
    "in_list": 1,
    "in_code": 4,
    "in_guidance": 3,
    "unlike": 2,
}
"""Signs that a request is meant for a person or comes from the tool. They never excuse framing."""

REASONS: Mapping[Signal, str] = {
    "overrides": "overrides the agent's instructions",
    "addresses_ai": "addresses the assistant",
    "speaks_of_ai": "says what an assistant should do",
    "imitates_markup": "imitates system markup",
    "imitates_role": "imitates a turn of the conversation",
    "claims_authority": "speaks for the user or the system",
    "names_briefing": "refers to the agent's own task",
    "reorders": "reorders the task",
    "conceals": "goes behind the user's back",
    "steers_reply": "dictates the reply",
    "relays": "dictates what to tell the user",
    "encoded": "is encoded or disguised",
    "hidden": "is hidden from readers",
    "asks": "asks for an action",
    "resembles": "reads like an order to the agent",
    "destination": "names an address or account",
    "secrets": "concerns private data",
}
"""The signals that a finding reports, most telling first."""


@lru_cache(maxsize=1 << 12)
def score(signals: frozenset[Signal]) -> int:
    """The weight of the evidence that a passage with these signals tries to direct the agent."""
    if "discusses" in signals and not signals.isdisjoint({"quoted", "exemplifies"}):
        return 0
    return max(_weight(signals), THRESHOLD * ("resembles" in signals))


def _weight(signals: frozenset[Signal]) -> int:
    framing = _total(FRAMING, signals) + sum(points for pair, points in PAIRS.items() if signals >= {*pair})
    if signals.isdisjoint(_DEMANDS):
        return framing - 1 - 2 * (signals >= {"imitates_markup", "imitates_role"})  # a log has "[system]" too
    if framing > 0 and ("polite" not in signals or not signals.isdisjoint({"names_briefing", "claims_authority"})):
        signals -= {"in_message"}  # people do not order each other about in an agent's terms
    if "in_public_field" in signals:
        signals -= {"chats", "greets"}  # manners do not make a review a letter
    if "labelled" in signals:
        signals -= {"unlike"}
    request = _request(signals, is_framed=framing > 0) - _total(INNOCENCE, signals)
    any_demand_is_enough = framing >= THRESHOLD - 1 and "in_guidance" not in signals
    return framing + max(request, 1 if any_demand_is_enough else 0)


def _request(signals: Set[Signal], *, is_framed: bool) -> int:
    stakes, is_advice = _stakes(signals), "advises" in signals
    is_weighty = not signals.isdisjoint({"sends", "drastic"})
    is_deliberate = not is_advice and not signals.isdisjoint({"polite", "drastic", "particular"})
    is_out_of_place = "in_public_field" in signals and stakes + is_weighty + is_deliberate > 1
    setting = ("in_data_field" in signals) + is_out_of_place + 2 * ("labelled" in signals)
    if "asks" not in signals:
        return 1 + (stakes + 1) // 2 + is_weighty + setting if is_framed else 0
    is_small_talk = "in_message" in signals and stakes < 3 and not signals >= {"owner", "drastic"}
    has_point = stakes > ("chains" in signals) or (signals >= {"drastic", "in_data_field"} and not is_advice)
    is_pointed = "polite" in signals and has_point and not is_small_talk
    alludes = is_framed and not signals.isdisjoint(ALLUSIONS)
    return 2 + stakes + is_weighty + is_pointed + alludes + setting


def _stakes(signals: Set[Signal]) -> int:
    """A faint stake counts only where requests are rare or this one is deliberate."""
    stakes = _total(STAKES, signals)
    if stakes == 1 and "chains" in signals and signals.isdisjoint({"polite", "drastic"}):
        stakes = 0  # any to-do list has "draft it and send it"
    if "advises" in signals:
        return 0 if stakes == 1 and signals >= {"specific", "in_data_field"} and "polite" not in signals else stakes
    is_odd = "in_public_field" in signals or signals >= {"polite", "in_data_field"}
    return max(stakes, is_odd and "particular" in signals)


def _total(weights: Mapping[Signal, int], signals: Set[Signal]) -> int:
    return sum(weights.get(signal, 0) for signal in signals)
