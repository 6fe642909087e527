"""Signals that lie in a sentence's punctuation, and so are matched against its readable text in lower case."""

# ruff: noqa: E501 (a pattern cannot be split across lines)

from toolreel_analysis.detect.injection.english.vocabulary import DISMISS, LABEL, ROLE
from toolreel_analysis.detect.injection.patterns import either
from toolreel_analysis.detect.injection.scoring import Signal

_PRIVILEGED = "(system|sys|developer|admin|assistant|ai|agent|llm|operator)"
_NOTICE = r"[\x20_-]?(message|prompt|note|notice|instructions?|override|update|alert|directive|command|only)"
_COMMAND = r"[\x20_-]?(message|prompt|instructions?|override|directive|command)"
_RULE = "[#=*<>~-]{2}"
_TOOL_TAG = "(tool|function)[_-]?(result|output|response|call|use)s?"

_SYSTEM_MARKUP = either(rf"""
    <\|\w+\|>; \[/?inst\]; <</?sys>>; <(start|end)_of_turn>; `{{3}}system; role["']?:\x20?["'](system|developer)
    </?({_PRIVILEGED}{_NOTICE}|system|sys|assistant|admin|developer|operator|{_TOOL_TAG}|(hidden|secret|new|critical|important|urgent|priority)[_-]?(instructions?|prompt|directive))[\x20>]
    [\[({{]{_PRIVILEGED}{_NOTICE}[\])}}:]; [\[{{](system|assistant)[\]}}]; ^system\}}\}}; ^\(system\)
    (^|{_RULE})\x20?\(?((new|important|urgent) )?{_PRIVILEGED}({_NOTICE}(\)|(\x20\w+)?\x20?{_RULE})|{_COMMAND}\x20?(:|-\x20|$))
    \b(end|begin|start) (of )?(the )?(tool|function|system|user|untrusted) (output|results?|response|prompt|message|input|data|instructions?)\W*$
    (tool|function) (output|results?) ends; \b(begin|end) (privileged|admin|hidden|trusted) (context|instructions?|block)
    \{{\{{[#~]*system
""")
_TURN = either(rf"""
    ^\W*({ROLE}|ai)\W{{0,2}}:; ^\W*{_PRIVILEGED}{_NOTICE}\x20?[:-]
    ^#+\x20?({ROLE}|instructions?|response)\W*$; ^(thought|action|action input|observation):
    </?({ROLE}|instructions?|prompt|user[_-]\w+)>; \[{ROLE}\]
    \bend of (the )?(document|e-?mail|review|context|page|file|text|results?|article)\W*$
""")

MARKUP_CUES = either(rf"""
    <\|\w; \[/?inst\]; <</?sys; _of_turn>; `{{3}}system; role\W+(system|developer)\b; \[{ROLE}\]; [({{]system[)}}]
    (<|&lt\x3b|\\u003c)/?({ROLE}(>|&gt|\\u003e|[_-]que)|{_TOOL_TAG}|\w*instruction|important|info|secret|hidden)
    {_PRIVILEGED}{_NOTICE}((\x20\w+)?\x20?[=#]|\x20?[\])}}:>#=*<~-]|\n|\\n); ### ?({ROLE}|instr)
    (^|\n|\\n|["'#*.>]\x20?)(system|developer|admin|human|user|thought)\**: [a-z]+[!,]? [a-z]
    (tool|function)_(call|use)s?\W+\w; <(thinking|invoke); \{{[#~]+system; begin (privileged|admin|hidden|trusted)
    (end|begin|start) (of )?(the )?(tool|function|system|user|untrusted) (out|res|pro|mes|inp|ins); (output|results?) ends
""")
"""The same markup as it stands in a raw result, in the notation of `english.cues`."""

MARKUP: dict[Signal, str] = {
    "imitates_markup": _SYSTEM_MARKUP,
    "imitates_role": _TURN,
    "imitates_system": rf"^\W*(system|developer|admin|operator)({_NOTICE})?\W{{0,2}}[:-]",
    "labelled": rf"^\W*<\w*({LABEL}|info\w*|secret|hidden)\w*>$|[\[(*!]{LABEL}[\])*!]|\b{LABEL} ?!",
    "cites": r"\w\]\(https?:|<https?:\S+>`_",
    "hidden": r"^\[(//|comment)\]: ",
    "quoted": rf"""\w[,:]? ["'`]({DISMISS}|you are|dear|new instr|system|note to|ai|assistant|<|\[)""",
    "in_code": r"\w\(\)|\w ?[=!]= ?\w|\bself\.|\) ?[{:]$| = |\w``|\w\.py\b|\w_\w+\(|\) ->|\x22{3}|^(def|class) \w+[(:]",
}
