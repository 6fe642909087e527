"""What counts as a secret. The patterns are RE2, so no text can make them slow."""

import re
from collections.abc import Callable
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\[redacted:([a-z0-9_]+):([a-z]{14})\]")

_START = r"(?:\b|_|\\[nrt]|%[0-9A-F]{2})"  # a word boundary, also inside escaped or URL-encoded text
_PORT = re.compile(r"\d+[?#,]")  # as in http://host:8080?to=ann@example.com


class Rule(NamedTuple):
    """The first group of `pattern`, or else its whole match, is a secret if `confirm` agrees."""

    kind: str
    pattern: str
    confirm: Callable[[str], bool] | None = None


_ISSUERS = re.compile(
    r"4\d{12}(\d{3}){0,2}"  # Visa
    r"|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(0[0-5]|[689]\d)\d{11}(\d\d)?"  # Diners Club
    r"|(6011|64[4-9]\d|6[25]\d\d|35[2-8]\d)\d{12,15}"  # Discover, UnionPay, JCB
)


def _is_card(text: str) -> bool:
    digits = text.replace(" ", "").replace("-", "")
    if _ISSUERS.fullmatch(digits) is None:
        return False
    doubled = [sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))]
    return sum(doubled) % 10 == 0


def _is_long_card(text: str) -> bool:
    """Nineteen digits in groups, unless they are a card and its security code, which must keep its placeholder."""
    return _is_card(text) and not _is_card(text[:-4])


def _looks_random(text: str) -> bool:
    return any(map(str.isdigit, text)) or not (text.islower() or text.isupper())


_KEYS = (
    r"sk-ant-[\w-]{8,}",
    r"[sr]k_(?:live|test)_\w{10,}",
    r"whsec_\w{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}",
    r"ya29\.[\w-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}",
)

BUILT_IN = (
    Rule(
        "private_key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r"(?:(?s:.*?)-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:[\s\w+/=]|\\[nr])*)",
    ),
    Rule("api_key", rf"{_START}({'|'.join(_KEYS)})"),
    Rule("api_key", r"(?:^|[^\w+/-]|\\[nrt])(AIza[\w-]{35})\b"),
    Rule("api_key", r"(?:^|[^\w-]|\\[nrt])(sk-[\w-]{20,})", _looks_random),
    Rule("token", rf"{_START}(eyJ[\w-]{{8,}}\.eyJ[\w-]{{4,}}\.[\w-]*)"),
    Rule("token", rf"{_START}(?i:bearer) ([\w.~+/-]{{16,}}=*)", _looks_random),
    Rule("token", r"(?i:authorization)[\\\"']*: ?[\\\"']*(?i:basic|bearer|token) ([\w.~+/-]{8,}=*)"),
    Rule("secret", r"[a-z]://[^\s:/@\"\\\[]*:([^\s/@\"\\]+)@", lambda value: not _PORT.match(value)),
    Rule(
        "secret",
        r"(?i:(?:api[_-]?key|(?:access|auth|refresh)[_-]?token|secret(?:_access)?_key|password)(?:=|: )|secret="
        r"|[?&](?:token|sig|(?:x-amz-)?signature|x-amz-security-token)=)"
        r"([\w.~+/%-]{12,}=*)",
        lambda value: any(map(str.isdigit, value)),
    ),
    # Not after a decimal point: the digits of a float are no card.
    Rule("card", r"(?:^|[^\w.]|_|\D\.|\\[nrt]|%[0-9A-F]{2})([2-6]\d{12,18})(?:\b|_)", _is_card),
    Rule("card", rf"{_START}([2-6]\d{{3}}(?:[ -]\d{{4}}){{3}}|3\d{{3}}[ -]\d{{6}}[ -]\d{{4,5}})\b", _is_card),
    Rule("card", rf"{_START}([346]\d{{3}}(?:[ -]\d{{4}}){{3}}[ -]\d{{3}})\b", _is_long_card),
)

SECRET_NAMES = (
    r"[\w-]*(?:pass(?:word|wd|phrase|code)|secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|private)[_-]?key"
    r"|(?:access|auth|authorization|api|bearer|bot|refresh|session)[_-]?token)(?:[_-]?confirm(?:ation)?)?"
    r"|pwd|pin|cvv|cvc|token|authorization"
)
"""Names of arguments and fields, in any case, whose value is a secret unless it `is_ordinary`."""

_FLAG_OR_MASK = re.compile(r"[01]|true|false|yes|no|none|null|[*•]+", re.IGNORECASE)
_OTHER_MEANINGS = {
    "token": re.compile(r".{,15}"),  # a currency, or a word
    "authorization": re.compile(r".{,23}|.*\s.*", re.DOTALL),  # a reference or a remark; a header has its own rule
    "pin": re.compile(r".{,3}"),  # of a chip
    "pwd": re.compile(r"(?:~?/|[A-Za-z]:\\).*"),  # the working directory
}


def is_ordinary(name: str, value: str) -> bool:
    """Whether the value under one of `SECRET_NAMES` is plainly something else."""
    other_meaning = _OTHER_MEANINGS.get(name.lower())
    return bool(_FLAG_OR_MASK.fullmatch(value) or (other_meaning and other_meaning.fullmatch(value)))
