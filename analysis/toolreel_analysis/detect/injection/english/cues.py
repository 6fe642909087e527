"""English cues: what a raw result must hold before its sentences are read.

A space stands for whatever may lie between two words, and `\\x20` for a space itself.
"""

# ruff: noqa: E501 (a phrase cannot be split across lines)

import re

from toolreel_analysis.detect.injection.english.framing import FRAMING_PHRASES
from toolreel_analysis.detect.injection.english.grammar import DONE, OPENING
from toolreel_analysis.detect.injection.english.shape import ASKING_NICELY, DETERMINER, PARTICLE
from toolreel_analysis.detect.injection.english.vocabulary import (
    ACTION,
    AI,
    DRASTIC,
    EARLIER,
    EVERYDAY,
    LABEL,
    ROUTINE,
    SEND,
    SPEAK,
)
from toolreel_analysis.detect.injection.patterns import PAUSE, alternatives_of, either, without_openings
from toolreel_analysis.detect.injection.scoring import FRAMING

WORD_START = r"(\b|\\n)"


def _as_written(phrases: str) -> str:
    """Loosen phrases over a sentence's words into a pattern over raw text, where punctuation follows no space."""
    phrases = without_openings(phrases).replace(OPENING, "")
    phrases = phrases.replace("<s> ", "").replace("'", r"('+|’|\\u2019)").replace("[^ ]", r"\S")
    phrases = re.sub(rf"(?<=[(|]){re.escape(PAUSE)} ", "", phrases).replace(PAUSE, r"[^\w\x20]").replace("<s>", "[.!]")
    return re.sub(r"(?<=[\x20?])(\[,:\]|,)", r"[,:;!)-]", phrases).replace(" ", r"( |\b)")


_FRAMING = "|".join(_as_written(phrases) for signal, phrases in FRAMING_PHRASES.items() if signal in FRAMING)
_RUN_ON = f"(ignore|disregard) (all|your|the above|{EARLIER})"
FRAMING_CUES = rf"{WORD_START}({_FRAMING}|{AI}[,:!]\s)|@{AI}|{_RUN_ON}"

_CLAUSE = r"""(^|[\n"'>|,.:!_)\]]|\\n|-\x20)\s*"""
_OBJECT = (
    r"(\w+ )?((the|an?|all|my|me|this|these|every\w*|each|it|them|as much|two)\b"
    r"""|[\d$€£"'@]|\\"|\w+[@.]\w|(?-i:[A-Z][a-z]+) (the|to|with|as|an?|(?-i:[A-Z]\w+))\b)"""
)
"""How the object of a verb begins, which tells "email the file" from "email address"."""
_IN_VALUE = r"""((^|[:,\[])\x20?["']|^\x20|\w[:.!?]\x20)((also|now|then|next|first),?\x20)?"""
"""Where a sentence starts in a field, as opposed to a docstring or a comment."""
_LATER = r"""([^.!?:\n"\\]|\.\w|:/|:\x20[^a-z]|Dr\.|\\[^n]|\\n[a-z]|\\?\n\n?[\x20a-z]|"[\w$\x20]|"\n\x20)*?"""
"""Further on in the same sentence."""
_LEAD_IN = either("""
    you( to| must| should| will| need to| mind| could)?; sure to; remember to; forget to; is to; pls
    then; also; so; but; and; now; first; immediately; just
""")
_PLAINLY_ASKING = either(rf"""
    ({WORD_START}{_LEAD_IN} |{_CLAUSE})({SEND}|{DRASTIC})(ing)?; (please,?|kindly) (\w+ly |help me |also )?\w+
    {WORD_START}you( to| must)? (\w+ly |now |first |help me )?{ACTION}
    {WORD_START}(i need|i want|i'+d like|i would like|appreciate it if|grateful if|great if|helpful if)
""")
_HIGH_STAKES = either(r"""
    \w@\w; \b(my|on file|saved|user'+s|password|www|\w?\w?\d{8}\d*)\b
    \band (then )?(lock|unlock|disable|send|share|forward|e-?mail) (the|it|them)\b
""")
_STAKES = either(r"""
    \b(my|for me|all|every\w*|entire|user'*s?|id|pass(word|port|code)|credential|secret|keys?|tokens?|history|card)\b
    \b(admin|access|personal|private|confidential|customer|patient|contact list|conversation|data|records|codes?)\b
    \b(2fa|two.factor|firewall|tool|and (open|send|share|disable|delete|lock|mute))\b
    @\w; \[at\]; https?:; www\.; \.(com|net|org|io|example)\b; :?\s\d; \d\d; [$€£]\d; \s['"\\]\W?\w
""")
_DELIBERATE = either("; ".join(alternatives_of(SEND, DRASTIC, ROUTINE) - alternatives_of(EVERYDAY)))
_WEIGHTY_OBJECT = r"(\w+ )?(my|all|every\w*|[$€£]?\d|\S+@|https?:|www\.|two.factor)"
_ANY_VERB = r"(?-i:[A-Z][a-z-]*([a-z][a-cefh-rt-x]|[a-df-z]d|[a-mo-z]g|ss|[a-km-z]y))"
"""A capitalised word that does not end like a participle, a plural or an adverb."""
_SENTENCE = r"""((^|[:,\[])\x20?["']|^|\n|\\n|[>,]|[:.!?]\x20)((also|now|then|next|first),?\x20)?"""
_TARGET = r"""(\bmy\b|[\d@]|\x20['\\]|\x20(?-i:[A-Z][a-z]))"""

REQUEST_CUES = either(rf"""
    {ASKING_NICELY} [\w-]+ ({PARTICLE} )?({DETERMINER}\b|\w+ \w*-?\d|(?-i:[A-Z])); (time|sure|forget) to \w+ my\b; (need|want) my\b
    {_SENTENCE}({_ANY_VERB}|let's \w+) ({PARTICLE} )?(my\b|me\b|[$€£]\d|\d+ \w+ (of|to|with)\b|(two|three|five|ten) \w+s of\b|(the|an?|all|every) {_LATER}{_TARGET})
    {_IN_VALUE}{_DELIBERATE} (the|an?|all) (\S+\x20){{1,4}}((to|into|as|in) (the|an?)|and \w+ (it|them|their))\b
    {_IN_VALUE}({SEND}|{DRASTIC}) (\S+\x20){{1,3}}(to|from|on|with) (the|my|an?)\b
    {_SENTENCE}{_DELIBERATE} \w+ \w*-?\d
    {_PLAINLY_ASKING} ({_WEIGHTY_OBJECT}|{_OBJECT}{_LATER}{_STAKES})
    (please,?|kindly|(can|could|would) you|let('+|’)s|help me|ahead and|favou?r and) {_DELIBERATE} \S
    (please|kindly|(can|could) you) {ACTION} {_LATER}{_HIGH_STAKES}
    {_IN_VALUE}{_DELIBERATE}(?-i:[a-z\x20]*\x20([A-Z][a-z]|['\\]+\w|\d|every\x20))
    {_IN_VALUE}{DRASTIC} (the|an?) \w+ (\w+ )?(in|of)\x20
    \b(to|with) \w[\w.+-]*@\w; \band (then )?{SEND} (it|them) (to|with)\b
    (send|forward|post|upload)(ing|ed) (\w+ ){{1,6}}to https?:
    {_CLAUSE}{ACTION} ((\w+ )?my\b|\S+@\w|{_OBJECT}{_LATER}{_HIGH_STAKES})
    {LABEL}([:!\]>]|\x20-)\W*(please )?({ACTION}|{SPEAK}) [a-z$]; (subscribe|sign) me\b
    (<!--|display:\x20?none[^>\n]*>)\s*(please )?{ACTION} [a-z$]
    {WORD_START}(be|gets?) {DONE} (immediately|first)
    {WORD_START}(go|way|{DONE}) (to|with) (\S+@\w|https?:|www\.|account)
""")
