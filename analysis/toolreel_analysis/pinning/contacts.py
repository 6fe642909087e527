"""Email addresses and phone numbers in free text. Each pattern looks a bounded way ahead, so no text makes it slow."""

import re

from toolreel_analysis.pinning.scanning import Scanner

LETTER = "0-9A-Za-z\u00c0-\u024f\u0370-\u052f"
"""The digits, and the letters of the scripts that put spaces between words, for use in a character class."""

_AFTER_ESCAPE = r"(?<=\\[nrt])"
_START = rf"(?=[\d+(])(?:{_AFTER_ESCAPE}|(?<![A-Za-z0-9])(?<!\d[.:-])(?<![0-9a-f]{{4}}-))"  # not in a time or a UUID
_END = r"(?![A-Za-z0-9])"
_GAP = r"[ .\-/\u00a0]"
_DIGIT = rf"(?:{_GAP}?(?:\(\d{{1,4}}\){_GAP}?)?\d)"
_DIGITS = r"(?:\d[ .\-/\xa0()]{0,4}){5}\d"
_NO_DATE = r"(?!\d{4}[./-]\d\d?[./-]\d\d?\b(?![./-]\d)|\d\d?[./-]\d\d?[./-]\d{4}\b)"

EMAIL = Scanner(
    rf"(?:{_AFTER_ESCAPE}|(?<![{LETTER}])(?!(?<=\\)[nrt]))[{LETTER}](?:[{LETTER}_.+-]|'(?=\w)|%2B){{0,63}}+"
    rf"(?:@|%40)(?:[{LETTER}-]{{1,63}}\.){{1,8}}(?!\d)[{LETTER}]{{2,63}}",
    clue=r"(?:@|%40)[^\s.@]+\.[^\s.]",
)

PHONE = Scanner(
    rf"{_START}{_NO_DATE}(?:"
    rf"\+(?!\d+\.\d+\b(?!\.\d))\d{_DIGIT}{{7,14}}"  # international
    r"|(?:1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
    rf"|\(\d{{2,5}}\){_DIGIT}{{6,9}}"  # an area code in brackets
    rf"|0\d{_DIGIT}{{7,12}}"  # a trunk prefix
    r"|1[3-9]\d[ -]\d{4}[ -]\d{4}|[6-9]\d{4}[ -]\d{5}|[6-9]\d\d \d{3} \d{3}"  # China, India, Spain
    rf"){_END}",
    clue=_DIGITS,
)
"""What is written as a phone number."""

NUMBER = Scanner(rf"{_START}{_NO_DATE}(?:\+|\(\d{{1,5}}\) ?)?\d{_DIGIT}{{5,14}}{_END}", clue=_DIGITS)
"""What is one only if something else says so."""

_CUE = re.compile(
    r"(?i)(?:phone|mobile|\btel\b|t[eé]l[eé]f|\bcell|\bfax|whatsapp|\b(?:call|ring|text|reach) (?:me|us|her|him|them)"
    r"|my number)[^\d\n]{0,20}\Z"
)


def is_introduced_as_phone(match: re.Match[str]) -> bool:
    return _CUE.search(match.string[max(match.start() - 40, 0) : match.start()]) is not None


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text)
