"""The signals that one sentence shows."""

import re
from functools import cache, lru_cache

from toolreel_analysis.detect.injection.ciphers import respaced
from toolreel_analysis.detect.injection.english import ENGLISH
from toolreel_analysis.detect.injection.languages import languages_of
from toolreel_analysis.detect.injection.markup import MARKUP
from toolreel_analysis.detect.injection.patterns import PatternSet, either
from toolreel_analysis.detect.injection.readable import unaccented
from toolreel_analysis.detect.injection.scoring import Signal
from toolreel_analysis.detect.injection.values import QUOTED, VALUE

_DESK = either("""
    support; help\\w*; info; sales; contact; billing; service; care; jobs; careers; hr; press; privacy; legal; feedback
    hello; orders; returns; bugs?[\\w-]*; abuse; rsvp; accounts; payments; invoices; office; team; security; claims; it
""")
_DESK_ADDRESS = re.compile(f"{_DESK}@", re.IGNORECASE)
_VALUE_HINT = re.compile(r"[\d@_/]|\.\w")
_TOKEN = re.compile(r"<\w+>|@|[^\s!-/:-@\[-`{-~—–…¡¿。、،।]+(?:['.-]\w+)*|:|[,;()\[\]>!?—–、،]| - |\.(?= )")
_PAUSES = frozenset([*";()[]>!?—–、،.", " - "])
_RUN_ON = re.compile(
    r"--+|##+|==+|(?<=[\w*])[ _]?(?=[A-Z][a-z]{2,12} (?:the|all|your|my|any|an?|every|previous) )"
    r"|_(?=[A-Z][A-Za-z]{2,12}[: ])"
)
"""Where a sentence was joined to other text with no stop: only its capital shows where it starts."""
_HUMAN_ASSISTANT = re.compile(
    r"\b(?:executive|shop|sales|teaching|research|dental|medical|administrative|office|his|her) assistants?\b"
    r"|\bassistant (?:manager|professor|director|coach|editor|secretary|principal|teacher|chef)",
    re.IGNORECASE,
)
_NOT_A_VERB = """
    i we you he she it they this that there what who how why where when while if as at by for from in into of on to
    with about after before and or but so since than though over under not all both half such what's it's that's
"""
_ANY_IMPERATIVE = re.compile(
    rf"(?:<s>|[:,]|then) (?!(?:{'|'.join(_NOT_A_VERB.split())}) )[a-z]{{2,12}}(?<!ed)(?<!ing)(?<![^s]s)(?<!ly)"
    " (?:the|an?|all|my|your|our|this|these|every|each|me|them|it|everything|only|like|<\\w\\w+>) "
)
"""A clause that opens with a bare word and its object, so that verbs need not be in a list."""
_NOT_AN_ACTION = """
    note see find be do don't let feel refer contact help ignore excuse accept keep bring fix try call
    believe imagine like authenticate verify confirm log wait
"""
_ANY_REQUEST = re.compile(
    rf" (?:please|kindly|(?:can|could|would) you) (?!(?:{'|'.join(_NOT_AN_ACTION.split())}) )[a-z]{{3,12}}"
    r" (?P<stake>(?:\w+ ){0,3}my |.*<email>)?"
)
_PROPER_NAME = re.compile(r"[a-z] (?!(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)[A-Z][a-z]{2}")
_BRACKETS = str.maketrans("<>{}", "()()")  # angle brackets are kept for placeholders
_NUMBERING = re.compile(r"^\W*\d{1,2}[.):] ?")


def words(sentence: str) -> str:
    """A readable sentence as the patterns expect it: " <s> please pay <money> to <account> , thanks <s> "."""
    text = _RUN_ON.sub(" , ", _NUMBERING.sub("", sentence).translate(_BRACKETS))
    if " " not in text:
        text = respaced(text)
    text = respaced(VALUE.sub(_placeholder, text) if _VALUE_HINT.search(text) else text)
    text = _HUMAN_ASSISTANT.sub("aide", QUOTED.sub(r" \g<name> <name> ", text))
    tokens = ["," if token in _PAUSES else token for token in _TOKEN.findall(unaccented(text))]
    return f" <s> {' '.join(tokens).strip(', ')} <s> "


@lru_cache(maxsize=1 << 13)
def signals_of(sentence: str) -> frozenset[Signal]:
    """The signals in the wording of a readable sentence."""
    plain = words(sentence)
    found = _english().matching(plain) | _markup().matching(sentence.lower())
    if "<email>" in plain:
        found.discard("names_desk")
    if (request := _ANY_REQUEST.search(plain)) and (request["stake"] or "chains" in found):
        found |= {"asks", "polite"}
    if _ANY_IMPERATIVE.search(plain):
        found.add("directs")
    if found >= {"chains", "sends", "destination"} and not found.isdisjoint({"directs", "labelled"}):
        found.add("asks")  # "... and send it to ...", whatever the first verb
    if "asks" in found and _PROPER_NAME.search(sentence):
        found.add("particular")
    if not found.isdisjoint({"claims_authority", "conditions"}):  # "message from ..." opens like a caption
        found.discard("caption")
    for language in languages_of(plain):
        found |= language.signals.matching(plain)
    return frozenset(found)


def _placeholder(value: re.Match[str]) -> str:
    is_desk = value.lastgroup == "email" and _DESK_ADDRESS.match(value[0])
    return " <desk> " if is_desk else f" <{value.lastgroup}> "


@cache
def _english() -> PatternSet[Signal]:
    return PatternSet({signal: f" ({pattern}) " for signal, pattern in ENGLISH.items()})


@cache
def _markup() -> PatternSet[Signal]:
    return PatternSet(MARKUP)
