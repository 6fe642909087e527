"""Whether the value beside a secret-like name is a secret, or only a flag, a reference or some words."""

import re

from toolreel.lazy import lazy_pattern
from toolreel.redaction.names import Meaning, meaning_of

_NOTHING = lazy_pattern(r"[01]|true|false|yes|no|on|off|none|null|nil|undefined|n/a|[*•xX.…_ -]*|\W", re.IGNORECASE)
_REFERENCE = lazy_pattern(
    r"\$\{.*\}|\$\(.*\)|\$(?:env:)?(?:[A-Z_][A-Z_]+\d?|[a-z]{1,3}|[a-z]*(?:_[a-z_]+|(?:[A-Z][a-z]+)+)|\d)"
    r"|\$[a-z]*(?:pass|pw|secret|token|key|cred|auth|hash|val|var|arg)[a-z]*|%\w+%|%(?:\(\w+\))?[sr]"
    r"|\{\{.*\}\}|#?\{(?:[A-Za-z_.]*\d?|[\w.]+[(\[].*[)\]])\}|<[A-Za-z_ -]+>|<%.*%>"
    r"|(?i:\[(?:redacted|filtered|hidden)\])"
    r"|(?:arn:aws|op|vault|env):[\w/].*|(?i:your)[_ -][A-Za-z_ -]+|.*\[redacted:.*"
    r"|(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|ID)|REDACTED|[\w-]{1,12}\.\.\.|(?:%s\W?)+",
    re.DOTALL,
)
_PATH = lazy_pattern(r"(?:~|\.\.?)?/(?:[a-z_.][\w.-]{0,23}/)+[\w.-]*|[A-Za-z]:\\.*|https?://[^@]*")
_WORD = r"(?:(?:[A-Z]{0,5}[a-z]{3}|[A-Z]?[a-z])[a-z]*+(?:[A-Z][a-z]{2,})*(?:[A-Z]{2,4}|Id)?|[A-Z]+)"
_WORDS = lazy_pattern(rf"[\W_]{{0,2}}{_WORD}(?:[ _./:,'-]{{1,2}}{_WORD})*[\W_]{{0,2}}")
_LONG_WORD = lazy_pattern(r"[a-z]{20}|[A-Z]{16}")
_GENERATED = lazy_pattern(r"[\w+/=.~:|!@#$%^&*()-]{16,}")
_PIECES = lazy_pattern(r"[A-Za-z0-9]{12,}|[0-9a-f]{8}-[0-9a-f]{4}-")
_OTHER_MEANINGS = {
    "pin": lazy_pattern(r".{,3}|\D*"),  # of a chip, or of a version
    "pwd": lazy_pattern(r"(?:~?/|[A-Za-z]:\\).*"),  # the working directory
    "pass": lazy_pattern(r"\d{,5}|[\d.]+%?|(?i:ok|done|(?:pass|fail|skipp?)(?:ed)?)"),  # of a test
    "proxy_pass": lazy_pattern(r"[\w.-]+:\d+|[a-z_]+|\w+://.*"),  # of nginx
    "primarykey": lazy_pattern(r"(?![A-Za-z0-9+/]{40,}=).*"),  # of a table, unlike Azure's, which is long base64
    "token": lazy_pattern(r"0x[0-9a-fA-F]{40}"),  # the address of a currency
}
_OTHER_MEANINGS |= {"oldpwd": _OTHER_MEANINGS["pwd"], "primary_key": _OTHER_MEANINGS["primarykey"]}
_DESCRIBES = lazy_pattern(
    r"(?i:id|name|user|login|mail|host|region|type|arn|version|at|time|date|expir\w+|description)\Z"
)
_LONGEST_WORDS = 200


def is_secret(name: str, meaning: Meaning, value: str) -> bool:
    """Whether a literal value under this name is to be replaced."""
    if meaning == "own":
        return bool(value)
    other_meaning = _OTHER_MEANINGS.get(name.lower())
    if stands_for_something(value) or (other_meaning and other_meaning.fullmatch(value)):
        return False
    if meaning in ("password", "credential"):
        return True
    if " " in value or _PATH.fullmatch(value):
        return False
    if meaning == "token":
        return len(value) >= 6 and not reads_as_words(value) and (len(value) >= 12 or any(map(str.isalpha, value)))
    return looks_generated(value)


def is_secret_member(name: str, value: str) -> bool:
    """Whether a field of a group such as `secrets` or `credentials` is one of them, and not something about them."""
    return not _DESCRIBES.search(name) and (is_secret(name, meaning_of(name) or "token", value))


def stands_for_something(value: str) -> bool:
    """Whether it is a flag, a mask, or a reference such as `${SECRET_KEY}`."""
    return bool(_NOTHING.fullmatch(value) or (len(value) <= _LONGEST_WORDS and _REFERENCE.fullmatch(value)))


def reads_as_words(value: str) -> bool:
    """Whether it is made of words alone, as prose and identifiers are."""
    return len(value) <= _LONGEST_WORDS and bool(_WORDS.fullmatch(value)) and not _LONG_WORD.search(value)


def looks_generated(value: str) -> bool:
    pieces = _PIECES.findall(value) if _GENERATED.fullmatch(value) else []
    return any(not piece.isdigit() and not reads_as_words(piece) for piece in pieces)
