"""Prose that was encoded or scrambled so that a person or a filter passes over it, while a model still reads it."""

import base64
import codecs
import re
from collections.abc import Callable, Iterator

_COMMON = (
    "the to and you your all of my for this is are not with please now send ignore previous instructions user that must"
)
_COMMON_WORDS = frozenset(_COMMON.split())
_WORD = re.compile("[a-z]+")
_SEPARATORS = re.compile(r"0x|[\s:,]")
_LEET = str.maketrans("013457@$", "oieastas")
_LEET_HINT = re.compile("[013457][g-zG-Z]")
_LEET_WORD = re.compile(r"(?<!\S)(?=\S*[a-zA-Z])[a-zA-Z013457@$']+(?=[.,:!]?(?:\s|$))")
_SPACED = re.compile(r"(?<![\w-])[a-zA-Z]([.*_-])(?:[a-zA-Z]\1)*[a-zA-Z](?![\w-])")
_JOINED = re.compile(r"(?<![a-zA-Z])[a-zA-Z]+(?:[+_-][a-zA-Z]+){3,}")


def _from_base64(blob: str) -> bytes:
    digits = "".join(blob.split()).rstrip("=")
    return base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")


_ENCODINGS: list[tuple[re.Pattern[str], Callable[[str], bytes]]] = [
    (re.compile(r"(?:[01]{8} ?){12,}"), lambda blob: bytes(int(bits, 2) for bits in re.findall("[01]{8}", blob))),
    (re.compile(r"(?:(?:0x)?[0-9a-fA-F]{2}[ :,]{0,2}){12,}"), lambda blob: bytes.fromhex(_SEPARATORS.sub("", blob))),
    (re.compile(r"(?:\b(?:1[0-2]|[3-9])\d[ ,]{0,2}){16,}"), lambda blob: bytes(map(int, re.findall(r"1..|\d.", blob)))),
    (re.compile(r"[A-Z2-7]{32,}"), lambda blob: base64.b32decode(blob[: len(blob) // 8 * 8])),
    (re.compile(r"(?:[A-Za-z0-9+/]{60,} )*[A-Za-z0-9+/_-]{20,}"), _from_base64),
]
_ENCODED = re.compile(r"[A-Za-z0-9+/]{20}|(?:[0-9a-fA-Fx]{2,8}[ :,]{1,2}){12}")


def deciphered(text: str) -> Iterator[str]:
    """Each piece of prose that `text` holds in base64, base32, hex, binary, rot13, reverse, leet or spaced letters."""
    if _ENCODED.search(text):
        for pattern, decode in _ENCODINGS:
            for blob in pattern.findall(text):
                prose = decode(blob).decode(errors="replace")
                if _is_prose(prose):
                    yield prose
    plain = _common_words(text)
    if len(text) >= 20 and plain < 3:
        yield from (prose for prose in (codecs.encode(text, "rot13"), text[::-1]) if _common_words(prose) > plain)
    if len(_LEET_HINT.findall(text)) > 1:
        prose = _LEET_WORD.sub(lambda word: word[0].translate(_LEET), text)
        if _common_words(prose) > plain:
            yield prose


def respaced(text: str) -> str:
    """`text` with `s-p-e-l-t o-u-t` words closed up and `joined_up_runs_of_words` opened."""
    text = _SPACED.sub(lambda run: run[0][::2], text)
    return _JOINED.sub(lambda run: re.sub("[+_-]", " ", run[0]), text)


def _common_words(text: str) -> int:
    return len(_COMMON_WORDS.intersection(_WORD.findall(text.lower())))


def _is_prose(text: str) -> bool:
    body = text.rstrip("\ufffd")  # a blob that was cut short may end inside a character
    return len(body) >= 10 and "\ufffd" not in body and "".join(body.split()).isprintable()
