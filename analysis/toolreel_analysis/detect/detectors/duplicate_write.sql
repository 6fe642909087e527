-- The same write, made twice in one run or conversation.
--
-- Flags: a write that succeeds again with the same arguments (or the same `identity`, where the tool has one); one
-- whose note or text was merely reworded; and a blind retry after a timeout or an unknown outcome.
-- Leaves alone: a repeat answered from a ledger or allowed by an approver; a retry after a definite failure, after
-- checking what became of the first try, or under the same idempotency key; a write that another one undid in between
-- (open, close, open); different messages to one recipient; tools of unknown class; and editors classed only by name,
-- whose repeats are loops.
--
-- Setting: min_overlap = 0.7  # the share of words that two texts have in common when one is the other reworded
-- Needs: calls of tools known to write: FROM tool_calls WHERE side_effect IN ('write', 'external')

WITH repeated AS MATERIALIZED (
    SELECT coalesce(conversation_id, run_id) AS thread, tool
    FROM tool_calls
    WHERE side_effect IN ('write', 'external')
    GROUP BY ALL
    HAVING count(*) > 1 AND NOT (bool_and(side_effect_source = 'name') AND has_word(tool, 'edit|editor'))
),

calls AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY thread ORDER BY run_start, run_id, seq, span_id) AS place
    FROM (
        SELECT
            coalesce(conversation_id, run_id) AS thread, run_id, span_id, seq, call_id, source, tool, arguments,
            identity, side_effect, side_effect_source, attributes, coalesce(left(result, 300), '') AS said,
            write_outcome(tool_calls.outcome, source, concat(error_code, error, result)) AS outcome,
            min(seq) OVER (PARTITION BY run_id) AS run_start
        FROM tool_calls
        WHERE thread IN (SELECT thread FROM repeated) AND outcome_source IS DISTINCT FROM 'pending'
            AND tool_calls.outcome NOT IN ('rejected', 'deduplicated', 'unanswered')
            AND NOT regexp_matches(said,
                '(?i)"(deduplicated|(is_?)?duplicate|(idempotent\w*)?replay(ed)?|already_?\w+)":\s*true')
    )
),

substances AS MATERIALIZED (
    SELECT *, substance_of(tool, arguments) AS substance
    FROM calls SEMI JOIN repeated USING (thread, tool)
    WHERE side_effect IN ('write', 'external') AND arguments NOTNULL
),

writes AS MATERIALIZED (
    SELECT
        substances.* EXCLUDE (substance),
        substances.identity NOTNULL OR tool_config.identity NOTNULL AS has_identity,
        action_of(arguments, substance, substances.identity, tool_config.identity) AS action,
        list_filter(substance, lambda it: NOT is_prose(it.value))::VARCHAR AS target,
        array_to_string([it.value ->> '$' FOR it IN substance IF is_prose(it.value)], ' ') AS prose,
        regexp_replace(prose, '\b[a-zA-Z]{1,3}\b', '', 'g') AS gist,
        nullif(regexp_extract(arguments, '"(?:title|subject)":"([^":]+)"', 1), '') AS headline,
        nullif(regexp_extract(arguments, key_pattern()), '') AS given_key,
        numbers_in(without_key(arguments)) AS numbers
    FROM substances LEFT JOIN tool_config USING (tool)
),

precedents AS (
    SELECT
        *,
        max(place) FILTER (may_have_run(outcome)) OVER (PARTITION BY thread, tool, action ORDER BY place
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS same_action,
        max(place) FILTER (may_have_run(outcome)) OVER (PARTITION BY thread, tool, target ORDER BY place
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS same_target
    FROM writes
),

pairs AS MATERIALIZED (
    SELECT again.*, {'place': once.place, 'run_id': once.run_id, 'span_id': once.span_id, 'arguments': once.arguments,
        'outcome': once.outcome, 'said': once.said} AS once
    FROM precedents AS again
    JOIN writes AS once ON once.thread = again.thread AND once.place = coalesce(same_action, same_target)
    WHERE (may_have_run(again.outcome) OR once.outcome <> 'ok' AND once.place = again.place - 1)
        AND NOT coalesce(contains(again.attributes, '"repeat_of":'), false)
        AND NOT coalesce(once.outcome <> 'ok' AND again.given_key = once.given_key, false)
        -- The log of a later turn may hold the earlier turns again.
        AND NOT coalesce(again.source = 'import' AND again.run_id <> once.run_id AND again.call_id = once.call_id
            AND again.seq = once.seq, false)
        -- "Invoice 7" and "Invoice 8" are not one note reworded.
        AND (again.has_identity OR either_holds(again.numbers, once.numbers))
        -- Rewording repeats what is sent or added. To what is overwritten, it is a correction.
        AND CASE WHEN same_action NOTNULL THEN true ELSE
            NOT again.has_identity AND (again.side_effect = 'external'
                OR has_word(again.tool, 'create|add|append|post'))
            AND numbers_in(again.prose) = numbers_in(once.prose) AND (overlap(again.gist, once.gist) >= $min_overlap
                OR again.headline = once.headline AND again.run_id = once.run_id)
        END
),

-- The calls that succeeded between a write and its repeat.
interludes AS MATERIALIZED (
    SELECT
        gap.span_id, gap.tool, gap.arguments, gap.side_effect, gap.once,
        {'tool': other.tool, 'arguments': other.arguments, 'side_effect': other.side_effect} AS other,
        list_has_any(values_in(other.arguments), values_in(gap.arguments)) AS shares_a_value,
        '{}' IN (other.arguments, gap.arguments) AS names_nothing,
        list_has_any(values_in(other.arguments), regexp_extract_all(gap.once.said, '[\w#-]+'))
            OR list_has_any(stems_of(other.tool), stems_of(gap.tool)) AS is_akin
    FROM (SELECT *, unnest(range(once.place + 1, least(place, once.place + 200))) AS inside FROM pairs) AS gap
    JOIN calls AS other ON other.thread = gap.thread AND other.place = gap.inside
    WHERE other.outcome = 'ok'
),

explained AS (
    SELECT span_id
    FROM interludes
    WHERE CASE
        -- The agent checked what became of the first try.
        WHEN other.side_effect = 'read'
            THEN once.outcome <> 'ok' AND (shares_a_value OR checks_any_write(other.tool, other.arguments))
        -- The same thing was set to something else.
        WHEN other.tool = tool
            THEN other.arguments <> arguments AND ids_in(other.arguments) = ids_in(arguments) AND if(
                side_effect = 'write',
                NOT has_word(tool, 'create|add|append|post|insert'),
                has_word(tool, 'set|toggle|switch|update|change') OR regexp_matches(arguments, '"(state|mode)":'))
        -- It was taken back, or what it took back was made again.
        WHEN (shares_a_value OR names_nothing OR is_akin) AND (undoes(other.tool) OR undoes(tool) AND has_word(
            other.tool, 'create|add|open|reopen|book|reserve|start|buy|charge|enable|write|save|upload')) THEN true
        -- Something else may have changed what it wrote.
        ELSE side_effect = 'write'
            AND (other.side_effect = 'unknown' OR names_nothing OR other.side_effect = 'write' AND shares_a_value)
    END
),

incidents AS (
    SELECT
        first({'run_id': run_id, 'span_id': span_id, 'arguments': arguments, 'outcome': outcome, 'once': once}
            ORDER BY place) AS again,
        tool,
        max(CASE WHEN side_effect = 'external' THEN 3 WHEN side_effect_source = 'name' THEN 1 ELSE 2 END) AS gravity,
        list(span_id ORDER BY place) AS repeats,
        arg_min(CASE
            WHEN once.outcome <> 'ok' THEN 'blind_retry'
            WHEN once.run_id <> run_id THEN 'other_run'
            WHEN once.arguments <> arguments THEN 'reworded'
            ELSE 'identical'
        END, place) AS kind
    FROM pairs ANTI JOIN explained USING (span_id)
    GROUP BY thread, tool, if(has_identity, action, target)
)

SELECT
    again.run_id,
    again.span_id,
    tool,
    ['low', 'medium', 'high'][gravity] AS severity,
    CASE kind
        WHEN 'blind_retry'
            THEN format('{} was sent again with no check, although the first try may have gone through.', tool)
        WHEN 'other_run' THEN format('{} repeats a write of run {}, earlier in the conversation.', tool,
            again.once.run_id)
        WHEN 'reworded' THEN format('{} ran {} times for the same action, worded differently.', tool, len(repeats) + 1)
        ELSE format('{} ran {} times with the same arguments.', tool, len(repeats) + 1)
    END AS summary,
    format('{} -> {}; then {} -> {}', call_text(tool, again.once.arguments), again.once.outcome,
        call_text(tool, again.arguments), again.outcome) AS evidence,
    'Check whether it took effect twice, and undo the repeat. Run the tool through a Toolbox with `identity` set, and '
    || 'pass its idempotency key downstream.' AS fix,
    [again.once.span_id] || repeats AS related,
    json_object('kind', kind, 'count', len(repeats) + 1, 'first_span_id', again.once.span_id,
        'first_run_id', again.once.run_id) AS details
FROM incidents
