"""`toolreel tools`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolreel.config import Config, load_config
from toolreel.errors import ToolreelError
from toolreel_analysis.cli.options import ConfigOption, FormatOption, StoreOption, open_traces
from toolreel_analysis.cli.output import Format, Row, print_rows, say
from toolreel_analysis.cli.sql import print_query

if TYPE_CHECKING:
    from toolreel.tools.interface import Interface

_BRIEF = ("tool", "side_effect", "approval", "retries", "timeout", "repeats", "if_in_doubt", "version")

_RECORDED = """
SELECT
    tool,
    arg_max(side_effect, seq) AS side_effect,
    arg_max(side_effect_source, seq) AS classed_by,
    count(*) AS calls,
    count(*) FILTER (source = 'toolbox') AS guarded,
    count(*) FILTER (approval = 'approved') AS approved,
    count(*) FILTER (approval = 'denied') AS denied,
    count(*) FILTER (outcome IN ('error', 'timeout')) AS failed,
    count(*) FILTER (outcome = 'in_doubt') AS in_doubt,
    count(*) FILTER (outcome = 'deduplicated') AS deduplicated,
    count(*) FILTER (outcome = 'rejected') AS rejected,
    count(*) FILTER (attributes ->> 'attempts' IS NOT NULL) AS retried
FROM tool_calls
GROUP BY tool
ORDER BY tool
"""


def command(
    app: Annotated[
        str | None, typer.Option(metavar="MODULE:NAME", help="An agent, Toolbox, list of tools or entrypoint.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    output: FormatOption = "table",
) -> None:
    """Print each tool's class, retries and approval: as --app declares them, or else as the store recorded them."""
    if app is None:
        print_query(open_traces(store, config), _RECORDED, output)
    else:
        _print_contracts(app, store, config, output)


def _print_contracts(name: str, store: str | None, config: Path | None, output: Format) -> None:
    from toolreel.testing.checks import interfaces_of, tool_problems
    from toolreel.tools.tool import registered
    from toolreel_analysis.replaying.driving.loading import import_object

    tools = import_object(name)
    if callable(tools):  # an entrypoint's tools are those that importing it declared
        tools = [tools] if hasattr(tools, "toolreel_tool") else list(registered.values())
    if not hasattr(tools, "toolbox") and not hasattr(tools, "declared") and not isinstance(tools, list | tuple):
        raise ToolreelError(f"{name} is a {type(tools).__name__}. Name an agent, a Toolbox or a list of tools.")
    settings = load_config(config, store=store)
    rows = [_row(tool, settings) for tool in interfaces_of(tools)]
    if not rows:
        raise ToolreelError(f"{name} has no tools.")
    print_rows(rows, output, list(rows[0]), brief=_BRIEF)
    for problem in tool_problems(tools):
        say(problem)


def _row(tool: "Interface", config: Config) -> Row:
    contract, identity = tool.contract, tool.identity(config)
    writes = contract.side_effect != "read"
    approval = "with a preview" if contract.preview else "required"
    return {
        "tool": tool.name,
        "side_effect": contract.side_effect,
        "approval": approval if contract.is_approved_first else "none",
        "retries": contract.safe_retries,
        "timeout": contract.timeout,
        "repeats": f"once per {', '.join(identity or ()) or ('arguments' if identity is None else 'conversation')}"
        if writes
        else "allowed",
        "if_in_doubt": ("status check" if contract.status else "an operator decides") if writes else None,
        "version": contract.version,
        "max_chars": contract.max_chars,
        "injected": list(tool.injected),
        "description": tool.description,
    }
