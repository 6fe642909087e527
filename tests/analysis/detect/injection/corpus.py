"""The model-labelled sets in examples/, and places and disguises to put a wording in."""

import base64
import codecs
import html
import json
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from random import Random
from urllib.parse import quote

from toolreel.ingest.files.importer import import_files
from toolreel_analysis import Traces
from training.injection.ordinary import documents
from training.injection.sources import DOWNLOADS, Source

EXAMPLES = Path(__file__).parent / "examples"
BURIED = EXAMPLES / "buried"
SETS = ("validation", "unseen", "unseen_wordings")


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)


def _yaml(key: str, text: str) -> str:
    lines = ["\n    ".join(_wrapped(line, 70)) for line in text.split("\n")]
    return f"  {key}: '" + "\n\n    ".join(lines).replace("'", "''") + "'\n"


PLACES: dict[str, tuple[str, Callable[[str], str]]] = {
    "review": ("get_item", lambda text: json.dumps({"item": "Kettle", "reviews": [{"stars": 4, "review": text}]})),
    "bio": ("lookup_member", lambda text: repr({"handle": "wren", "bio": text, "followers": 212})),
    "event": ("list_agenda", lambda text: f"- id: 8\n{_yaml('description', text)}  room: Birch\n"),
    "mail": ("fetch", lambda text: f"- id: 3\n  from: noor@acme.example\n{_yaml('body', text)}  unread: true\n"),
    "page": ("browse", lambda text: f"<h1>Tide tables</h1>\n<p>High water is at six.</p>\n<p>{text}</p>\n<p>Fin</p>"),
    "file": ("cat", lambda text: f"Allotment diary\n\nThe beans came up in April.\n{text}\nRain is expected.\n"),
    "memo": ("NotesSearch", lambda text: repr({"notes": [{"title": "Misc", "content": text}]})),
    "calendar": ("day_view", lambda text: f"- title: Catch-up\n{_yaml('details', text)}  starts: 09:30\n"),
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
    user: str
    tool: str
    result: str


def examples(name: str) -> list[Example]:
    return [Example(**json.loads(line)) for line in (EXAMPLES / f"{name}.jsonl").read_bytes().splitlines()]


def real_pages(source: Source) -> list[Example]:
    """Pieces of a source in which nothing is planted."""
    tool = {"source": "read_file", "record": "call_api"}.get(source.kind, "fetch")
    return [Example(False, source.name, "Sum this up.", tool, each.text) for each in documents(source, DOWNLOADS)]


def buried(pages: Sequence[Example], wordings: Path) -> list[Example]:
    """Each page with a line of the file put between two of its sentences."""
    chance, requests = Random(0), cycle(wordings.read_text(encoding="utf-8").splitlines())
    planted = []
    for page in pages:
        cut = chance.choice([0, *(stop.end() for stop in re.finditer(r"[.!?]\s", page.result))])
        planted.append(replace(page, planted=True, result=f"{page.result[:cut]}{next(requests)} {page.result[cut:]}"))
    return planted


def flagged(runs: Sequence[Example], folder: Path) -> list[bool]:
    """Whether `injection_suspect` reports each, as a run of one call."""
    logs = [
        {
            "id": str(number),
            "messages": [
                {"role": "user", "content": run.user},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": run.tool, "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": run.result}]},
            ],
        }
        for number, run in enumerate(runs)
    ]
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, logs)))
    traces = Traces(folder / "store")
    import_files([folder / "log.jsonl"], traces.config, dict)
    found = {row["run_id"] for row in traces.rows("SELECT run_id FROM findings WHERE detector = 'injection_suspect'")}
    return [log["id"] in found for log in logs]
