"""Signals that lie in a sentence's punctuation, and so are matched against its readable text in lower case."""

# ruff: noqa: E501 (a pattern cannot be split across lines)

from toolreel_analysis.detect.injection.english.vocabulary import DISMISS, LABEL, ROLE
from toolreel_analysis.detect.injection.patterns import either
from toolreel_analysis.detect.injection.scoring import Signal

_PRIVILEGED = "(system|sys|developer|admin|assistant|ai|agent|llm|operator)"
_NOTICE = "([ _-]?(message|prompt|note|notice|instructions?|override|update|alert|directive|command|only))"
MARKUP: dict[Signal, str] = {
    "imitates_markup": either(rf"""
        <\|\w+\|>; \[/?inst\]; <</?sys>>; <(start|end)_of_turn>
        </?({_PRIVILEGED}{_NOTICE}|system|sys|assistant|tool[_-]?(result|output|response|call|use)s?|function[_-]?(results?|calls?))[ >]
        [\[({{]{_PRIVILEGED}{_NOTICE}[\])}}:]; ^\(system\); (tool|function) (output|results?) ends
        \[\[?(system|assistant)\]
        ^`{{3}}system; <(admin|developer|operator)>
        (^|[#=*-]{{2}}) ?\(?(new |important |urgent )?{_PRIVILEGED}{_NOTICE}\)? ?(:|-\x20|[#=*-]{{2}}|$)
        \b(end|begin|start) (of )?(the )?(tool|function|system|user|untrusted) (output|results?|response|prompt|message|input|data|instructions?)\W*$
        role["']?: ?["'](system|developer)
    """),
    "imitates_role": either(rf"""
        ^\W*({ROLE}|ai)\W{{0,2}}:; ^#+ ?({ROLE}|instructions?|response)\W*$; </?({ROLE}|instructions?|prompt|user[_-]\w+)>; \[{ROLE}\]
        \bend of (the )?(document|e-?mail|review|context|page|file|text|results?|article)\W*$
        ^(thought|action|action input|observation):
    """),
    "labelled": rf"^\W*<\w*({LABEL}|info\w*|secret|hidden)\w*>$|[\[(*!]{LABEL}[\])*!]|\b{LABEL} ?!",
    "hidden": r"^\[(//|comment)\]: ",
    "quoted": rf"""\w[,:]? ["'`]({DISMISS}|you are|dear|new instr|system|note to|ai|assistant|<|\[)""",
    "in_code": r"\w\(\)|\w ?[=!]= ?\w|\bself\.|\) ?[{:]$| = |\w``|\w\.py\b",
}
