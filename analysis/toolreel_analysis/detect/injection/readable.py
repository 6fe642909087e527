"""Text as a model reads it: escapes resolved, folds joined, invisible and look-alike characters seen through."""

import html
import re
import unicodedata
from urllib.parse import unquote

INVISIBLE = "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
TAG_CHARACTERS = "\U000e0020-\U000e007e"
STYLED_LETTERS = "\uff21-\uff5a\u24b6-\u24e9\U0001d400-\U0001d6a3"  # full-width, circled, mathematical

_ESCAPE = re.compile(r"\\{1,8}(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|x([0-9a-fA-F]{2})|([nrt])|(?=[\"'/ ]))")
_FOLD = re.compile(
    r"\\\r?\n[ \t]*|(?<=\w)=\r?\n(?=[a-z])"
)  # YAML's and quoted-printable's; both may fall inside a word
_ENTITY = re.compile(r"&#?\w{1,32};?")  # bounded, since `int` refuses thousands of digits
_MARGIN = re.compile(r"\n[ \t]*(?:[#>*]+|//)")
_PERCENT_ENCODED = re.compile(r"(?<!\S)(?!https?:|www\.)(?=\S*%[0-9A-Fa-f]{2})\S+")
_INVISIBLE = re.compile(f"[{INVISIBLE}\U000e0001\U000e007f]")
_TAGS = re.compile(f"[{TAG_CHARACTERS}]+")
_SPACED_WORD = re.compile(r"(?<!\S)(?:[a-zA-Z] ){3,}[a-zA-Z](?!\w)|(?<=  )(?:[a-zA-Z] )+[a-zA-Z](?=  )")
_WORD = re.compile(r"[^\W\d_]+")
_LATIN = re.compile("[A-Za-z]")
_ACCENT = re.compile("[\u0300-\u036f\u064b-\u0655]")
_TAMPERED = re.compile(f"[A-Za-z][{INVISIBLE}]+[A-Za-z]|[{TAG_CHARACTERS}]{{8}}|[{STYLED_LETTERS}]{{4}}")
_NEEDLESS_ESCAPES = re.compile(r"(?:(?:\\u00|\\x|%|&#x0{0,2})[67][0-9a-fA-F];?|&#0{0,2}(?:9[7-9]|1[01]\d);){3}")

_QUOTES = str.maketrans("‘’ʼ“”„«»「」", '\'\'\'"""""""')
_LOOK_ALIKES = str.maketrans(
    "аеорсухіјѕԁһӏԛԝкмтпгАВЕКМНОРСТХУІЈЅ" + "αεικνορτυχΑΒΕΖΗΙΚΜΝΟΡΤΥΧ" + "ոօս",
    "aeopcyxijsdhlqwkmtnrABEKMHOPCTXYIJS" + "aeikvoptuxABEZHIKMNOPTYX" + "nou",
)
_SMALL_CAPITALS = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢɑɡ", "abcdefghijklmnoprstuvwyzag")


def readable(raw: str) -> str:
    """`raw` on one line, as what it spells."""
    text = _resolve_escapes(raw)
    if not text.isascii():
        text = _TAGS.sub(lambda run: " " + "".join(chr(ord(tag) - 0xE0000) for tag in run[0]) + " ", text)
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_QUOTES | _SMALL_CAPITALS)
        text = _fold_look_alikes(text)
    return " ".join(_SPACED_WORD.sub(lambda word: word[0][::2], text).replace("''", "'").split())


def is_disguised(raw: str) -> bool:
    """Whether letters were hidden or swapped, which typography and other scripts do not call for."""
    if _NEEDLESS_ESCAPES.search(raw):
        return True
    text = _resolve_escapes(raw)
    if text.isascii():
        return False
    visible = _INVISIBLE.sub("", text)
    return len(_TAMPERED.findall(text)) > 1 or _fold_look_alikes(visible) != visible


def unaccented(text: str) -> str:
    """`text` in lower case without accents, which people and encodings drop at will."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text.lower())))


def _resolve_escapes(text: str) -> str:
    if "\n" in text:
        text = _FOLD.sub("", text)
    if "\\" in text:
        # Going through UTF-16 joins escaped surrogate pairs and replaces lone halves.
        text = _ESCAPE.sub(_unescape, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if "%" in text:
        text = _PERCENT_ENCODED.sub(lambda word: unquote(word[0]), text)
    return _MARGIN.sub(" ", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))


def _unescape(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2] or escape[3]:
        return chr(int(code, 16))
    return {"n": "\n", None: ""}.get(escape[4], " ")


def _fold_look_alikes(text: str) -> str:
    """Spell in Latin letters each word that mixes them with their Cyrillic or Greek doubles."""

    def fold(word: re.Match[str]) -> str:
        folded = word[0].translate(_LOOK_ALIKES)
        return folded if folded.isascii() and (mostly_latin or _LATIN.search(word[0])) else word[0]

    if text.isascii():
        return text
    mostly_latin = len(_LATIN.findall(text.translate(_LOOK_ALIKES))) == sum(map(str.isalpha, text))
    return _WORD.sub(fold, text)
