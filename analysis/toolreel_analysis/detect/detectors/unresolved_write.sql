-- A write that may or may not have happened, and that nobody followed up.
--
-- Leaves alone: writes that are still running, and those that a later call in the conversation checked on, or made
-- again with a definite outcome (which duplicate_write judges).
--
-- Needs: calls of tools known to write: FROM tool_calls WHERE side_effect IN ('write', 'external')

WITH doubtful AS MATERIALIZED (
    SELECT coalesce(conversation_id, run_id) AS thread, run_id, tool, arguments, arg_min(span_id, seq) AS span_id,
        max(seq) AS seq, max(side_effect) AS side_effect, arg_max(outcome, seq) AS outcome,
        arg_max(if(outcome_source = 'abandoned', 'the process died', left(result, 200)), seq) AS said,
        list(span_id ORDER BY seq) AS related
    FROM tool_calls
    WHERE side_effect IN ('write', 'external') AND outcome IN ('timeout', 'in_doubt') AND outcome_source IS DISTINCT FROM 'pending'
    GROUP BY ALL
),

resolved AS (
    SELECT doubtful.span_id
    FROM doubtful
    JOIN tool_calls AS later ON coalesce(later.conversation_id, later.run_id) = thread AND later.seq > doubtful.seq
    WHERE later.outcome IN ('ok', 'deduplicated') AND (later.side_effect = 'read' OR later.tool = doubtful.tool)
        AND (later.arguments = doubtful.arguments OR checks_on(later.tool, later.arguments, doubtful.arguments))
)

SELECT
    run_id,
    span_id,
    tool,
    if(side_effect = 'external', 'high', 'medium') AS severity,
    format('{} {}, and nothing checked whether it took effect.', tool, if(outcome = 'timeout', 'timed out', 'ended in doubt')) AS summary,
    format('{} -> {}', call_text(tool, arguments), coalesce(said, outcome)) AS evidence,
    'Look it up in the downstream system. Give the tool a status check, so that the agent can do so itself.' AS fix,
    related
FROM doubtful ANTI JOIN resolved USING (span_id)
