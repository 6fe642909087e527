"""Where a value without quotes ends, and whether it is a value at all, as against source code or prose."""

import re
from typing import NamedTuple

from toolreel.lazy import lazy_pattern
from toolreel.redaction.names import Meaning
from toolreel.redaction.values import reads_as_words


class Place(NamedTuple):
    """A secret-like name in text."""

    name: str
    meaning: Meaning
    before: bytes
    """The end of what precedes it on its line."""
    joint: re.Match[bytes]
    """What joins it to its value."""


def _run_without(ends: bytes, stop: bytes = b"(?!)") -> re.Pattern[bytes]:
    """It also ends at an escaped line break, and at a quote that closes a string around it."""
    inner_quote = rb"""["'`](?![\s,;:)}\]>"'\\]|/>|\Z)"""
    return lazy_pattern(
        rb"""(?:(?!%b|</\w+>|\x1b|\\+u001b)(?:[^%b\r\n"'`\\]|%b|\\++(?![nrt"'])))*+""" % (stop, ends, inner_quote)
    )


_WORD, _PARAMETER, _SETTING, _LINE = map(_run_without, (rb"\s", rb"\s&#<", rb";", rb""))
_BRACED = lazy_pattern(
    rb"\$?\{\{[^\n}]{0,200}\}\}|\$?\{[^\n}\"]{1,200}\}(?=[;\s\"'\\]|\Z)|\$\([^\n)]{1,200}\)|<[\w -]{1,60}>"
)
_STARTS_LINE = lazy_pattern(rb"""(?:.*["']|[\s\d:#>*+-]*)(?:export |ENV |set )?""")
_IN_SETTINGS = lazy_pattern(rb"=[^;]*; ?\Z")
_FIELD = _run_without(rb"\s", rb"[;&,][A-Za-z][a-z_A-Z ]{0,24}=[^=]|</|&quot;")
_ENCODED = _run_without(rb"\s&#<", rb"%26")
_NEXT_SETTING = lazy_pattern(rb"[A-Za-z_]+=")
_NEXT_FIELD = lazy_pattern(rb" \w+:[^\s/]|(?<=,) \w+: ")
_COMMENT = lazy_pattern(r"\s+(?:#|//|;).*")
_COMMAND_OR_PROSE = lazy_pattern(
    r"\s(?:[-./|&<>(\[]|\S*[=:/])|, |\.\Z|\b(?:the|an?|to|of|is|are|for|if|or|and|not|be|in|with|you|your|this)\s",
    re.IGNORECASE,
)
_CALL = lazy_pattern(
    r"[*&!@$(\[]{0,2}(?:[A-Za-z_]\w*+(?:\??\.|::|->))*+[A-Za-z_]\w*+[(\[].*(?:[\"'(\[,]|[)\]][,;:]?|\)\.[a-z_]+)"
)
_EXPRESSION = lazy_pattern(
    r"\(?(?:self|this|cls|os|process|settings|config|args|var|env)\.[\w.]+\W*|[(\[{]+[A-Za-z_.,]*|\([A-Za-z_.]+\W*"
    r"|[\[{(][\"'\])}].*|![A-Za-z]+|\[?f[\"'].*|[A-Za-z]+<[A-Za-z]+>.*|\$[a-z_]+(?:->|::)\w+;?|:[a-z:]+(?:`.*)?|#"
    r"|(?:\[|\w+\]\()?https?://[^@]*|[\[({]+[a-z_.]+[(:].*|[A-Za-z_.]+\("
)
_QUOTED_ARGUMENT = lazy_pattern(r"[\w.(\[]++(?<=[(\[])[a-z]{0,2}[\\\"']|[\w.]+[(\[][\w.(\[{=]*[\\\"']")
_CODE_WORD = lazy_pattern(
    r"str|string|bytes|int|bool|boolean|number|any|text|varchar|char|optional|required|secret(?:str|bytes)|await|new|lambda|not"
    r"|function|async|object|self|this|value|incorrect|invalid|expired|missing|empty|unknown",
    re.IGNORECASE,
)
_NAMES_A_SECRET = lazy_pattern(r"(?i:(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|hash(?:ed)?|_val(?:ue)?)\d?\Z)")
_IDENTIFIER = lazy_pattern(r"[A-Za-z_][A-Za-z_.]*(?:\d[._][A-Za-z_.]+|(?<=word)\d)?")
_HUMP = lazy_pattern(r"[a-z][A-Z]")
_DECLARES = lazy_pattern(
    rb"(?:\b(?:const|let|var|val|final|String|def|if|return|WHERE|AND|:param)\b|\b(?:self|this|cls)\.|->\w+\Z)"
)
_CODE_NEARBY = lazy_pattern(
    rb"""(?:\A|\n|\\n|\t)[ \d:>+-]*+(?:def|class|return|import|from \S+ import|if|elif|for|const|let|func)\b"""
    rb"""(?:[^\n]*[:{;(]|.\S+$)"""
    rb"""|\w\((?:[\w.]*[,)(\\"']|\r?\n)|\b(?:self|this)\.\w|>>>|\}\)|\);""",
    re.MULTILINE,
)
_ENDS_LINE = lazy_pattern(rb"""[ \t]*(?:[\r\n#]|\\+[nr]|\\*"|\Z)""")
_NEARBY = 400
_LONGEST_CODE = 200


def unquoted_end(data: bytes, start: int, place: Place) -> tuple[int, bool]:
    """Where the value that starts here ends, and whether it is a literal."""
    if place.joint[0] == b"= " and _NEXT_SETTING.match(data, start):  # this one is empty
        return start, False
    if braced := _BRACED.match(data, start):
        return braced.end(), b" " not in place.joint[0]  # ODBC quotes with braces, and code makes a dict
    is_tight, starts_line = place.joint[0] == b"=", _STARTS_LINE.fullmatch(place.before) is not None
    if place.joint.lastgroup == "encoded":
        return start + len(_read(_ENCODED, data, start)), True
    if is_tight and place.before.endswith((b"?", b"&", b"&amp;")):
        return start + len(_read(_PARAMETER, data, start)), True
    if is_tight and _IN_SETTINGS.search(place.before) and not place.before.endswith(b" "):
        return start + len(_read(_SETTING, data, start)), True
    raw = _read(_WORD if starts_line and (place.name.isupper() or not is_tight) else _FIELD, data, start)
    end, word = start + len(raw), raw.decode(errors="surrogateescape")
    if len(word) > _LONGEST_CODE:
        return end, True
    line = _read(_LINE, data[end : end + _LONGEST_CODE], 0)
    rest = _COMMENT.sub("", line.decode(errors="surrogateescape")).rstrip() if line[:1].isspace() else ""
    value = (
        word
        if starts_line and place.joint.lastgroup != "space" and place.joint[0][:1] not in b"\"'\\"
        else word.rstrip(",;.)}]")
    )
    if _is_code(word, word + (rest or data[end : end + 1].strip().decode("latin-1")), place) or _is_variable(
        word, data, end, place
    ):
        return end, False
    if rest and place.joint.lastgroup != "space" and not place.name.startswith("-"):
        if starts_line and place.meaning == "password" and not _COMMAND_OR_PROSE.search(word + rest):
            is_sentence = word.istitle() and reads_as_words(word + rest)
            return end + len(rest.encode(errors="surrogateescape")), not is_sentence
        if not is_tight and not _NEXT_FIELD.match(data, end) and reads_as_words(word):
            return end, False
    return start + len(value.encode(errors="surrogateescape")), True


def _is_code(word: str, line: str, place: Place) -> bool:
    """Whether it is an expression or a type."""
    if _EXPRESSION.fullmatch(word) or _CODE_WORD.fullmatch(word.rstrip(",;:.)}]?")):
        return True
    joint = place.joint[0]
    if _QUOTED_ARGUMENT.match(line) or _EXPRESSION.fullmatch(line):
        return True
    if (_CALL.fullmatch(word) or _CALL.fullmatch(line)) and not (place.name.isupper() and joint == b"="):
        return True
    is_unquoted_in_json = joint.lstrip(b"\\").startswith((b'"', b"'")) and place.joint.lastgroup in ("sign", "below")
    return is_unquoted_in_json and not word.split(",", 1)[0].rstrip("}]").isdigit()


def _is_variable(word: str, data: bytes, end: int, place: Place) -> bool:
    """A word that could be a variable is one if it is named like one, or if there is code around it."""
    bare, joint = word.rstrip(",;:.)}]?"), place.joint[0]
    if not _IDENTIFIER.fullmatch(bare) or len(_HUMP.findall(bare)) > len(bare) / 5 + 0.5:
        return False
    if place.name.isupper() and b" =" not in joint:  # an environment variable
        return bare == place.name
    if place.name.startswith("-") or place.joint.lastgroup == "space":
        return False
    if (
        _DECLARES.search(place.before + place.name.encode())
        or data.startswith((b" |", b" ="), end)
        or word.endswith((":", ".", "?"))
    ):
        return True
    if bare.endswith(f".{place.name}"):
        return True
    is_compound = "_" in bare or "." in bare or not (bare.islower() or bare.istitle())
    names_a_secret = _NAMES_A_SECRET.search(bare) and (
        is_compound or bare != word or (b"=" in joint and bare == place.name)
    )
    if bare == word and b" =" not in joint and is_plain_setting(data, end, place):
        return False
    if names_a_secret or ("." in bare and not _STARTS_LINE.fullmatch(place.before)):
        return True
    is_spaced_like_code = b" =" in joint and place.before[-1:].isspace()
    return (bare != word or "." in bare or is_spaced_like_code) and _has_code_nearby(data, end, place)


def is_plain_setting(data: bytes, end: int, place: Place) -> bool:
    """Whether a name and its value, which ends here, have a line to themselves in text that is no code."""
    is_alone = _STARTS_LINE.fullmatch(place.before) and _ENDS_LINE.match(data, end)
    return bool(is_alone) and not _has_code_nearby(data, end, place)


def _has_code_nearby(data: bytes, end: int, place: Place) -> bool:
    return _CODE_NEARBY.search(data, max(place.joint.start() - _NEARBY, 0), end + _NEARBY) is not None


def _read(pattern: re.Pattern[bytes], data: bytes, at: int) -> bytes:
    return found[0] if (found := pattern.match(data, at)) else b""
