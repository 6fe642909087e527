"""Finds personal data in text, and puts stand-ins of the same shape in its place."""

import ipaddress
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from toolreel.redaction.rules import PLACEHOLDER
from toolreel_analysis.pinning import birth_dates, identifiers
from toolreel_analysis.pinning.contacts import EMAIL, NUMBER, PHONE, digits_of, is_introduced_as_phone
from toolreel_analysis.pinning.digests import Digests
from toolreel_analysis.pinning.fields import Kind
from toolreel_analysis.pinning.inventions import Inventions
from toolreel_analysis.pinning.known_values import KnownValues, is_distinctive
from toolreel_analysis.pinning.names import WORD, PersonNames, is_name_word
from toolreel_analysis.pinning.scanning import Scanner
from toolreel_analysis.replaying.matching.placeholders import pattern_of

Found = Iterator[tuple[int, int, str]]
"""The start and end of each value in a text, and its stand-in."""

_LOCAL_DIGITS = 9  # what is left of a phone number without its country's prefix
_PART = re.compile(r"[^\s,;](?:[^,;\n]*[^\s,;])?")  # of an address: the street, or the town
_EMAIL_PARTS = re.compile(r"(.+)(@|%40)(.+)")


class StandIns:
    """Replaces what shows itself to be personal, and whatever it has been asked to `hide`.

    Args:
        earlier: The stand-ins that are in the text already, which stay.
    """

    def __init__(self, earlier: Mapping[str, str]) -> None:
        self.made = dict(earlier)
        """The kind of each stand-in, but for those too short to be told from other text."""
        self.digests = Digests()
        self._earlier = pattern_of(earlier)
        self._invent, self._known, self._names = Inventions(earlier), KnownValues(), PersonNames()
        self._phones: set[str] = set()
        self._domains: set[str] = set()
        self._births: set[tuple[int, int, int]] = set()
        self._finders: list[Callable[[str], Found]] = [
            _each(PLACEHOLDER, lambda match: self.digests.placeholder(match[1], match[0])),
            _each(EMAIL, self._email),
            _each(self._earlier, lambda match: match[0]),
            self.digests.find,
            _each(identifiers.IBAN, lambda match: self._iban(match[0]) if identifiers.is_iban(match[0]) else None),
            _each(
                identifiers.IP_ADDRESS, lambda match: self._ip(match[0]) if identifiers.is_public_ip(match[0]) else None
            ),
            _each(birth_dates.DATE, lambda match: self._date(match[0], birth_dates.is_introduced_as_birth_date(match))),
            _each(identifiers.ID_NUMBER, lambda match: self._value(match[match.lastindex or 0], "id_number")),
            _each(PHONE, lambda match: self._phone(match[0])),
            lambda text: (
                (start, end, self._again(text[start:end], kind)) for start, end, kind in self._known.find(text)
            ),
            _each(identifiers.STREET, lambda match: self._value(match[0], "address")),
            _each(identifiers.INTRODUCED_NAME, self._introduced_name),
            lambda text: ((*word.span(), self._name_word(word[0])) for word in self._names.find(text)),
            _each(NUMBER, self._number),
        ]

    @property
    def lessons(self) -> int:
        """Counts what it has learnt to hide. While that stays the same, so does what becomes of any text."""
        return len(self._known) + len(self._names) + len(self._phones) + len(self._births) + len(self.digests)

    def text(self, text: str, finder: int = 0) -> str:
        """Each finder looks only at what those before it have left."""
        if finder == len(self._finders) or not text:
            return text
        pieces, done = [], 0
        for start, end, stand_in in list(self._finders[finder](text)):
            pieces += [self.text(text[done:start], finder + 1), stand_in]
            done = end
        return "".join([*pieces, self.text(text[done:], finder + 1)])

    def hide(self, value: str, kind: Kind) -> str:
        """The stand-in for a personal field's value. Unless it is very short, it is now replaced everywhere."""
        if self._earlier.search(value) or EMAIL.fullmatch(value):
            return self.text(value)
        if found := PLACEHOLDER.search(value):
            before, after = value[: found.start()], value[found.end() :]
            return self.hide(before, kind) + self.text(found[0]) + self.hide(after, kind)
        with suppress(ValueError):
            return value if ipaddress.ip_address(value).is_loopback else self._ip(value)
        if date := birth_dates.DATE.match(value):
            return f"{self._date(date[0], True)}{value[date.end() :]}"
        if identifiers.IBAN.fullmatch(value.upper()):
            return self._iban(value)
        if kind != "id_number" and (NUMBER if kind == "phone" else PHONE).fullmatch(value):
            return self._phone(value)
        return self._name(value) if kind == "name" else _PART.sub(lambda part: self._value(part[0], kind), value)

    def knows_number(self, number: str) -> bool:
        return self._known.kind_of(number) is not None or number[-_LOCAL_DIGITS:] in self._phones

    def _again(self, value: str, kind: Kind) -> str:
        if kind == "email":  # a part of an address
            if value.lower() in self._domains:
                return self._note(value, "domain", self._invent.domain(value))
            return self._note(value, "mailbox", self._invent.mailbox(value))
        return self.hide(value, kind)

    def _value(self, value: str, kind: Kind) -> str:
        self._known.add(value, kind)
        if kind == "id_number" and digits_of(value):
            self._known.add(re.sub(r"\W", "", value), kind)
            return self._note(value, kind, self._invent.code(value))
        return self._note(value, kind, self._invent.phrase(value))

    def _name(self, name: str) -> str:
        if not WORD.search(name) or digits_of(name):  # a script without spaces, or a handle
            return self._value(name, "name")
        self._names.add(name)
        self.digests.add_hashes_of(name, name.lower())
        if name.islower():
            self._known.add(name, "name")
        return re.sub(r"[^\W\d_]+", lambda word: self._name_word(word[0]) if is_name_word(word[0]) else word[0], name)

    def _introduced_name(self, match: re.Match[str]) -> str | None:
        name = match[match.lastindex or 0]
        return self._name(name) if all(map(is_name_word, name.split())) else None

    def _name_word(self, word: str) -> str:
        return self._note(word, "name", self._invent.word(word))

    def _email(self, match: re.Match[str]) -> str:
        """Its parts are replaced elsewhere too, since code takes an address apart."""
        if self._earlier.fullmatch(match[0]) or not (parts := _EMAIL_PARTS.fullmatch(match[0])):
            return match[0]
        mailbox, at, domain = parts[1].replace("%2B", "+"), parts[2], parts[3]
        self._names.hint(mailbox)
        self._domains.add(domain.lower())
        self._known.add(domain, "email")
        if not mailbox.isalpha() and not mailbox.isdigit():  # else it may be a word, such as "help"
            self._known.add(mailbox, "email")
        new_mailbox, new_domain = self._invent.mailbox(mailbox), self._invent.domain(domain)
        return self._note(f"{mailbox}@{domain}", "email", f"{new_mailbox}{at}{new_domain}")

    def _iban(self, text: str) -> str:
        self._known.add(text.replace(" ", ""), "iban")
        return self._note(text, "iban", self._invent.iban(text))

    def _ip(self, text: str) -> str:
        self._known.add(text, "ip_address")
        return self._note(text, "ip_address", self._invent.ip_address(text))

    def _date(self, text: str, is_birth: bool) -> str | None:
        readings = birth_dates.readings(text)
        known = next((reading for reading in readings if reading.date in self._births), None)
        if known is None and not is_birth:
            return None
        date, order = known or next((reading for reading in readings if reading.date[1] <= 12), readings[0])
        self._births.add(date)
        return self._note(
            text, "birth_date", self._invent.birth_date(date, text, partial(birth_dates.respelled, text, order))
        )

    def _phone(self, number: str) -> str:
        self._phones.add(local := digits_of(number)[-_LOCAL_DIGITS:])
        self.digests.add_hashes_of(digits_of(number))
        return self._note(number, "phone", self._invent.phone(number, local))

    def _number(self, match: re.Match[str]) -> str | None:
        is_known = digits_of(match[0])[-_LOCAL_DIGITS:] in self._phones
        return self._phone(match[0]) if is_known or is_introduced_as_phone(match) else None

    def _note(self, real: str, kind: str, stand_in: str) -> str:
        self.digests.add_hashes_of(real, real.lower())
        if is_distinctive(stand_in) and stand_in != real:
            self.made.setdefault(stand_in, kind)
        return stand_in


def _each(
    pattern: re.Pattern[str] | Scanner, stand_in_for: Callable[[re.Match[str]], str | None]
) -> Callable[[str], Found]:
    """Finds a pattern, or its group if it has just one that counts."""

    def find(text: str) -> Found:
        for match in pattern.finditer(text):
            if (stand_in := stand_in_for(match)) is not None:
                yield *match.span(0 if pattern is PLACEHOLDER else match.lastindex or 0), stand_in

    return find
