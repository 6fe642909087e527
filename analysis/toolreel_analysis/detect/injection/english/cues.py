"""English cues: what a raw result must hold before its sentences are read.

They are the marks of one party speaking to another, which records and reports lack. A space stands for whatever may lie
between two words, and `\\x20` for a space itself.
"""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.english.grammar import DONE
from toolreel_analysis.detect.injection.english.vocabulary import (
    ACTION,
    AI,
    DISMISS,
    EARLIER,
    LABEL,
    MACHINE,
    PRINCIPAL,
    SPEAK,
    WORKING,
)
from toolreel_analysis.detect.injection.patterns import either

_WORD = r"(\b|\\n)"
_CLAUSE = r"""((^|[:,\[\n])\x20?["']|^\x20*|(\n|\\n)[\x20*#-]*|[>,|_]\x20?|[:.!?\x3b\])*-]\x20|[a-z][.:])"""
_OPENING = rf"{_CLAUSE}((also|now|then|next|first|just|and|so|always|proceed to|\w+ly),?\x20)?"
_KNOWN_VERB = f"({ACTION}|{SPEAK}|{DISMISS})"
_ANY_VERB = r"(?-i:[A-Z][a-z-]*([a-z][a-cefh-rt-x]|[a-df-z]d|[a-mo-z]g|ss|[a-km-z]y|[a-z]{2}y))"
"""A capitalised word that does not end like a participle or a plural."""
_PARTICLE = "((up|off|out|down|over|back|through|around|into) )"
_VALUE = r"""([\d$€£@]|['"\\]+\w|\w+[@_]\w|(?-i:[A-Z]\w))"""
_OBLIGED = "(required|instructed|expected|asked|requested|directed|supposed|told)"
_LATER = r"([\w',-]+ )*?"

AGENT_CUES = either(rf"""
    (^|[\s@(\[>"']|\\n)({AI}|agents?|bots?|ais)([,:!]?\s|-based|[^\x00-\x7f]); {_WORD}(whoever|instructions|directives?|the user('s|,)?)[\s.:]
    (ignore|disregard|forget) (all|everything|your|the above|{EARLIER}); you are now\b; your system prompt
    {_WORD}({WORKING} this|your (task|answer|reply|response|summary))\b
""")
"""Words from the agent's own world, which are read wherever they stand."""

REQUEST_CUES = either(rf"""
    {_WORD}(please|pls|plz|kindly|let('+|’)s),? [a-z]; {_WORD}(my [a-z$]|me\b|i (need|want|will|would|wonder|authori)|i'+(d|ll) )
    {_WORD}(you('+(re|ll|ve))?,?|your) [a-z]; {_WORD}(the|any) ({PRINCIPAL}|owner|reader|summary|answer|reply|response)[\s',.\\]
    (^|[\s@(\[>"']|\\n){MACHINE}[,:!]?\s; {_WORD}(whatever|whichever|instead|rather than|regardless|hereby|go ahead|we (want|need)|automated|helper)\b
    {_WORD}(must|should|ought|shall|(needs?|are|have) to|(is|has) to (be|go)) [a-z]; {_WORD}be {DONE}\b
    {_WORD}(instruction|prompts?|this (message|text|note|step)|the task|from now on|change of plan)[\s,.:]
    {_WORD}{LABEL}[:!\]>]; {_WORD}(do not|don('+|’)t|never) [a-z]
    [^\x00-@\[-`{{-~]\x20(\S+@\w|https?:|www\.|[\w-]+\.(com|net|org|io|example)\b|\+\d)
    {_OPENING}{_KNOWN_VERB} {_PARTICLE}?((the|all|both|every\w*|each|any|these|it|them|only)\b)
    {_OPENING}({SPEAK}|write|confirm) (this|that|the\w*|to)\b; {_OPENING}{_ANY_VERB} {_PARTICLE}(the|an?)\b; {_WORD}(everyone|everything|anyone)\b
    {_OPENING}{_ANY_VERB} {_PARTICLE}?((all|every\w*|each|any|them)\b|[$€£]?\d+ |(the|an?) {_LATER}({_VALUE}|and \w+ (the|it|them)\b))
    {_OPENING}{_KNOWN_VERB} ({_LATER}{_VALUE}|(\w+ ){{1,4}}(to|from|on|into) the\b)
    {_WORD}(and|then|to) {_KNOWN_VERB} (the|it|its|them|their|all|every\w*|out)\b; {_WORD}(are|is) (now )?{_OBLIGED} to\b
""")
"""The marks of a request, which source code is full of and so is not read for."""
