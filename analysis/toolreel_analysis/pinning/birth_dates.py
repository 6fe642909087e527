"""Dates as people and programs write them, so that one birth date is known in every spelling."""

import re
from typing import NamedTuple

from toolreel_analysis.pinning.scanning import Scanner

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS)
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th)?"

DATE = Scanner(
    rf"(?:(?<=\\[nrt])|(?<![A-Za-z0-9]))(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
    rf"|(?:{_MONTH})\.? {_DAY},? {_YEAR}|{_DAY}[ -](?:of )?(?:{_MONTH}),?[ -]{_YEAR})(?!\d)",
    clue=rf"{_YEAR}[-/.]\d|\d[-/.]{_YEAR}|(?:{_MONTH}).{{1,8}}{_YEAR}",
)
_PART = re.compile(rf"\d{{4}}|{_DAY}|{_MONTH}")
_CUE = re.compile(r"(?i)(?:\bborn|birth|\bdob\b|\bd\.o\.b)[^\d\n.]{0,25}\Z")


class DateReading(NamedTuple):
    date: tuple[int, int, int]
    """The year, month and day."""
    order: str
    """Of those parts in the text, such as `dmy`."""


def readings(text: str) -> list[DateReading]:
    """What a `DATE` may mean. `03/09/1984` has two meanings."""
    parts = _PART.findall(text)
    numbers = [_number(part) for part in parts]
    orders = ["mdy"] if parts[0].isalpha() else ["dmy"] if parts[1].isalpha() else ["dmy", "mdy"]
    orders = ["ymd"] if numbers[0] > 999 else orders
    return [DateReading((numbers[o.index("y")], numbers[o.index("m")], numbers[o.index("d")]), o) for o in orders]


def respelled(text: str, order: str, month: int, day: int) -> str:
    """The date with another month and day, written in the same way."""
    roles = iter(order)

    def spell(match: re.Match[str]) -> str:
        role, part = next(roles), match[0]
        if role == "y":
            return part
        if part.isalpha():
            return _MONTHS[month - 1] if part in _MONTHS else _MONTHS[month - 1][:3]
        number = month if role == "m" else day
        if not part.isdigit():
            return f"{number}{({1: 'st', 2: 'nd', 3: 'rd'}).get(number, 'th')}"
        return str(number) if " " in text else f"{number:0{len(part)}}"

    return _PART.sub(spell, text)


def is_introduced_as_birth_date(match: re.Match[str]) -> bool:
    return _CUE.search(match.string[max(match.start() - 40, 0) : match.start()]) is not None


def _number(part: str) -> int:
    return [month[:3] for month in _MONTHS].index(part[:3]) + 1 if part.isalpha() else int(part.rstrip("stndrh"))
