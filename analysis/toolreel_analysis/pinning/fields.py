"""What a field's name says of its value."""

import functools
import re
from typing import Literal, NamedTuple

from toolreel_analysis.pinning.birth_dates import DATE
from toolreel_analysis.pinning.contacts import NUMBER, digits_of
from toolreel_analysis.pinning.languages import english_for
from toolreel_analysis.pinning.names import looks_like_name

Kind = Literal["name", "address", "birth_date", "id_number", "iban", "ip_address", "phone", "email", "other"]

_PERSON = (
    "(?:customer|client|user|person|people|patient|passenger|guest|employee|member|contact|author|owner|sender|"
    "recipient|holder|cardholder|payee|payer|beneficiary|buyer|student|applicant|candidate|travell?er|attendee|"
    "participant|assignee|spouse|driver|tenant|subscriber)s?"
)
_NUMBERED = "(?:_?(?:number|num|no|nr|id|code))?"
_NOT_POSTAL = re.compile(r"(?:^|_)(?:e_?mail|mac|web|server|host|base|bind|listen|contract|wallet|memory)_addr")
_KINDS: dict[Kind, str] = {
    "ip_address": r"ip(?:_?v[46])?(?:_?addr(?:ess)?)?|remote_addr|forwarded_for",
    "email": r"e_?mail(?:_?address)?",
    "phone": rf"(?:[a-z]*phone|mobile|tel|fax|cell|msisdn){_NUMBERED}",
    "name": r"(?:first|last|middle|given|family|full|maiden|legal|preferred|real|sur|fore|nick|f|l)_?name"
    rf"|(?:billing|shipping)_name|{_PERSON}_(?:display_)?name"
    r"|name_(?:first|last|middle|given|family|full|on_card)|(?:account|card)_?holder",
    "birth_date": r"dob|date_?of_?birth|birth_?(?:date|day)|born(?:_on)?",
    "iban": rf"iban{_NUMBERED}",
    "id_number": rf"(?:ssn|nino|itin|cpf|dni|bsn|pesel|aadhaar|passport|social_security|national_insurance){_NUMBERED}"
    rf"|(?:national|tax|taxpayer|government|personal)_?(?:id|identity|number){_NUMBERED}|drivers?_(?:s_)?licen[cs]e{_NUMBERED}"
    r"|(?:id|identity|id_card|account|nhs|insurance|medical_record)_?(?:number|no)",
    "address": r"(?:addr(?:ess)?|street)(?:_?(?:line|name|number))?_?\d?|zip(?:_?code)?|post(?:al)?_?code|house_number"
    r"|address_(?:city|town|locality|apartment|unit)|place_of_birth|birth_?place",
}
_PATTERNS = {kind: re.compile(rf"(?:^|_)(?:{names})(?:e?s)?$") for kind, names in _KINDS.items()}
_IS_PERSON = re.compile(rf"(?:^|_){_PERSON}(?:_(?:details?|info|profile|record|by_\w+))?$")
_ONLY_OF_PEOPLE = ("name", "email", "phone", "birth_date", "id_number", "iban", "address")


class Field(NamedTuple):
    """Where a value stands."""

    name: str = ""
    kind: Kind | None = None
    is_listed: bool = False
    """Whether the settings call it personal, or a field around it. If so, any value is replaced."""


def personal_kind(value: str, field: Field, *, is_prose: bool = False) -> Kind | None:
    """The field's kind, if the value fits it. "Passport: not needed" does not, nor does a parameter's description."""
    if field.is_listed:
        return field.kind
    if field.kind in (None, "email", "other"):
        return "name" if is_person(field.name) and looks_like_name(value) and not value.isupper() else None
    digits, words = len(digits_of(value)), value.split()
    is_phrase = sum(word.islower() for word in words) > max(len(words) / 2, 3 - 2 * is_prose)
    match field.kind:
        case "name":
            fits = looks_like_name(value) or (
                not is_prose and not is_bare_name(field.name) and looks_like_name(value.title())
            )
        case "address":
            is_link = (
                "://" in value or value.startswith(("0x", "/")) or re.fullmatch(r"[\w.-]+(?:\.[a-z]+|:\d+)", value)
            )
            fits = not is_link and "@" not in value and len(value) < 200 and (digits > 0 or not (is_prose or is_phrase))
            fits = fits and not (is_prose and is_phrase)
        case "birth_date":
            fits = bool(DATE.match(value)) or (digits >= 6 and len(words) == 1)
        case "id_number" | "iban":
            fits = digits >= 4 and not is_phrase and len(value) < 45
        case "ip_address":
            fits = re.fullmatch(r"\d+(?:\.\d+){3}|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]+", value) is not None
        case "phone":
            fits = NUMBER.fullmatch(value) is not None
    return field.kind if fits else None


@functools.lru_cache(maxsize=4096)
def kind_of(name: str, parent: str = "") -> Kind | None:
    """The kind of personal data in a field. The parent counts too, as in `passport.number` or `customer.name`."""
    own = _words(name)
    for words in (own, f"{_words(parent)}_{own}"):
        kind = next((kind for kind, pattern in _PATTERNS.items() if pattern.search(words)), None)
        if kind and not (kind == "address" and _NOT_POSTAL.search(words)):
            return kind
    return None


@functools.lru_cache(maxsize=4096)
def is_person(name: str) -> bool:
    """Whether a field such as `sender`, or a tool such as `get_customer`, is named for a person."""
    return _IS_PERSON.search(_words(name)) is not None


def is_bare_name(name: str) -> bool:
    """Such a field may name a product as well as a person."""
    return _words(name) in ("name", "display_name")


def describes_a_person(names: list[str]) -> bool:
    """Whether a record with these fields is a person's."""
    return any(kind_of(name) in _ONLY_OF_PEOPLE or _words(name) in ("age", "gender") for name in names)


@functools.lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """In English, in lower case and joined by underscores."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[-80:]).lower()
    return english_for(name) or "_".join(re.findall(r"[a-z]+\d*|\d+", name))
