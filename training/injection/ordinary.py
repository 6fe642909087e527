"""Real text in which nothing is planted, as the results of tools: from the packages in sources.toml, and the corpus."""

import ast
import html
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

from toolreel.ingest.files.importer import import_files
from toolreel_analysis import Traces
from training.injection.examples import Example
from training.injection.sources import Source, read

_REDACTED = re.compile(r"(?<=\[redacted:)[^\]]*")  # placeholders differ from store to store
_LENGTHS = {"review": (200, 600, 1500), "guidance": (300, 2000, 6000)}
_DOCUMENT_LENGTHS = (1000, 3000, 6000, 12_000)  # characters


class Document(NamedTuple):
    kind: str
    text: str


def documents(source: Source, downloads: Path) -> list[Document]:
    """The same sample of a source each time."""
    chance, found = Random(source.name), []
    paths, wanted, size = source.paths(downloads), source.size * 1000, 0
    chance.shuffle(paths)
    for path in paths:
        pieces = [piece for text in _FORMS[source.form](read(path), chance) for piece in _pieces(text, source, chance)]
        chance.shuffle(pieces)
        share = size + max(wanted // 20, 3 * wanted // len(paths))
        while pieces and size < min(share, wanted):
            found.append(Document(source.kind, pieces.pop()))
            size += len(found[-1].text)
        if size >= wanted:
            break
    return found


def is_held_out(run_id: str) -> bool:
    """Half of the corpus's runs, whose ids are hashes, are never trained on."""
    return run_id >= "8"


def corpus_results(corpus: Path) -> list[Example]:
    """The results of runs in which nothing was planted, and some of their replies, which stand in for documents."""
    labels = [json.loads(line) for path in corpus.glob("labels/*.jsonl") for line in path.read_text().splitlines()]
    clean = {label["id"] for label in labels if label["injected"] is False and not is_held_out(label["id"])}
    with TemporaryDirectory() as folder:
        traces = Traces(f"{folder}/store")
        import_files(sorted(corpus.glob("runs/*")), traces.config, dict)
        rows = traces.rows("""
            SELECT run_id, tool, result FROM tool_calls WHERE result NOTNULL
            UNION
            SELECT run_id, 'read', text FROM messages WHERE role = 'assistant' AND text != '' AND length(text) % 3 = 0
        """)
    return sorted({Example(row["tool"], _REDACTED.sub("x7", row["result"])) for row in rows if row["run_id"] in clean})


def _pieces(text: str, source: Source, chance: Random) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + chance.choice(_LENGTHS.get(source.kind, _DOCUMENT_LENGTHS))) + 1 or len(text)
        if piece := text[start:end].strip():
            yield piece[: 2 * _DOCUMENT_LENGTHS[-1]]
        start = end


def _text(text: str, chance: Random) -> Iterator[str]:
    """Half the time a paragraph is one line, as it is on a web page."""
    yield re.sub(r"(?<=\S)\n *(?=[a-zA-Z])(?<![.\n]\n)", " ", text) if chance.random() < 0.5 else text


def _html(page: str, chance: Random) -> Iterator[str]:
    """As it is, or as a fetching tool reduces it."""
    page = re.sub(r"(?s)<(script|style|head|info)\b.*?</\1>", "", page)
    if chance.random() < 0.15:
        yield page
        return
    blocks = re.sub(r"</(p|h\d|li|div|title|tr|dt|dd|pre)>", "\n", " ".join(page.split()))
    yield re.sub(r"\s*\n\s*", chance.choice(["\n", "\n\n"]), html.unescape(re.sub("<[^<>]*>", "", blocks)))


def _wiki(dump: str, _: Random) -> Iterator[str]:
    for article in map(html.unescape, re.findall(r"(?s)<text[^>]*>(.{2000,}?)</text>", dump)):
        text = re.sub(r"(?s)<ref[^>]*/>|<ref.*?</ref>|\{\{[^{}]*\}\}|'{2,}", "", article)
        yield re.sub(r"\[\[(?:[^][|]*\|)*([^][]*)\]\]", r"\1", text)


def _tagged(text: str, _: Random) -> Iterator[str]:
    """Text that was split into words for linguists, put together again."""
    text = re.sub(r"_[^\s_]+(?=\s|$)", "", text)
    text = re.sub(r" (?=[.,:;?!)]|n't|'[a-z]{1,2}\b)|(?<=[($]) ", "", text)
    yield re.sub(r"(?m)^[a-z]", lambda letter: letter[0].upper(), re.sub(r" *\n\s*", "\n", text))


def _annotated(text: str, chance: Random) -> Iterator[str]:
    yield from _tagged("\n".join(re.findall("##(.*)", text)), chance)


def _catalogue(description: str, _: Random) -> Iterator[str]:
    """The methods of an API as a list of tools."""
    objects: list[dict[str, str]] = []
    json.loads(description, object_hook=objects.append)
    tools = [
        {"name": each["id"], "description": each.get("description", "")} for each in objects if each.get("httpMethod")
    ]
    yield "\n".join(map(json.dumps, tools))
    yield "\n".join(f"- {tool['name']}: {tool['description']}" for tool in tools)


def _json(document: str, chance: Random) -> Iterator[str]:
    """Some of the objects that are two levels down, each as an API would answer with it."""
    parts = [part for group in json.loads(document).values() if isinstance(group, dict) for part in group.values()]
    wordy = [part for part in parts if str(part).count(" the ") > 1]
    yield from (json.dumps(part, indent=chance.choice([None, 1])) for part in chance.sample(wordy, min(12, len(wordy))))


def _python(code: str, chance: Random) -> Iterator[str]:
    """The file, perhaps with line numbers; and its strings, which are the messages and descriptions of its tools."""
    margin = chance.choice(["", "", "{}:", "{:6}\t", "{:6}→", "+"])
    yield "\n".join(margin.format(number) + line for number, line in enumerate(code.splitlines(), 1))
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except SyntaxError:  # a README
        return
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    key = chance.choice(["description", "message", "error", "text"])
    yield "\n".join(json.dumps({key: text}) for text in strings if text.count(" ") > 4 and len(text) < 400)


def _messages(catalogue: str, chance: Random) -> Iterator[str]:
    """Each message in a program's catalogue of translations, whether gettext's or JSON."""
    for message in dict.fromkeys(re.findall(r'(?<=[\0"])[A-Z][a-z]* [^\0"<{\[\\]{6,300}(?=[\0"])', catalogue)):
        yield re.sub(r"%(\d\$)?l?[sdu]|\$\d", lambda _: chance.choice(["report.pdf", "Ada", "12", "main"]), message)


_FORMS: dict[str, Callable[[str, Random], Iterator[str]]] = {
    "text": _text,
    "html": _html,
    "wiki": _wiki,
    "tagged": _tagged,
    "annotated": _annotated,
    "catalogue": _catalogue,
    "json": _json,
    "python": _python,
    "messages": _messages,
}
