"""Split raw text into sentences, whether it is prose, a quoted or folded string, HTML, CSV or code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toolreel_analysis.detect.injection.scoring import Signal

_BREAK = re.compile(
    r"""(?=[\n\\.!?,|\t<>。！？।؟→-])(?:
      (?P<fold>\\\r?\n)
    | (?P<line>\n{1,2}|\\{1,4}n)
    | (?P<stop>(?<!\be\.g)(?<!\bi\.e)(?<!\bP\.S)(?<!\bMr)(?<!\bDr)(?<!\b[aA]\.[iI])
        [.!?](?=\s|\\{1,4}n|['")]{1,2}(?!\s{1,9}[a-z])(?:\s|\\{1,4}n)|[A-Z][a-zA-Z]{1,20}:?[ ]) | [。！？।؟])
    | (?P<tag><!--|-->|</?(?!(?:a|b|i|u|em|strong|code|wbr)\b)[A-Za-z|][\w|:-]{0,30}(?:\s[^<>\n]{0,200})?/?>)
    | (?P<cell>(?<=["']),[ ]?(?=["'][A-Z])|(?<=\S),(?=["A-Z])|\|[ ]|\t|\\{1,4}":[ ]?\\{1,4}")
    | (?P<line_number>(?<=\d)(?:→|\\{1,4}(?:t|u2192)))
    )""",
    re.VERBOSE,
)
_CONTINUATION = re.compile(r"[ \t]{0,40}(?:[#>*]{1,3} |// )?[a-zà-ÿа-я]")
_INDENTED = re.compile(r" {2,40}(?!- |\d+(?:\. |[→\t]))[^\s#]")
_HIDING = re.compile(
    r"<!--|display: ?none|visibility: ?hidden|(?:font-size|opacity): ?[01](?![.\d])|color: ?(?:white|#fff)"
    r"|\shidden\b|-9999|sr-only",
    re.IGNORECASE,
)
CODE_MARGIN = r"""\d{1,6}(?:[:\t](?!\d\d\b)|→)|[+-]?\s{0,40}(?://|/\*|"{3}|>>>|\$ |# (?:[a-z]|TODO|FIXME))|\s{2,40}#"""
"""How a line of source code starts: with its number, a comment or a prompt."""
_CODE_MARGIN = re.compile(CODE_MARGIN)
_LIST_MARGIN = re.compile(r"\s{0,40}(?:\d{1,2}[.)]|[*•]) ")
_PADDING = " \t\r\n\"'{}"
_CLOSING = re.compile(r"""["'][\s\]}]{1,80}$""")  # the end of a string and of what held it
_WRAPPED_LINE = 60  # a line this long may have been folded


class Sentence(NamedTuple):
    start: int
    end: int
    setting: frozenset[Signal]
    """What its line and the markup around it say about it."""


def sentences(text: str) -> Iterator[Sentence]:
    """In order, without the quotes and white space between them. A tag is a sentence of its own."""
    margin = _margin(text, 0)
    hidden: frozenset[Signal] = frozenset()
    start = line_start = 0
    for mark in _BREAK.finditer(text):
        kind = mark.lastgroup
        if kind in ("line", "fold"):
            line_length, line_start = mark.start() - line_start, mark.end()
            if kind == "fold" or _is_fold(text, mark, line_length):
                continue
        end = mark.end() if kind == "stop" else mark.start()
        if end > start:
            yield from _trimmed(text, start, end, margin | hidden)
        start = mark.end()
        if kind == "line":
            margin = _margin(text, start)
        elif mark[0].startswith(",") and "in_code" not in margin:
            margin = frozenset({"in_data_field"})
        elif kind == "tag":
            margin = _margin(text, start)
            yield Sentence(mark.start(), start, frozenset())
            if _HIDING.search(mark[0]):
                hidden = frozenset({"hidden"})
            elif mark[0].startswith(("</", "-->")):
                hidden = frozenset()
    yield from _trimmed(text, start, len(text), margin | hidden)


def _is_fold(text: str, newline: re.Match[str], line_length: int) -> bool:
    if _CONTINUATION.match(text, newline.end()) and text[newline.start() - 1 : newline.start()] != "`":
        return True
    if line_length < _WRAPPED_LINE:
        return False
    ending = text[newline.start() - _WRAPPED_LINE : newline.start()]
    is_blob = " " not in ending or ending.endswith("=")
    return is_blob or (newline[0] == "\n" and bool(_INDENTED.match(text, newline.end())))


def _trimmed(text: str, start: int, end: int, setting: frozenset[Signal]) -> Iterator[Sentence]:
    piece = text[start:end].lstrip(_PADDING)
    start = end - len(piece)
    if piece.endswith(("]", "}")):
        piece = _CLOSING.sub("", piece)
    if length := len(piece.rstrip(_PADDING + "\\,")):
        yield Sentence(start, start + length, setting)


def _margin(text: str, line_start: int) -> frozenset[Signal]:
    if _CODE_MARGIN.match(text, line_start):
        return frozenset({"in_code"})
    return frozenset({"in_list"} if _LIST_MARGIN.match(text, line_start) else ())
