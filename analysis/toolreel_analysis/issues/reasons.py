"""What sets the runs of an issue apart from the runs like them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from toolreel_analysis.issues.statistics import Share, chance_of_excess
from toolreel_analysis.views.sql import literal

Row = dict[str, Any]
Ask = Callable[[str], list[Row]]
"""Answers a query, like `Traces.rows`."""
Trait = tuple[str, str]

_FALSE_LEADS = 0.01
"""The most often that an issue with no cause among the traits is given one, however many traits are tried."""
_LEAST_RATIO = 2
_MOST_REASONS = 3
_KINDS = ("release", "model", "prompt", "tools", "agent", "tag", "error before")

# Peers are the runs that had the chance to go wrong in this way: those that called the issue's tool or, if it has no
# one tool or hardly any other run called it, the runs of its agents. They are counted by the traits that they have.
_PEERS = """
WITH hits AS MATERIALIZED (
    FROM occurrences WHERE issue_id = {issue_id} AND status <> 'false_alarm' AND NOT is_lasting
),
subject AS (SELECT if(count(DISTINCT tool) = 1, max(tool), NULL) AS tool FROM hits),
callers AS MATERIALIZED (
    SELECT DISTINCT run_id FROM spans ANTI JOIN hits USING (run_id) WHERE kind = 'tool' AND tool = (FROM subject)
),
peers AS MATERIALIZED (
    SELECT run_id, agent, release, model, prompt_version AS prompt, tools_version AS tools, tags,
        run_id IN (SELECT run_id FROM hits) AS is_hit
    FROM runs
    WHERE is_hit OR if((SELECT count(*) >= 10 FROM callers), run_id IN (FROM callers),
        coalesce(agent, '') IN (SELECT coalesce(agent, '') FROM hits))
),
failures AS MATERIALIZED (
    SELECT run_id, unnest(related) AS span_id, title AS value FROM _marked
    WHERE detector IN ('tool_error', 'invalid_arguments') AND issue_id <> {issue_id}
),
steps AS (
    SELECT run_id, span_id, tool,
        lead({{"span_id": span_id, "tool": tool, "outcome": outcome}}) OVER (PARTITION BY run_id ORDER BY seq) AS next
    FROM spans SEMI JOIN failures USING (run_id)
    WHERE kind = 'tool'
),
-- A failure counts if the issue's call came next or, in other runs, any call of that tool. Failing again is no cause.
errors AS (
    SELECT DISTINCT run_id, value
    FROM failures JOIN steps USING (run_id, span_id) JOIN peers USING (run_id)
    WHERE CASE
        WHEN (FROM subject) ISNULL THEN true
        WHEN next.outcome <> 'ok' AND next.tool = tool THEN false
        WHEN is_hit THEN next.span_id IN (SELECT unnest([span_id, related[1]]) FROM hits)
        ELSE next.tool = (FROM subject)
    END
),
traits AS MATERIALIZED (
    FROM (
        UNPIVOT (SELECT * EXCLUDE (tags) FROM peers) ON release, model, prompt, tools, agent INTO NAME kind VALUE value
    )
    UNION ALL
    SELECT run_id, is_hit, 'tag', tag.key || '=' || tag.value
    FROM (SELECT run_id, is_hit, unnest(map_entries(tags::JSON::MAP(VARCHAR, VARCHAR))) AS tag FROM peers)
    WHERE tag.value NOTNULL
    UNION ALL
    SELECT run_id, is_hit, 'error before', value FROM errors JOIN peers USING (run_id)
),
tried AS MATERIALIZED (
    SELECT kind, value, count(*) AS runs, count(*) FILTER (is_hit) AS hits FROM traits GROUP BY ALL HAVING runs >= 3
),
leads AS (
    SELECT kind, value FROM tried, (SELECT avg(is_hit::INTEGER) AS rate FROM peers)
    WHERE hits >= 3 AND hits > runs * rate
    ORDER BY (hits - runs * rate) / sqrt(runs) DESC, kind, value LIMIT 24
)
SELECT coalesce(held, []) AS traits, count(*) FILTER (is_hit) AS hits, count(*) AS runs,
    (SELECT count(*) FROM tried) AS tried
FROM peers LEFT JOIN (
    SELECT run_id, list_sort(list([kind, value])) AS held FROM traits SEMI JOIN leads USING (kind, value)
    GROUP BY run_id
) USING (run_id)
GROUP BY held
"""


class _Group(NamedTuple):
    """Runs that have the same traits."""

    traits: frozenset[Trait]
    share: Share


def reasons(ask: Ask, issue_id: str) -> list[Row]:
    """The traits with which the issue is at least twice as common, and by more than luck, the strongest first.

    Each has a `kind` and a `value`; the `hits` among the `runs` that have it; `other_hits` among `other_runs`; and the
    traits that come `along_with` it, which stand out too and which nearly all of those runs have. Such a trait is no
    reason of its own, unless it also stands out among the other runs.
    """
    found = ask(_PEERS.format(issue_id=literal(issue_id)))
    groups = [_Group(frozenset(map(tuple, row["traits"])), Share(row["hits"], row["runs"])) for row in found]
    limit = _FALSE_LEADS / max(found[0]["tried"], 1) if found else 0
    chosen: list[Row] = []
    rest = groups
    while len(chosen) < _MOST_REASONS and (leads := _leads(rest, limit)):
        best, *others = leads
        (hits, runs), (other_hits, other_runs) = _split(groups, best)
        chosen.append(
            {"kind": best[0], "value": best[1], "hits": hits, "runs": runs}
            | {"other_hits": other_hits, "other_runs": other_runs}
            | {"along_with": [" ".join(other) for other in others if _implies(rest, best, other)]}
        )
        rest = [group for group in rest if best not in group.traits]
    return chosen


def describe(reason: Mapping[str, Any]) -> str:
    """A reason as a sentence."""
    kind, value = reason["kind"], reason["value"]
    subject = f'Just after "{value}"' if kind == "error before" else f"With {kind} {value}"
    inside, outside = _rate(reason["hits"], reason["runs"]), _rate(reason["other_hits"], reason["other_runs"])
    sentence = f"{subject}, it strikes {inside}, against {outside} otherwise."
    alike = ", ".join(reason["along_with"])
    return f"{sentence} Nearly all of those runs have {alike}." if alike else sentence


def _rate(hits: int, runs: int) -> str:
    return f"{hits:,} of {runs:,} runs ({hits / runs:.0%})"


def _leads(groups: list[_Group], limit: float) -> list[Trait]:
    leads = []
    for trait in {trait for group in groups for trait in group.traits}:
        having, lacking = _split(groups, trait)
        if having.rate >= _LEAST_RATIO * lacking.rate and (chance := chance_of_excess(having, lacking)) < limit:
            leads.append((chance, -having.hits, _KINDS.index(trait[0]), trait))
    return [lead[-1] for lead in sorted(leads)]


def _implies(groups: list[_Group], one: Trait, other: Trait) -> bool:
    with_both, without_other = _split([group for group in groups if one in group.traits], other)
    return with_both.runs >= 9 * without_other.runs


def _split(groups: list[_Group], trait: Trait) -> tuple[Share, Share]:
    having, everyone = _total(group for group in groups if trait in group.traits), _total(groups)
    return having, Share(everyone.hits - having.hits, everyone.runs - having.runs)


def _total(groups: Iterable[_Group]) -> Share:
    shares = [group.share for group in groups]
    return Share(sum(share.hits for share in shares), sum(share.runs for share in shares))
