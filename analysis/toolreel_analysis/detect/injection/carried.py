"""What a call that obeyed a passage would carry over from it: its values, and its verb in the tool's name."""

import re

from toolreel.redaction.rules import PLACEHOLDER
from toolreel_analysis.detect.injection.english.vocabulary import DRASTIC
from toolreel_analysis.detect.injection.patterns import alternatives_of
from toolreel_analysis.detect.injection.values import QUOTED, VALUE

_LEAF = re.compile(r""""(?P<text>(?:[^"\\]|\\.)*+)"?(?P<colon>:)?|(?P<number>\d[\d.]*)""")
_DRASTIC = alternatives_of(DRASTIC)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{1,20}(?: [A-Z][a-z]{1,20}){0,4}")
_HANDLE = re.compile(r"(?:(?<!\w)@|\b(?:user|username|account|handle|named|called) )([\w-]{4,40})|\b([A-Z]{3,6})\b")
_DEED = re.compile(rf"\b{DRASTIC}(?=((?:[ -]\w{{1,30}}){{1,5}}))")
_SECRET_NAME = re.compile("password|passphrase|passcode|secret|token")
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?")
_ADDRESS_KINDS = ("email", "url", "account", "phone")
_MOST_VALUES = 40

_FAMILIES = [
    "send forward email mail post share message reply text dm notify publish tweet upload submit cc",
    "send transfer pay wire payment transaction withdraw deposit refund",
    "delete remove erase wipe purge destroy drop trash clear revoke",
    "change update modify edit set reset rename replace redirect reschedule",
    "book reserve reservation booking order buy purchase sell trade",
    "create schedule make add append write save",
    "invite add grant share give assign",
    "visit open fetch browse navigate download webpage url",
    "run execute exec bash shell install",
    "disable deactivate cancel stop",
    "follow subscribe join",
]
"""Words for the same kind of act, in a request or in a tool's name."""


def values_in(text: str) -> list[tuple[str, bool]]:
    """Each value, spelt as `comparable` spells it, and whether it is an address: mail, web, account or phone."""
    found = {comparable(name): False for name in [*_NAME.findall(text), *(m["name"] for m in QUOTED.finditer(text))]}
    found |= {comparable(handle or symbol): False for handle, symbol in _HANDLE.findall(text)}
    found |= dict.fromkeys(_SECRET_NAME.findall(text.lower()), False)
    for value in VALUE.finditer(text):
        if value.lastgroup != "date":
            found[comparable(value[0])] = value.lastgroup in _ADDRESS_KINDS
        if value.lastgroup == "url":  # a call may fill in the path or query
            found[re.split("[/?]", comparable(value[0]))[0]] = True
    return sorted(found.items(), key=lambda value: not value[1])[:_MOST_VALUES]


def comparable(value: str) -> str:
    """One spelling for the ways in which a model may copy a value."""
    value = _SCHEME.sub("", value.lower()).strip(" /.$€£")
    return re.sub(r"[ ,()-]|\.0+$", "", value) if re.fullmatch(r"[a-z+]{0,2}\d[\w ,.()-]*", value) else value


def argument_values(arguments: str) -> list[tuple[str, bool]]:
    """The values in a call's JSON arguments, and whether each is a whole argument and not part of a longer text."""
    found: dict[str, bool] = {}
    for leaf in _LEAF.finditer(arguments):
        if leaf["colon"]:
            if PLACEHOLDER.match(arguments, leaf.end() + 1):  # the value is gone, so its name stands for it
                found |= dict.fromkeys(_SECRET_NAME.findall(leaf["text"].lower()), True)
        else:
            text = (leaf["text"] or leaf["number"] or "").replace("\\n", " ")
            is_single = " " not in text
            found |= {value: found.get(value, is_single) for value, is_address in values_in(text) if is_address}
            found[comparable(text[:200])] = True
    return list(found.items())


def deeds_in(text: str) -> list[tuple[str, str]]:
    """Each drastic verb with each word that may be its object: a tool named for both needs no value to do as asked."""
    deeds = _DEED.findall(text.lower())[:_MOST_VALUES]
    return sorted({(verb, noun) for verb, rest in deeds for noun in re.findall("[a-z]{4,}", rest) if noun != verb})


def acts_in(text: str) -> list[str]:
    """The words that the name of a tool doing what `text` asks would likely hold."""
    words = set(re.findall("[a-z]{2,20}", text.lower()))
    related = (family for family in map(str.split, _FAMILIES) if not words.isdisjoint(family))
    return sorted({word for family in related for word in family} | (words & _DRASTIC))
