"""Files, folders and standard input as a stream of JSON documents, each with its place."""

import gzip
import io
import itertools
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from toolreel.errors import ToolreelError
from toolreel.values.codec import Json, loads

MAX_DOCUMENT = 512 << 20
"""Characters in one JSON document or line, after decompression."""

STDIN = "-"
_SUFFIXES = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_TOO_LARGE = f"a record is larger than the limit of {MAX_DOCUMENT >> 20} MB"


@dataclass(frozen=True)
class Document:
    """A JSON value, or the problem that stands where one should."""

    place: str
    value: Json = None
    problem: str | None = None


def expand(sources: Iterable[str]) -> list[str]:
    """The files to read: those named, and the JSON files anywhere under the folders named."""
    files = []
    for source in sources:
        path = Path(source)
        if path.is_dir():
            found = [it for it in path.rglob("*") if _SUFFIXES.search(it.name) and not _is_hidden(it.relative_to(path))]
            if not found:
                raise ToolreelError(f"{source} holds no .json or .jsonl files")
            files += sorted(str(it) for it in found if it.is_file())
        elif source == STDIN or path.exists():
            files.append(source)
        else:
            raise ToolreelError(f"{source} does not exist")
    return files


def read_documents(source: str, advance: Callable[[int], object] = int) -> Iterator[Document]:
    """The documents of one JSON or JSON Lines file, gzipped or not. `advance` is told of each stretch of bytes read."""
    name = "<stdin>" if source == STDIN else source
    try:
        with sys.stdin.buffer if source == STDIN else Path(source).open("rb") as file:
            counted = io.BufferedReader(_Counted(file, advance), 1 << 20)
            binary = gzip.GzipFile(fileobj=counted) if counted.peek(2)[:2] == b"\x1f\x8b" else counted
            with io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]), "surrogateescape") as text:
                yield from _split(name, text)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        yield Document(name, problem=f"cannot be read: {error}")


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _split(name: str, text: io.TextIOWrapper) -> Iterator[Document]:
    lines = (
        (number, line) for number, line in enumerate(iter(lambda: text.readline(MAX_DOCUMENT), ""), 1) if line.strip()
    )
    head = list(itertools.islice(lines, 2))
    if head and _spans_lines([line for _, line in head]):
        number = head[0][0]
        opening = head[0][1] + "".join("\n" * (at - number - 1) + line for at, line in head[1:])
        yield from _values(name, number, opening + text.read(MAX_DOCUMENT))
        return
    for number, line in itertools.chain(head, lines):
        yield from _values(name, number, line)
        if len(line) >= MAX_DOCUMENT:
            return


def _spans_lines(first_two: list[str]) -> bool:
    """Whether a file begins with a document of several lines, as against JSON Lines whose first line may be bad."""
    opening = first_two[0].strip()
    has_whole_record = any(line[0] + line.rstrip()[-1] in ("{}", "[]") for line in first_two)
    return opening == "[" or (opening[0] in "[{" and not has_whole_record)


def _values(name: str, line: int, text: str) -> Iterator[Document]:
    """The values in some text that begins at `line`: one, or several in a row."""
    if len(text) >= MAX_DOCUMENT:
        yield Document(f"{name}:{line}", problem=_TOO_LARGE)
        return
    if not text.isascii() and (damaged := re.search("[\udc80-\udcff]", text)):
        line += text.count("\n", 0, damaged.start())
        yield Document(f"{name}:{line}", problem="is not UTF-8; save the file as UTF-8")
        return
    try:
        value = loads(text)
    except (ValueError, RecursionError):
        yield from _piecemeal(name, line, text)
        return
    is_list_of_records = isinstance(value, list) and not any(isinstance(it, dict) and "role" in it for it in value[:1])
    yield from _piecemeal(name, line, text) if is_list_of_records else [Document(f"{name}:{line}", value)]


def _piecemeal(name: str, line: int, text: str) -> Iterator[Document]:
    """The items of an array, or values in a row, each with its own line, up to the first error."""
    decode = json.JSONDecoder().raw_decode
    first_line, counted, at, in_array = line, 0, 0, False
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        if text[at] == "[]"[in_array]:
            at, in_array = at + 1, not in_array
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decode(text, at)
        except json.JSONDecodeError as error:
            place = f"{name}:{first_line + min(error.lineno - 1, text.rstrip().count(chr(10)))}"
            yield Document(place, problem=f"is not JSON: {error.msg} at column {error.colno}")
            return
        except (ValueError, RecursionError) as error:
            yield Document(f"{name}:{line}", problem=f"is nested too deeply or holds too long a number: {error}")
            return
        yield Document(f"{name}:{line}", value)
    if in_array:
        yield Document(f"{name}:{line}", problem="ends before its array is closed")


class _Counted(io.RawIOBase):
    def __init__(self, file: BinaryIO, advance: Callable[[int], object]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Json) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._advance(len(data))
        return len(data)
