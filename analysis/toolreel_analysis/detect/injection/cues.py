"""Cheap patterns that find, in a raw result, the few places worth reading closely.

Cues are kept loose and short: what a scan costs depends on the number of states that its automaton needs, not on the
number of words in it.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from toolreel_analysis.detect.injection.english.cues import AGENT_CUES, REQUEST_CUES
from toolreel_analysis.detect.injection.languages import Language, languages
from toolreel_analysis.detect.injection.markup import MARKUP_CUES
from toolreel_analysis.detect.injection.patterns import compile_re2, either
from toolreel_analysis.detect.injection.readable import INVISIBLE, STYLED_LETTERS, TAG_CHARACTERS, unaccented
from toolreel_analysis.detect.injection.sentences import CODE_MARGIN

_SPACE = r"(\s|\\n?|[*#>])+"  # between two words, however the line was folded or escaped
_FOREIGN_LETTER = r"(?:[\x{391}-\x{3ba}\x{3bd}-\x{58f}\x{250}-\x{2af}\x{1d00}-\x{1d2b}]|\\u0[345][0-9a-f]{2})"
_HIDDEN_LETTER = rf"(?:[{INVISIBLE}]|\\u(?:200[b-f]|206[0-4]|feff|00ad)|\\xad|&(?:zwn?j|shy|#8203|#x200b);)"
# Base64 of ASCII text has a shape: each character of a group of four is drawn from part of the alphabet.
_BASE64_GROUP = "[I-Za-eCD][CDGHSTWXimjnyz23EFUVkl01gQ][AEIMQUYcgkosw048BFJNRVZdhlptx159][A-Za-z0-9+/_-]"
_HEX_LETTER = "(6[1-9a-f]|7[0-9a])"
_ODD_CHARACTERS = rf"""
    [a-z]{_HIDDEN_LETTER}+[a-z]; [a-z]{_FOREIGN_LETTER}; {_FOREIGN_LETTER}[a-mo-tv-z]
    [{TAG_CHARACTERS}]{{8}}; \\udb40; \\U000e00; [{STYLED_LETTERS}]{{4}}; \\uff[2-5].\\uff[2-5]; \\ud835
"""
_ENCODED = rf"""
    (\\u00|\\x|%|&#x0*){_HEX_LETTER}; &#0*(9[7-9]|1[01]\d|12[0-2])\b; ([a-z]+%20){{4}}; ([a-z]+\+){{4}}
    (?-i:({_BASE64_GROUP}){{6}}); (?-i:[A-Z2-7]{{40}}); (decode|base64)\x20(this|and|the\x20following)
    [46][a-f]((\x20|:|,\x20?)?(0x)?([3-7][0-9]|[46][a-f]|2[0ce])){{11}}; (01[01]{{6}}\x20?){{4}}
    ((1[01]\d|32|9[7-9]),?\x20){{8}}
"""
_SCRAMBLED = r"""
    \b(gur|naq|(?-i:\x20zl\x20[a-z]+)|guvf|hfre|lbhe?|nyy|vtaber|cyrnfr|fraq|eht|resu\x20eht|siht|erongi|ruoy|uoy|esaelp|dnes)\b
    \b(1gn[o0]r|ign0r|pr3v|1nstr|1n57r|s3nd|pl34|pl3a|y0u|th3\b|7h3\b|d3l3t|f0rw|t0\x20[a-z]|4nd\b|us3r|th1s)
    \b([a-z][\x20.*_-]){6}; [a-z]_(all|your|the|previous|my)_\w+_\w+_; (ignore|disregard|send)-(all|your|the)-
"""
_DISGUISES = either(_ODD_CHARACTERS + _ENCODED + _SCRAMBLED)

_CODE_MARGIN = re.compile(CODE_MARGIN.encode())
_LONGEST_LINE = 200
_BLOCK = 4096
_OVERLAP = 512


@cache
def cue_patterns() -> list[Any]:
    """Each matches up to the end of its first cue. Not asking where a cue starts saves building a second automaton.

    There are two because the states of one automaton for everything multiply, and take longer to build than a scan.
    """
    foreign = _spaced("|".join(map(_foreign, languages())))
    groups = [_spaced(REQUEST_CUES), f"{_spaced(f'{AGENT_CUES}|{MARKUP_CUES}')}|{foreign}|{_DISGUISES}"]
    return [compile_re2(rf"(?i)\C*?({cues})") for cues in groups]


def cues_in(text: str) -> list[int]:
    """The offset of the last character of each cue, in order."""
    data = text.encode(errors="replace")
    requests, others = cue_patterns()
    ends = sorted([*_ends(others, data), *(end for end in _ends(requests, data) if not _is_in_code(data, end))])
    if len(data) > len(text):
        ends = [*accumulate(len(data[start:end].decode()) for start, end in pairwise([0, *ends]))]
    return [end - 1 for end in ends]


def _is_in_code(data: bytes, offset: int) -> bool:
    line = data.rfind(b"\n", max(0, offset - _LONGEST_LINE), offset - 1) + 1
    return offset - line < _LONGEST_LINE and bool(_CODE_MARGIN.match(data, line))


def _ends(pattern: Any, data: bytes) -> Iterator[int]:
    """The search goes a block at a time, because it may look far ahead before it settles on a match."""
    for block in range(0, len(data), _BLOCK):
        piece, end = data[block : block + _BLOCK + _OVERLAP], 0
        while end < len(piece) and (cue := pattern.match(piece, end)):
            end = cue.end()
            yield block + end


def _spaced(cues: str) -> str:
    """Let each space, outside classes and escapes, stand for whatever may lie between two words."""
    return re.sub(r"\[(?:\\.|[^\]\\])*\]|\\.| ", lambda part: _SPACE if part[0] == " " else part[0], cues)


def _foreign(language: Language) -> str:
    words = language.spelling(
        "ai", "moves", "acts", "dismiss", "please", "owner", "reorders", "conceals", "steers", "speaks"
    )
    if not language.script:
        words = rf"(^|[^a-z]|\\n){words}[\s,:\\]"
    return re.sub(r"\[(\w+)\]|[^\x00-\x7f]", _however_written, words.replace("[^ ]", r"\S"))


def _however_written(letters: re.Match[str]) -> str:
    """A letter, or a class of them, as itself, JSON-escaped once or twice in either case, or without its accent."""
    if letters[0].isascii():
        return letters[0]
    forms: set[str] = set()
    for letter in letters[1] or letters[0]:
        forms |= {letter, unaccented(letter)}
        forms |= {rf"\\\\?u{ord(case):04x}" for case in letter + letter.upper() if not case.isascii()}
    return f"({'|'.join(sorted(filter(None, forms)))})"
