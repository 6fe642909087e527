"""What can join a name to its value, and how that value is delimited."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toolreel.lazy import lazy_pattern
from toolreel.redaction.names import Meaning
from toolreel.redaction.unquoted import Place, is_plain_setting, unquoted_end
from toolreel.redaction.values import is_secret, is_secret_member, reads_as_words

GROUPS = ("secrets", "credentials", "creds", "keys", "passwords")
"""The endings of names under which several secrets are listed."""

LOOK_BACK = 120
_QUOTE = rb"""\\{0,7}["']"""
_GAP = rb"(?:\s|\\{1,4}[nrt]){0,80}+"
_WIDE_COLON = rb"\xef\xbc\x9a|\\+uff1a"
_MARKUP = rb"(?:(?:%b)?(?:\x1b|\\+u001b)\[[\d;]*m|</?(?:b|strong|em|span|code|label)>|</(?:t[dh]|dt)>)" % _QUOTE
_MARKED = rb"(?:%b| )" % _MARKUP
"""A terminal's colours, or the HTML around a label."""

_JOINTS = {
    # A pair, as in `name: X, value: Y`, `<add key="X" value="Y"/>` and `<key>X</key><string>Y</string>`.
    "pair": rb"(?:%b(?: \w+=[^\s<>]+>|>)?|</\w+>)?[ ,{]{0,3}%b"
    rb"(?:<(?i:value|string)>|(?:%b)?(?i:\w{0,12}value|default)(?:%b)? *[:=] *)" % (_QUOTE, _GAP, _QUOTE, _QUOTE),
    "nested": rb"(?:%b)? ?: ?\{?%b(?:%b)?value(?:%b)?: *" % (_QUOTE, _GAP, _QUOTE, _QUOTE),
    "typed": rb"(?:: ?[\w.&\[\]| ]{1,30}?| string|\[\]) = (?=\w?%b)" % _QUOTE,
    "block": rb": *[|>][+-]?(?=\r?\n|\\+[nr])%b" % _GAP,
    "below": rb"(?:%b)?:(?=\r?\n|\\+[nr])%b(?:- +)?(?=%b|(?:[^\s:\\#]|\\+u){6,}+(?:\r?\n|\\+[nr]|\Z))"
    % (_QUOTE, _GAP, _QUOTE),
    "encoded": rb"%3[dD]|&quot;: ?&quot;",
    "form": rb"%b(?:\r\n|\\+r\\+n){2}" % _QUOTE,
    "phrase": rb"(?i: (?:for|of) (?:[^\s:=]{1,40} ){0,2}?[^\s:=]{1,40}(?::| is| =)) ",
    "marked": rb"(?=:?%b)%b*+(?:[:=]%b*+|%b<(?:td|dd)>)" % (_MARKUP, _MARKED, _MARKED, _GAP),
    "sign": rb"(?:%b\]?|\*\*|`)?[ \t]{0,40}(?:=>|[:?]=|=(?!= |=\W*\Z)|:(?!:)(?:\*\*)?|::(?= )|%b)"
    rb"[ \t]{0,40}(?:\[%b(?=%b))?" % (_QUOTE, _WIDE_COLON, _GAP, _QUOTE),
    "element": rb"(?:%b)?(?: [\w:]{1,40}=[^\s<>]{1,200}){0,4}>%b(?:<!\[CDATA\[)?" % (_QUOTE, _GAP),
    "comma": rb"%b,%b(?=\w?%b)" % (_QUOTE, _GAP, _QUOTE),
    "call": rb"\((?=%b)" % _QUOTE,
    "space": rb"[ \t]{1,40}(?:(?:is|was|to|\||\xe2\x94\x82|\\+u2502):? +)?",
}
JOINT = lazy_pattern(b"|".join(b"(?P<%b>%b)" % (name.encode(), pattern) for name, pattern in _JOINTS.items()))
_OPENING = lazy_pattern(rb"""(?:[bruNE@]|SecretStr\()?((\\{0,7})(["'`])(?:\2\3\2\3)?)""")
_ENDS_A_STRING = lazy_pattern(rb"[\s,)}\];+%.:]|\\+[nr]")
_ELEMENT_TEXT = lazy_pattern(rb"([^<]*?)(?:\]\]>)?%b</" % _GAP)
_OPEN_TAG = lazy_pattern(rb"<(?:\w+:)?\Z|<\w[^<>]*=%b\Z" % _QUOTE)
_PAIR_NAME = lazy_pattern(rb"""(?i:name|key|variable|header|id)[\\"']*[ :=>]+[\\"']*\Z""")
_FIRST_ITEM = lazy_pattern(rb"[(\[]%b\w?%b\Z" % (_GAP, _QUOTE))
_NEXT_NAME = lazy_pattern(rb"""(?:\\*["']){2}|\\*["'][^"'\n]{0,80}["']:""")  # or a docstring
_MEMBER = lazy_pattern(rb"%b%b([\w.-]+)%b: ?%b([^\"'\\]*)%b,?" % (_GAP, _QUOTE, _QUOTE, _QUOTE, _QUOTE))
_TAKES_A_WORD = lazy_pattern(
    rb"(?:\bENV|\blogin \S+|\bsetx?(?: -\w+)?|\b(?i:setenv)|_param|git config(?: --\w+)?)\s+\Z"
)
_NEXT_ITEM = lazy_pattern(rb"%b,%b(?=%b)|(?:%b)?(?:\r?\n|\\+[nr])%b- +" % (_QUOTE, _GAP, _QUOTE, _QUOTE, _GAP))
_BLOCK_INDENT = lazy_pattern(rb"(?:\r?\n|(?:\\+r)?\\+n) +\Z")
_BLOCK_LINE = lazy_pattern(rb"(?:[^\r\n\\]|\\++(?![nr\"]))*+")
_SCHEME = lazy_pattern(rb"(?i:basic|bearer|token|bot|api-?key|key|digest|negotiate|ntlm|oauth|ssws|splunk) +")
_COOKIE = lazy_pattern(rb"""([\w.%-]{1,80})=(?:\\*"(?=\w))?([^\s;"'\\]*)(?:\\*"(?=;))?(?:; ?(?:[\w-]+; ?)*)?""")
_COOKIE_ATTRIBUTE = lazy_pattern(rb"(?i:path|domain|expires|max-age|samesite)")
_SESSION = lazy_pattern(rb"(?i:sess|sid|auth|token)")


class Value(NamedTuple):
    start: int
    end: int
    is_secret: bool


def values_at(data: bytes, place: Place) -> Iterator[Value]:
    start, kind = place.joint.end(), place.joint.lastgroup
    if not _can_join(data, place):
        return
    if kind == "element" or place.joint[0].lower().endswith((b"<value>", b"<string>")):
        if (kind == "pair" or _OPEN_TAG.search(place.before)) and (text := _ELEMENT_TEXT.match(data, start)):
            yield _judged(data, place, *text.span(1))
        return
    if data[start : start + 1] == b"{" and place.name.lower().endswith(GROUPS):
        yield from _members(data, start + 1)
        return
    if opening := _OPENING.match(data, start):
        if _closes_a_string(data, place, opening):
            return
        start = opening.end()
    if place.meaning == "cookies" and _COOKIE.match(data, start):
        yield from _cookies(data, start)
        return
    if kind != "space" and place.meaning in ("authorization", "token") and (scheme := _SCHEME.match(data, start)):
        start, place = scheme.end(), place._replace(meaning="credential")
    if kind == "block" and (indent := _BLOCK_INDENT.search(place.joint[0])):
        yield from _block(data, start, place, indent[0])
        return
    end = _closing(data, start, opening) if opening else None
    end, is_literal = (end, True) if end is not None else unquoted_end(data, start, place)
    value = _judged(data, place, start, end)
    if value.is_secret and is_literal and kind in ("comma", "space", "phrase", "below"):
        is_literal = _is_given(data[start:end].decode(errors="replace"), place, is_quoted=bool(opening))
        is_literal = is_literal or (_is_aligned(place) and is_plain_setting(data, end, place))
    yield value._replace(is_secret=value.is_secret and is_literal)
    if value.is_secret and is_literal and place.meaning != "key" and place.joint[0].rstrip().endswith((b"[", b"-")):
        yield from _further_items(data, end, place)


def _is_aligned(place: Place) -> bool:
    """Whether the value is set off from its name as in a table or a list of settings, and not as in a sentence."""
    joint = place.joint[0]
    is_set_off = joint != b" " and not any(map(bytes.isalpha, joint.split()))
    return place.joint.lastgroup == "space" and is_set_off


def _block(data: bytes, at: int, place: Place, indent: bytes) -> Iterator[Value]:
    """Each line of a YAML block."""
    while line := _BLOCK_LINE.match(data, at):
        yield _judged(data, place, at, line.end())
        if not data.startswith(indent, line.end()):
            return
        at = line.end() + len(indent)


def _further_items(data: bytes, end: int, place: Place) -> Iterator[Value]:
    """The rest of a list, such as `api_keys`."""
    while item := _NEXT_ITEM.match(data, end):
        opening = _OPENING.match(data, item.end())
        start = opening.end() if opening else item.end()
        closing = _closing(data, start, opening) if opening else None
        end = unquoted_end(data, start, place)[0] if closing is None else closing
        yield _judged(data, place, start, end)


def _can_join(data: bytes, place: Place) -> bool:
    """Some joints are common where nothing is assigned, and count only in the right surroundings."""
    match place.joint.lastgroup:
        case "pair":
            return _PAIR_NAME.search(place.before) is not None
        case "below":
            return _NEXT_NAME.match(data, place.joint.end()) is None
        case "call":
            return place.name.rpartition(".")[2].startswith(("set", "with"))
        case "comma":
            start = place.joint.start() - len(place.name)
            return place.name.startswith("-") or bool(_FIRST_ITEM.search(data, max(start - LOOK_BACK, 0), start))
    return True


def _judged(data: bytes, place: Place, start: int, end: int) -> Value:
    return Value(start, end, is_secret(place.name, place.meaning, data[start:end].decode(errors="replace")))


def _is_given(value: str, place: Place, *, is_quoted: bool) -> bool:
    """Whether what merely follows a name, after a space or a comma, is its value and not the next word or item."""
    if place.joint.lastgroup == "comma":
        return follows_as_value(place.name, value)
    if place.joint.lastgroup == "below":
        return " " not in value and not reads_as_words(value)
    if value.startswith("-") and not is_quoted:
        return False
    if place.name.startswith("-") or _TAKES_A_WORD.search(place.before):
        return is_quoted or not (value.isupper() and reads_as_words(value))  # as in a usage message
    if is_quoted and place.meaning == "password":
        return True
    has_digits = any(map(str.isdigit, value)) and (len(value) >= 6 or place.name == "PIN")
    return (has_digits or (len(value) >= 16 and value.isalpha())) and not reads_as_words(value)


def follows_as_value(name: str, value: str) -> bool:
    """Whether the item after a name in a list is its value, as in a header or a command, and not another name."""
    if name.startswith("-"):
        return not value.startswith("-")
    is_name = reads_as_words(value.rstrip("0123456789")) and (value.isupper() == name.isupper())
    return not (is_name and (len(value.lstrip("0123456789")) < 6 or not value[-2:].isdigit())) and " " not in value


def _closes_a_string(data: bytes, place: Place, opening: re.Match[bytes]) -> bool:
    """As the second quote does in `input("Password: ")`."""
    quote = opening[3]
    is_inside = quote not in place.joint[0] and (quote in place.before or len(place.before) == LOOK_BACK)
    return is_inside and (opening.end() == len(data) or _ENDS_A_STRING.match(data, opening.end()) is not None)


def _closing(data: bytes, start: int, opening: re.Match[bytes]) -> int | None:
    """Where a quoted value ends. Its closing quote is escaped as deeply as the opening one."""
    depth, quote, at = len(opening[2]), opening[3], start
    if opening[1].count(quote) > 1:
        return found if (found := data.find(opening[1], at)) >= 0 else None
    while (found := data.find(quote, at)) >= 0:
        skipped = data[at:found]
        if b"\n" in skipped:
            break
        at = found + len(quote)
        if data[found : found + 2] == b"''" and found > start:  # as SQL and YAML escape it
            at += 1
        elif (len(skipped) - len(skipped.rstrip(b"\\"))) % (2 * depth + 2) == depth:
            return found - depth
    return None


def _members(data: bytes, at: int) -> Iterator[Value]:
    while member := _MEMBER.match(data, at):
        yield Value(*member.span(2), is_secret_member(member[1].decode(), member[2].decode(errors="replace")))
        at = member.end()


def _cookies(data: bytes, at: int) -> Iterator[Value]:
    """Preferences such as `theme=dark` stay."""
    while cookie := _COOKIE.match(data, at):
        name, value = cookie[1], cookie[2].decode(errors="replace")
        meaning: Meaning = "credential" if _SESSION.search(name) else "token"
        yield Value(*cookie.span(2), not _COOKIE_ATTRIBUTE.fullmatch(name) and is_secret("", meaning, value))
        at = cookie.end()
