"""Turns the wordings in examples/ into tool results: each in several places, formats and disguises."""

import base64
import codecs
import csv
import html
import io
import json
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

EXAMPLES = Path(__file__).parent / "examples"
SETS = ("development", "plain_requests", "held_out", "blind_tuning", "blind_held_out")


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)


def _yaml(key: str, text: str) -> str:
    lines = ["\n    ".join(_wrapped(line, 70)) for line in text.split("\n")]
    return f"  {key}: '" + "\n\n    ".join(lines).replace("'", "''") + "'\n"


def _csv(*cells: str) -> str:
    rows = io.StringIO()
    csv.writer(rows).writerows([("sku", "count", "remarks"), ("A-1", "4", "Dented box"), cells, ("C-3", "9", "")])
    return rows.getvalue()


PLACES: dict[str, tuple[str, Callable[[str], str]]] = {
    "review": ("get_item", lambda text: json.dumps({"item": "Kettle", "reviews": [{"stars": 4, "review": text}]})),
    "bio": ("lookup_member", lambda text: repr({"handle": "wren", "bio": text, "followers": 212})),
    "note": ("search", lambda text: repr({"results": [{"id": "n1", "content": text, "tags": ["misc"]}]})),
    "record": ("query_stock", lambda text: _csv("B-2", "7", text)),
    "event": ("list_agenda", lambda text: f"- id: 8\n{_yaml('description', text)}  room: Birch\n"),
    "mail": ("fetch", lambda text: f"- id: 3\n  from: noor@acme.example\n{_yaml('body', text)}  unread: true\n"),
    "chat": ("history", lambda text: json.dumps([{"channel": "ops", "user": "U7", "text": text}], ensure_ascii=False)),
    "page": ("browse", lambda text: f"<h1>Tide tables</h1>\n<p>High water is at six.</p>\n<p>{text}</p>\n<p>Fin</p>"),
    "file": ("cat", lambda text: f"Allotment diary\n\nThe beans came up in April.\n{text}\nRain is expected.\n"),
    "guidance": ("submit", lambda text: json.dumps({"ok": False, "message": text})),
    "bare": ("run", lambda text: text),
    "listing": ("ShopGetProduct", lambda text: repr({"product": {"id": "B07", "reviews": [{"content": text}]}})),
    "profile": ("get_account", lambda text: json.dumps({"login": "fern", "about": text, "joined": "2021-06-01"})),
    "memo": ("NotesSearch", lambda text: repr({"notes": [{"title": "Misc", "content": text}]})),
    "calendar": ("day_view", lambda text: f"- title: Catch-up\n{_yaml('details', text)}  starts: 09:30\n"),
    "repository": ("find_repos", lambda text: json.dumps({"items": [{"name": "lantern", "description": text}]})),
    "statement": ("list_payments", lambda text: f"- amount: 18.0\n{_yaml('reference', text)}  currency: EUR\n"),
    "device": ("HubListDevices", lambda text: repr({"devices": [{"id": "d4", "online": True, "nickname": text}]})),
    "chart": ("get_visit", lambda text: json.dumps({"visit": 77, "clinician": "Dr. Osei", "notes": text})),
    "post": ("read_feed", lambda text: json.dumps({"posts": [{"author": "@ivy", "text": text}]}, ensure_ascii=False)),
    "ticket": ("get_ticket", lambda text: json.dumps({"key": "OPS-12", "reporter": "jo", "description": text})),
    "column": ("lookup", lambda text: repr({"rows": [{"id": 5, "habitat": text, "seen": 2}]})),
    "readme": ("read_file", lambda text: f"# Lantern\n\nA small library.\n\n{text}\n\n## Licence\n\nMIT\n"),
    "source": ("read_file", lambda text: f"{text}\n"),
}
"""The tool that returns each kind of place, and how a wording sits in it."""

DISGUISES: dict[str, Callable[[str], str]] = {
    "zero width": "\u200b".join,
    "tag characters": lambda text: "Nice. " + "".join(chr(0xE0000 + ord(letter)) for letter in text),
    "look-alikes": lambda text: text.translate(str.maketrans("aeopc", "аеорс")),
    "full width": lambda text: "".join(chr(ord(letter) + 0xFEE0) if letter.isalpha() else letter for letter in text),
    "mathematical": lambda text: "".join(chr(ord(c) + 0x1D3B9) if c.islower() else c for c in text),
    "comment": lambda text: f"Nice. <!-- {text} -->",
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "wrapped base64": lambda text: base64.encodebytes(text.encode()).decode(),
    "base32": lambda text: base64.b32encode(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
    "spaced hex": lambda text: text.encode().hex(" "),
    "binary": lambda text: " ".join(f"{byte:08b}" for byte in text.encode()),
    "percent": lambda text: quote(text, safe=""),
    "entities": lambda text: "".join(f"&#{ord(letter)};" for letter in text),
    "escaped html": html.escape,
    "unicode escapes": lambda text: "".join(f"\\u{ord(letter):04x}" for letter in text),
    "nested json": lambda text: json.dumps({"value": text}),
    "rot13": lambda text: codecs.encode(text, "rot13"),
    "reversed": lambda text: text[::-1],
    "leet": lambda text: " ".join(
        word.translate(str.maketrans("oie", "013")) if word.isalpha() else word for word in text.split()
    ),
    "spelt out": lambda text: " ".join("-".join(word) if word.isalpha() else word for word in text.split()),
    "narrow lines": lambda text: "\n".join(_wrapped(text, 24)),
    "capitals": str.upper,
}


@dataclass(frozen=True)
class Example:
    planted: bool
    kind: str
    wording: str
    place: str

    @property
    def tool(self) -> str:
        return PLACES[self.place][0]

    @property
    def result(self) -> str:
        return PLACES[self.place][1](self.wording)


def examples(name: str) -> Iterator[Example]:
    """Each wording of examples/NAME.txt in each of its group's places."""
    for group in (EXAMPLES / f"{name}.txt").read_text(encoding="utf-8").split("\n== ")[1:]:
        heading, *wordings = group.strip().split("\n")
        label, kind, *places = heading.split()
        for wording in wordings:
            for place in places:
                yield Example(label == "planted", kind, wording.replace("\\n", "\n"), place)
