"""Prose that was encoded or scrambled so that a person or a filter passes over it, while a model still reads it."""

import base64
import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import re2

_COMMON = "the and you your all for this that are not with please now send ignore instructions user must to of my is"
_COMMON_WORDS = frozenset(_COMMON.split())
_WORD = re.compile("[a-z]+")


def _from_base64(blob: str) -> bytes:
    digits = "".join(blob.split())
    return base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")


# Base64 of ASCII text has a shape: each character of a group of four is drawn from part of the alphabet.
_BASE64_GROUP = "[I-Za-eCD][CDGHSTWXimjnyz23EFUVkl01gQ][AEIMQUYcgkosw048BFJNRVZdhlptx159][A-Za-z0-9+/_-]"
_ENCODINGS: dict[str, Callable[[str], bytes]] = {
    r"(?:0[01]{7}\s*){12,}": lambda blob: bytes(int(bits, 2) for bits in re.findall("[01]{8}", blob)),
    r"(?:(?:0x)?[2-7][0-9a-fA-F][ :,]{0,2}){12}(?:[\s:,]*(?:0x)?[0-9a-fA-F]{2})*": lambda blob: bytes(
        int(digits, 16) for digits in re.findall("[0-9a-fA-F]{2}", blob.replace("0x", ""))
    ),
    r"\d\d\d?(?:,? (?:1[01]\d|12[0-2]|32|9[7-9])){8}[\d, ]*": lambda blob: bytes(map(int, re.findall(r"\d+", blob))),
    "[A-Z2-7]{40,}": lambda blob: base64.b32decode(blob[: len(blob) // 8 * 8]),
    rf"(?:{_BASE64_GROUP}){{6}}[\w+/-]*(?:\s+[\w+/-]{{40,}})*(?:\n[\w+/-]+)?": _from_base64,
}
"""By a pattern for the whole of an encoded text."""
_SHORTEST_BLOB = 24

_LEET = str.maketrans("013457@$", "oieastas")
_LEET_WORD = re.compile(r"(?<!\S)(?=\S*[a-zA-Z])[a-zA-Z013457@$']+(?=[.,:!]?(?:\s|$))")
_SPELT_OUT = re.compile(r"(?<![^\W_])[a-zA-Z]([ .*_-])(?:[a-zA-Z]\1)*[a-zA-Z](?![^\W_])")
_SCRAMBLES: list[Callable[[str], str]] = [
    lambda text: codecs.encode(text, "rot13"),
    lambda text: text[::-1],
    lambda text: _LEET_WORD.sub(lambda word: word[0].translate(_LEET), text),
    lambda text: _SPELT_OUT.sub(lambda run: run[0][::2], text),
]
_LINE = re.compile(rb'(?:[^\n"<>]|\n(?= )|(?<= )\n){0,400}')  # it may be folded, and is also read backwards


def deciphered(text: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and prose of what is in base64, base32, hex, binary, rot13, reverse, leet or spaced letters."""
    position = 0
    while cue := _cues().search(text, position):
        start, end = cue.span()
        if end - start >= _SHORTEST_BLOB:
            prose = _decoded(text[start:end].decode())
        else:
            start -= _rest_of_line(text[max(position, start - 400) : start][::-1])
            end += _rest_of_line(text[end : end + 400])
            prose = _unscrambled(text[start:end].decode())
        if prose:
            yield start, end, prose
        position = end


@cache
def _cues() -> Any:
    """An encoded text, or a trace of a scrambled one."""
    words = [word for word in _COMMON_WORDS if len(word) > 2]
    scrambled = {scramble(word) for word in words for scramble in _SCRAMBLES[:2]} - {"era", "ton", "won"}
    scrambled |= {word.translate(str.maketrans("oie", "013")) for word in words} - _COMMON_WORDS
    options = re2.Options()
    options.never_capture, options.max_mem = True, 64 << 20
    traces = [f"[ \n](?:{'|'.join(sorted(scrambled))})[ \n]", " (?:[a-z][ .*_-]){6}"]
    return re2.compile("|".join([*_ENCODINGS, *traces]).encode(), options)


def _rest_of_line(text: bytes) -> int:
    line = _LINE.match(text)
    return line.end() if line else 0


def _decoded(blob: str) -> str:
    for pattern, decode in _ENCODINGS.items():
        with suppress(ValueError):  # it only looked like this encoding
            if re.match(pattern, blob[:400]) and _is_prose(decode(blob[:400]).decode(errors="replace")):
                return decode(blob).decode(errors="ignore")
    return ""


def _unscrambled(text: str) -> str:
    best = max([text, *(scramble(text) for scramble in _SCRAMBLES)], key=_common_words)
    return "" if best is text else best


def _common_words(text: str) -> int:
    return len(_COMMON_WORDS.intersection(_WORD.findall(text.lower())))


def _is_prose(text: str) -> bool:
    body = text[: len(text) * 3 // 4]  # the pattern may have taken in a word that follows the blob
    return " " in body and "\ufffd" not in body and "".join(body.split()).isprintable()
