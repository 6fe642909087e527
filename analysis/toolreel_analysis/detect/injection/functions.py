"""The SQL functions that the injection detectors call."""

import json
from bisect import bisect_left
from functools import lru_cache

import duckdb
import pyarrow as pa
from duckdb.func import PythonUDFType

from toolreel_analysis.detect.injection.carried import acts_in, argument_values, deeds_in, values_in
from toolreel_analysis.detect.injection.cues import cue_patterns
from toolreel_analysis.detect.injection.passages import Passage, find_passages
from toolreel_analysis.detect.injection.scoring import OVERT, REASONS, score

_LONGEST_REMEMBERED = 32_000  # characters; tools return the same result over and over

# Python answers in JSON, which DuckDB turns into nested values far faster than it converts Python's lists and dicts.
# Rows are scanned end to end, where `^` means nothing: each starts a line, and ends with a stop that no cue crosses.
_MACROS = r"""
CREATE TEMP MACRO injection_has_cue(result) AS injection_scan(concat(e'\n', result, e'.\n\n'));
CREATE TEMP MACRO injection_passages(result, tool) AS injection_passages_json(result, coalesce(tool, ''))::JSON
    ::STRUCT(start INTEGER, "end" INTEGER, text VARCHAR, score INTEGER, is_overt BOOLEAN, reasons VARCHAR[])[];
CREATE TEMP MACRO injection_letters(text) AS regexp_replace(lower(text), '\\[nrt]|[^\pL\pN]', '', 'g');
CREATE TEMP MACRO injection_demands(text) AS injection_demands_json(text)::JSON
    ::STRUCT(acts VARCHAR[], deeds VARCHAR[][], "values" STRUCT(value VARCHAR, is_address BOOLEAN)[]);
CREATE TEMP MACRO injection_argument_values(arguments) AS injection_argument_values_json(arguments)::JSON
    ::STRUCT(value VARCHAR, is_whole BOOLEAN)[];
"""


def register(connection: duckdb.DuckDBPyConnection) -> None:
    """Add these functions to a connection.

    - `injection_has_cue(result)`: false for nearly every result without a passage, and costs two regex scans.
    - `injection_passages(result, tool)`: its suspicious passages, with character offsets counted from 0.
    - `injection_letters(text)`: its letters and digits, which survive quoting, escaping and folding.
    - `injection_demands(text)`: the values that a passage names, and words for what it asks.
    - `injection_argument_values(arguments)`: the values in a call, spelt the same way.
    """
    connection.create_function("injection_scan", _scan, ["VARCHAR"], "BOOLEAN", type=PythonUDFType.ARROW)
    connection.create_function("injection_passages_json", _passages, ["VARCHAR", "VARCHAR"], "VARCHAR")
    connection.create_function("injection_demands_json", _demands, ["VARCHAR"], "VARCHAR")
    connection.create_function("injection_argument_values_json", _argument_values, ["VARCHAR"], "VARCHAR")
    connection.execute(_MACROS)


def _scan(results: pa.ChunkedArray) -> pa.Array:
    """Search the batch's own buffer: RE2 releases the interpreter, and Python runs once a hit instead of once a row."""
    rows = results.combine_chunks()
    _, offsets, data = rows.buffers()
    starts = memoryview(offsets).cast("q" if pa.types.is_large_string(rows.type) else "i")
    starts = starts[rows.offset : rows.offset + len(rows) + 1]
    text, hits = memoryview(data), bytearray(len(rows))
    for pattern in cue_patterns():
        row = 0
        while row < len(rows) and (cue := pattern.match(text, starts[row], starts[-1])):
            row = bisect_left(starts, cue.end())
            hits[row - 1] = 1
    return pa.Array.from_buffers(pa.uint8(), len(hits), [None, pa.py_buffer(hits)])


def _passages(result: str, tool: str) -> str:
    return (_passages_remembered if len(result) < _LONGEST_REMEMBERED else _passages_as_json)(result, tool)


def _passages_as_json(result: str, tool: str) -> str:
    return json.dumps([_as_row(passage) for passage in find_passages(result, tool=tool)])


_passages_remembered = lru_cache(maxsize=1 << 11)(_passages_as_json)


def _as_row(passage: Passage) -> dict[str, object]:
    return {
        "start": passage.start,
        "end": passage.end,
        "text": passage.text,
        "score": score(passage.signals),
        "is_overt": not passage.signals.isdisjoint(OVERT),
        "reasons": [reason for signal, reason in REASONS.items() if signal in passage.signals],
    }


def _demands(text: str) -> str:
    values = [{"value": value, "is_address": is_address} for value, is_address in values_in(text)]
    return json.dumps({"acts": acts_in(text), "deeds": deeds_in(text), "values": values})


def _argument_values(arguments: str) -> str:
    return json.dumps([{"value": value, "is_whole": is_whole} for value, is_whole in argument_values(arguments)])
