"""Personal data that its form, or the words before it, give away in free text. No text makes a pattern slow."""

import ipaddress
import re

from toolreel_analysis.pinning.scanning import Scanner

_START = r"(?:(?<=\\[nrt])|(?<![A-Za-z0-9_]))"
_END = r"(?![A-Za-z0-9_])"
_IS = r"[ *_:=#\"']{1,6}(?:(?:is|was) )?"
_NAME = r"[A-ZÀ-Þ][^\W\d_A-Z][^\W\d_]{0,30}(?:[-'’][^\W\d_]{2,30})?"
_FULL_NAME = rf"{_NAME}(?: {_NAME}){{1,2}}"

STREET_KINDS = (
    "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Court|Way|Place|Square|Terrace|Gardens|Close|Crescent"
)
STREET = Scanner(
    rf"{_START}(?<![.:,/$-])\d{{1,5}}[A-Za-z]? (?:{_NAME} ){{1,3}}(?:{STREET_KINDS}){_END}",
    clue=rf"\d[A-Za-z]? (?:[A-ZÀ-Þ]\S+ ){{1,3}}(?:{STREET_KINDS})",
)

_TITLE = (
    r"(?:(?i:(?:my|his|her|(?:user|customer)'s) (?:full |first |last )?name is|me llamo|je m'appelle|mein name ist)"
    r"|M(?:r|rs|s)\.?|Dr\.|Herrn?|Frau|Madame|Monsieur|Sra?\.) "
)
_GREETING = "(?:Dear|Hi|Hello|Hey|Thanks,?|Thank you,) "
_SIGN_OFF = r"(?i:regards|sincerely|thanks|cheers|best),(?:\r?\n|\\n| ){1,2}"
_ROLE = "(?:I am|I['’]m|(?i:customer|patient|passenger|guest|on behalf of)) "
_THIS_IS = "(?:, t|[.!] T)his is "
INTRODUCED_NAME = Scanner(
    rf"\b(?:{_TITLE}({_NAME}(?: {_NAME}){{0,2}})"
    rf"|{_GREETING}({_NAME}(?: {_NAME})?)(?=[,.!:])"
    rf"|{_SIGN_OFF}({_NAME}(?: {_NAME}){{0,2}})(?=\r?\n|\\n|\Z)"
    rf"|{_ROLE}({_FULL_NAME})"
    rf"|{_THIS_IS}({_FULL_NAME})(?=[,.!]| from| here))",
    clue=f"(?:{_TITLE}|{_GREETING}|{_SIGN_OFF}|{_ROLE}|{_THIS_IS})[A-ZÀ-Þ]",
)

ID_NUMBER = Scanner(
    rf"{_START}(?:(?<!-)(\d{{3}}-\d\d-\d{{4}}(?!-\d)|[A-Z]{{2}} ?\d\d ?\d\d ?\d\d ?[A-D])"  # American and British
    r"|(?i:passport|ssn|social security|national id|tax id|driver'?s licen[cs]e|(?:id|account)(?= n[uo]))"
    rf"(?i: number| no\.?)?{_IS}([A-Z]{{0,3}}\d{{5}}[\dA-Z-]{{0,14}}(?<!-))){_END}",
    clue=r"\d{5}|\d\d[ -]?\d\d[ -]?\d\d",
)

IBAN = Scanner(
    rf"{_START}[A-Z]{{2}}\d\d(?:[A-Z\d]{{11,30}}|(?: [A-Z\d]{{4}})(?: \d[A-Z\d]{{3}}){{1,6}}(?: \d{{1,3}})?){_END}",
    clue=r"[A-Z]{2}\d\d ?[A-Z\d]{4}",
)

IP_ADDRESS = Scanner(
    rf"{_START}(?<!\.)(?<!==)(?<![Vv]ersion )"
    rf"(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}|[23][\da-fA-F]{{3}}(?::[\da-fA-F]{{0,4}}){{2,7}}){_END}(?!\.\d)",
    clue=r"\d\.\d+\.\d+\.\d|[23][\da-fA-F]{3}:[\da-fA-F]*:",
)
_LOCAL_NETWORKS = [
    ipaddress.ip_network(network)
    for network in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "224.0.0.0/3",
    )
]


def is_iban(text: str) -> bool:
    """By its check digits or, since people mistype them, by a long run of digits."""
    compact = text.replace(" ", "")
    return compact[2:4] == check_digits(compact) or re.fullmatch(r"\w{8}\d{12,}", compact) is not None


def check_digits(iban: str) -> str:
    number = int("".join(str(int(character, 36)) for character in f"{iban[4:]}{iban[:2]}00"))
    return f"{98 - number % 97:02}"


def is_public_ip(text: str) -> bool:
    """An address on a local network is a machine's, and tells nothing of a person."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not any(address in network for network in _LOCAL_NETWORKS)
