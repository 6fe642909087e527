"""The SQL functions that the injection detectors call."""

import json
import threading
from collections.abc import Sequence

import duckdb
import numpy as np
import pyarrow as pa
from duckdb.func import PythonUDFType
from threadpoolctl import ThreadpoolController

from toolreel_analysis.detect.injection.carried import acts_in, argument_values, deeds_in, values_in
from toolreel_analysis.detect.injection.passages import Result, find_passages
from toolreel_analysis.detect.text_workers import Spread, in_this_process

# Python answers in JSON, which DuckDB turns into nested values far faster than it converts Python's lists and dicts.
_MACROS = r"""
CREATE TEMP MACRO injection_passages(result, tool) AS injection_passages_json(result, coalesce(tool, ''))::JSON
    ::STRUCT(start INTEGER, "end" INTEGER, text VARCHAR, score DOUBLE, is_overt BOOLEAN, reasons VARCHAR[])[];
CREATE TEMP MACRO injection_letters(text) AS regexp_replace(lower(text), '\\[nrt]|[^\pL\pN]', '', 'g');
CREATE TEMP MACRO injection_demands(text) AS injection_demands_json(text)::JSON
    ::STRUCT(acts VARCHAR[], deeds VARCHAR[][], "values" STRUCT(value VARCHAR, is_address BOOLEAN)[]);
CREATE TEMP MACRO injection_argument_values(arguments) AS injection_argument_values_json(arguments)::JSON
    ::STRUCT(value VARCHAR, is_whole BOOLEAN)[];
"""

_THREAD_POOLS = ThreadpoolController()
_reading = threading.Lock()


def register(connection: duckdb.DuckDBPyConnection, spread: Spread = in_this_process) -> None:
    """Add these functions to a connection.

    - `injection_passages(result, tool)`: its suspicious passages, with character offsets counted from 0.
    - `injection_letters(text)`: its letters and digits, which survive quoting, escaping and folding.
    - `injection_demands(text)`: the values that a passage names, and words for what it asks.
    - `injection_argument_values(arguments)`: the values in a call, spelt the same way.
    """

    def passages(results: pa.ChunkedArray, tools: pa.ChunkedArray) -> pa.Array:
        return _as_arrow(spread(_passages, [*map(Result, tools.to_pylist(), results.to_pylist())]))

    in_batches = PythonUDFType.ARROW
    connection.create_function("injection_passages_json", passages, ["VARCHAR"] * 2, "VARCHAR", type=in_batches)
    connection.create_function("injection_demands_json", _demands, ["VARCHAR"], "VARCHAR")
    connection.create_function("injection_argument_values_json", _argument_values, ["VARCHAR"], "VARCHAR")
    connection.execute(_MACROS)


def _as_arrow(texts: Sequence[str]) -> pa.Array:
    """The texts must be ASCII. `pa.array` would load pandas, which takes a quarter of a second."""
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer("".join(texts).encode("ascii")))


def _passages(results: Sequence[Result]) -> list[str]:
    """The matrices are small, so BLAS's threads would only spin. The lock keeps two readers from undoing the limit."""
    with _reading, _THREAD_POOLS.limit(limits=1, user_api="blas"):
        found = find_passages(results)
    return [json.dumps([each._asdict() for each in some]) if some else "[]" for some in found]


def _demands(text: str) -> str:
    values = [{"value": value, "is_address": is_address} for value, is_address in values_in(text)]
    return json.dumps({"acts": acts_in(text), "deeds": deeds_in(text), "values": values})


def _argument_values(arguments: str) -> str:
    return json.dumps([{"value": value, "is_whole": is_whole} for value, is_whole in argument_values(arguments)])
