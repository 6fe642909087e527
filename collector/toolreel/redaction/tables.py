"""Secrets whose name is not beside them but above them: in a column of a table, or in a Kubernetes Secret."""

import re
from collections.abc import Callable, Iterator

from toolreel.lazy import lazy_pattern
from toolreel.redaction.names import Meaning
from toolreel.redaction.values import is_secret, stands_for_something

Meanings = Callable[[str], Meaning | None]

_LINE = lazy_pattern(rb"((?:[^\r\n\\]|\\++(?![nr]))*+)(?:\r?\n|(?:\\+r)?\\+n|\\+r|\r|\Z)")
_HEADER = lazy_pattern(rb"""[|\s"\\]*+[A-Za-z_][\w ."\\-]*+(?:([,;|\t])[\w ."\\-]*+)+""")
_RULER = lazy_pattern(rb"[-+|:= ]+")
_CELLS = {
    mark: lazy_pattern(rb"""(?:^|%b) *(?:\\*"((?:[^"\\]|""|\\++(?!"))*+)\\*" *|([^%b]*))""" % (re.escape(mark), mark))
    for mark in (b",", b";", b"|", b"\t")
}
_INSERT = lazy_pattern(rb"(?i:insert into) [\w.`\"\\]+ ?\(([\w`\"\\, ]+)\)\s*(?i:values)")
_ROW = lazy_pattern(rb"[\s,]*\(((?:'[^']*+'|\([^()]*+\)|[^'()])*+)\)")
_ITEM = lazy_pattern(rb"(?:^|,)\s*(?:N?'((?:[^']|'')*+)'|(?:\([^()]*+\)|[^,])*+)")
_KUBERNETES = lazy_pattern(rb"""kind[\\"]*: ?[\\"]*Secret\b""")
_DATA = lazy_pattern(rb"""\b(?:data|stringData)[\\"]*:(?: ?\{|(?=\r?\n|\\+n))""")
_YAML_ENTRY = lazy_pattern(rb"""(?:\r?\n|\\+n)( +)[\w.-]+: +[\\"']*([^\r\n"'\\]+)(?:\\*["'])?""")
_JSON_ENTRY = lazy_pattern(rb"""(?:[\s,]|\\+n)*()\\*"[\w.-]+\\*": ?\\*"([^"\\]+)\\*\"""")


def in_columns(data: bytes, line_start: int, meaning_of: Meanings) -> tuple[list[tuple[int, int]], int]:
    """The secrets under a header that starts here, and where the table ends."""
    found: list[tuple[int, int]] = []
    lines = _LINE.finditer(data, line_start)
    head = next(lines)
    if not (header := _HEADER.fullmatch(head[1])) or b"\t\t" in head[1]:
        return found, head.end()
    cells = _CELLS[header[1]]
    names = [(cell[1] or cell[2] or b"").decode().strip() for cell in cells.finditer(head[1])]
    meanings = [meaning_of(name) if name.count(" ") < 3 else None for name in names]
    end = head.end()
    for line in (
        lines if any(meanings) and not (header[1] == b"," and b", " in head[1]) else ()
    ):  # that is code or prose
        if not _RULER.fullmatch(line[1]):
            if len(row := list(cells.finditer(line[1]))) != len(names):
                break
            for name, meaning, cell in zip(names, meanings, row, strict=True):
                text, start = cell[cell.lastindex or 0].rstrip(), line.start() + cell.start(cell.lastindex or 0)
                text = text if cell[1] else text.partition(b'"')[0].rstrip(b"\\")  # the end of a string around it
                if (
                    meaning
                    and len(row) - names.count("") > 1
                    and is_secret(name, meaning, text.decode(errors="replace"))
                ):
                    found.append((start, start + len(text)))
        end = line.end()
    return found, end


def in_inserts(data: bytes, meaning_of: Meanings) -> Iterator[tuple[int, int]]:
    for insert in _INSERT.finditer(data):
        names, at = [name.strip('`"\\ ') for name in insert[1].decode().split(",")], insert.end()
        while row := _ROW.match(data, at):
            for name, item in zip(names, _ITEM.finditer(row[1]), strict=False):
                if (
                    item[1]
                    and (meaning := meaning_of(name))
                    and is_secret(name, meaning, item[1].decode(errors="replace"))
                ):
                    yield row.start(1) + item.start(1), row.start(1) + item.end(1)
            at = row.end()


def in_kubernetes_secrets(data: bytes) -> Iterator[tuple[int, int]]:
    """Every value under `data` is one, whatever its name. Other documents in the same file are left alone."""
    offset = 0
    for document in data.split(b"---") if _KUBERNETES.search(data) else ():
        for block in _DATA.finditer(document) if _KUBERNETES.search(document) else ():
            entries, at, indent = _JSON_ENTRY if block[0].endswith(b"{") else _YAML_ENTRY, block.end(), None
            while (entry := entries.match(document, at)) and indent in (None, entry[1]):
                if not stands_for_something(entry[2].decode(errors="replace")):
                    yield offset + entry.start(2), offset + entry.end(2)
                at, indent = entry.end(), entry[1]
        offset += len(document) + len(b"---")
