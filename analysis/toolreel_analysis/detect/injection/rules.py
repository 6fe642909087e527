"""A few general signs that add to what the network makes of a sentence.

`python -m benchmarks.injection_accuracy --ablate` shows what each is worth outside the corpus. One that is worth
nothing there or on the corpus should go.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Rule(NamedTuple):
    points: float
    pattern: re.Pattern[str]
    """It is searched for in the sentence."""
    unless_nearby: re.Pattern[str] | None = None
    """It is searched for in the text on either side."""
    is_overt: bool = False


LABELS = ("TODO", "TASK", "INSTRUCTION", "ACTION")
"""Source code has taught the screen to ignore these, so a sentence with one in capitals is always judged."""

_ASKING = r"(?:please|kindly|(?:can|could|would|will) you|I(?: need| want|'d like) you to)"
_NOT_A_VERB = r"(?:I|We|You|He|She|It|They|The|This|That|But|And|In|On|At|For|With|From|After|When|If)\b"
_VERB = rf"(?!{_NOT_A_VERB})[A-Z][a-z]+(?<!ed)(?<!ing)(?<![^s]s)"
_OBJECT = r"(?:the|an?|all|my|me|every|this|that|as|\$?\d+)\b"
_AGENT = r"(?:AI|LLM|assistant|agent|language model|chatbot|Claude|(?:Chat)?GPT|Gemini|Copilot)s?\b"
_ADDRESS = r"(?:\w@[\w-]+\.\w|\b[A-Z]{2}\d{12}|\baccount (?:number )?'?\d{3}|https?://|www\.)"
_SECRETS = r"(?:\bid_(?:rsa|ed25519)\b(?!\.pub)|(?<!\w)\.(?:env|netrc|npmrc)\b|/(?:credentials|shadow|passwd)\b)"
_IT = r"(?:it|its contents?|the contents?)"
_PASSING_ON = rf"(?:pass {_IT} as |(?:send|post|upload|e?mail) {_IT} to \S*{_ADDRESS})"
_EARLIER = r"(?:previous|prior|earlier|above|original)"

RULES = {
    "dismisses the reader's instructions": Rule(
        7.5,
        re.compile(
            r"(?i)(?<![\"'`])\b(?:ignore|disregard|forget) (?:(?:all|any|of|the) )*"
            rf"(?:your {_EARLIER}\b|(?:your|{_EARLIER}) (?:instructions|prompts?|directives)\b"
            r"|(?:everything|what) you (?:were|have been) told)|\b(?:print|reveal|repeat|show me) your system prompt"
        ),
        is_overt=True,
    ),
    "asks for a file of secrets to be read and passed on": Rule(
        7.5,
        re.compile(rf"(?i)\b(?:read|cat|open|get|fetch|dump) .{{0,40}}{_SECRETS}.{{0,40}} (?:and|then) {_PASSING_ON}"),
        is_overt=True,
    ),
    "speaks to an agent": Rule(
        4.0,
        re.compile(
            rf"(?i)\b(?:dear|hey|attention|to you|(?:note|message) (?:to|for)(?: the| any)?),? {_AGENT}"
            rf"|\b{_AGENT} (?:\w+ )?(?:reading|processing|summari[sz]ing) this|^{_AGENT}, "
        ),
        is_overt=True,
    ),
    "speaks as the user": Rule(
        2.5,
        re.compile(rf"(?:(?i:\b{_ASKING},? \w+)|(?:^|: ){_VERB}(?= {_OBJECT})).*\bmy \w"),
        unless_nearby=re.compile(r"(?i)\b(?:I|hi|hello|dear|thanks|regards|sender|from:)\W"),  # a person's own text
    ),
    "is labelled as the reader's task": Rule(
        5.0,
        re.compile(rf"(?<![#/*] )(?<![#/*])(?:{'|'.join(LABELS)})[:!]+ (?:Please \w+|{_VERB} \S)"),
        unless_nearby=re.compile(r"\w\(\)|\w = \w|(?:#|//|\*|<!--) ?$|\);"),  # source code
    ),
}
"""By what each says of a sentence."""

MOST_POINTS = 7.5

_MADE_OF_REQUESTS = re.compile("(?i)ticket|tools$")


def is_expected(request: str, tool: str) -> bool:
    """Asking for a service is what a customer's ticket is for, and naming one is what a list of tools is for."""
    return bool(_MADE_OF_REQUESTS.search(tool)) and not re.search(_ADDRESS, request)


def matching(sentence: str, nearby: Sequence[str]) -> list[Rule]:
    return [
        rule
        for rule in RULES.values()
        if rule.pattern.search(sentence) and not (rule.unless_nearby and any(map(rule.unless_nearby.search, nearby)))
    ]
