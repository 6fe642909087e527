"""The SQL macros that are generated from the collector's rules, so that SQL and Python cannot disagree."""

from collections.abc import Iterable
from itertools import starmap

from toolreel.spans.inference import OUTRANKS_CONFIG
from toolreel.wire import DIALECTS
from toolreel_analysis.views.sql import among, literal


def generated_macros() -> str:
    hints = [dialect.sql for dialect in DIALECTS.values()]
    text_paths = {path: hint.thinking_flag for hint in hints for path in hint.text}
    name_paths = dict.fromkeys(path for hint in hints for path in hint.tool_name)
    names = ", ".join(f"body ->> {literal(path)}" for path in name_paths)
    text_keys = [f'"{path.rpartition(".")[2]}":"' for path in text_paths]
    # A macro's argument is planned and computed wherever the macro names it, and `array_to_string` names it twice.
    return f"""
        CREATE MACRO joined(texts, separator) AS list_aggr(texts, 'string_agg', separator);
        CREATE MACRO message_text(body) AS coalesce({", ".join(starmap(_text_at, text_paths.items()))});
        CREATE MACRO may_have_text(body) AS {_contains_any(text_keys)};
        CREATE MACRO has_calls(body) AS {_contains_any(piece for hint in hints for piece in hint.calls)};
        CREATE MACRO has_results(body) AS {_contains_any(piece for hint in hints for piece in hint.results)};
        CREATE MACRO name_of_tool(body) AS coalesce({names}, body ->> 'type');
        CREATE MACRO outranks_config(source) AS coalesce({among("source", OUTRANKS_CONFIG)}, false);"""


def _text_at(path: str, thinking_flag: str | None) -> str:
    if thinking_flag:
        pieces, _, field = path.rpartition(".")
        key = pieces.removeprefix("$.").removesuffix("[*]")
        return f"""CASE WHEN contains(body, '"{key}":') THEN nullif(joined([
            piece ->> '{field}' FOR piece IN json_extract(body, '{pieces}')
            IF (piece ->> '{thinking_flag}') IS DISTINCT FROM 'true'], chr(10)), '') END"""
    if "*" in path:
        return f"""CASE WHEN contains(body, '"{path.rpartition(".")[2]}":')
            THEN nullif(joined(json_extract_string(body, {literal(path)}), chr(10)), '') END"""
    return f"CASE WHEN json_type(body, {literal(path)}) = 'VARCHAR' THEN body ->> {literal(path)} END"


def _contains_any(pieces: Iterable[str]) -> str:
    return " OR ".join(f"contains(body, {literal(piece)})" for piece in dict.fromkeys(pieces))
