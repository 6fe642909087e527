-- A run that goes round without making progress.
--
-- Flags: the same call getting the same result again and again, in a row or in a cycle of any period, even where
-- counters and timestamps make each result unique; retries that differ only slightly; a long streak of failures; and a
-- run that was stopped by a budget. One finding a run, with the calls, tokens and money wasted.
-- Leaves alone: polling, unless it never ends; paging and batch work; looking again after a write or a user's message;
-- and checking after each item of a batch.
--
-- Setting: min_repeats = 3  # times that one call gets one result; a lone read that succeeds is allowed one more
-- Setting: min_failures = 6  # steps in a row that fail, whatever their arguments
-- Setting: min_overlap = 0.6  # the share of words that two calls have in common when one rephrases the other
-- Setting: max_polls = 50  # times that a job may be polled without ever finishing

WITH stopped AS (
    SELECT run_id, arg_min(span_id, seq) AS span_id, arg_min(outcome, seq) AS budget
    FROM spans
    WHERE kind = 'run' AND outcome IN ('max_steps', 'max_seconds', 'max_cost', 'too_many_attempts')
    GROUP BY run_id
),

suspects AS MATERIALIZED (
    SELECT run_id FROM tool_calls GROUP BY run_id, tool, hash(arguments) HAVING count(*) >= $min_repeats
    UNION SELECT run_id FROM tool_calls GROUP BY run_id, tool, result_digest HAVING count(*) >= $min_repeats
    UNION SELECT run_id FROM tool_calls WHERE outcome <> 'ok' GROUP BY run_id HAVING count(*) >= $min_repeats
),

user_turns AS (
    SELECT run_id, seq, seq AS turn FROM messages
    WHERE role = 'user' AND NOT contains(content, '"tool_result"') AND run_id IN (FROM suspects)
),

calls AS (
    SELECT
        run_id, trace_id, span_id, step, seq, turn, tool, arguments, side_effect, result_digest, left(result, 300) AS said,
        outcome NOT IN ('ok', 'deduplicated') AS failed,
        hash(tool, if(failed, without_counters(arguments), arguments)) AS call,
        CASE
            WHEN failed THEN hash(regexp_replace(result, '(\d+ (?:failed|passed|errors?)\b)|[0-9a-f-]*\d[0-9a-f-]*(?:st|nd|rd|th)?', '\1', 'g'))
            WHEN strlen(result) < 2000 THEN hash(without_counters(result))
            ELSE hash(result_digest)
        END AS answer,
        has_word(tool, 'sleep|wait|pause|delay') OR regexp_matches(arguments, '"sleep \d+\w?"') AS sleeps
    FROM (FROM tool_calls WHERE run_id IN (FROM suspects)) ASOF LEFT JOIN user_turns USING (run_id, seq)
    WHERE outcome <> 'unanswered' AND outcome_source IS DISTINCT FROM 'pending'
),

novelty AS (
    SELECT
        *,
        row_number() OVER in_run AS place,
        lag(sleeps, 1, false) OVER in_run OR lead(sleeps, 1, false) OVER in_run AS is_paced,
        count(*) FILTER (NOT failed) OVER in_run AS successes,
        coalesce(CASE WHEN tool = lag(tool) OVER in_run AND failed = lag(failed) OVER in_run AND turn IS NOT DISTINCT FROM lag(turn) OVER in_run
                AND (failed OR side_effect = 'read' AND answer = lag(answer) OVER in_run AND names_in(arguments) = names_in(lag(arguments) OVER in_run))
            THEN numbers_in(arguments) = numbers_in(lag(arguments) OVER in_run) AND overlap(arguments, lag(arguments) OVER in_run) >= $min_overlap
        END, false) AS rephrases,
        NOT failed AND side_effect <> 'read' AND NOT sleeps AS acts,
        acts AND row_number() OVER (PARTITION BY trace_id, run_id, call ORDER BY seq, span_id) = 1 AS is_new_act,
        acts AND row_number() OVER (PARTITION BY trace_id, run_id, tool, if(acts, names_in(arguments), NULL) ORDER BY seq, span_id) = 1 AS has_new_target
    FROM calls
    WINDOW in_run AS (PARTITION BY trace_id, run_id ORDER BY seq, span_id)
),

-- A stretch ends with whatever makes it reasonable to call again.
stretches AS (
    SELECT
        *,
        count(*) FILTER (NOT rephrases) OVER in_run AS attempt,
        CASE
            WHEN side_effect = 'read' AND NOT failed THEN hash(turn, count(*) FILTER (is_new_act) OVER in_run)
            WHEN failed THEN hash(turn)
            ELSE hash(turn, count(*) FILTER (has_new_target) OVER in_run)
        END AS stretch
    FROM novelty
    WINDOW in_run AS (PARTITION BY trace_id, run_id ORDER BY place)
),

repeats AS (
    SELECT
        *,
        row_number() OVER same AS nth,
        place - lag(place) OVER same AS period,
        count(*) OVER (same ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS times,
        last(answer) OVER (PARTITION BY trace_id, run_id, call, turn ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) <> answer AS ends_otherwise,
        count(*) OVER (PARTITION BY trace_id, run_id, attempt) AS wordings,
        count(DISTINCT step) OVER (PARTITION BY trace_id, run_id, successes, turn, failed) AS streak_steps,
        count(*) OVER (PARTITION BY trace_id, run_id, successes, turn, failed) AS streak,
        row_number() OVER (PARTITION BY trace_id, run_id, successes, turn, failed ORDER BY place) AS nth_in_streak
    FROM stretches
    WHERE NOT sleeps
    WINDOW same AS (PARTITION BY trace_id, run_id, call, answer, stretch ORDER BY place)
),

verdicts AS MATERIALIZED (
    SELECT
        *,
        side_effect NOT IN ('write', 'external') AND if(failed, is_paced AND ends_otherwise,
            is_paced OR says_to_wait(said) OR side_effect = 'read' AND ends_otherwise) AS polls,
        side_effect = 'read' AND NOT failed AND budget ISNULL
            AND count(*) FILTER (nth > 1) OVER (PARTITION BY trace_id, run_id, stretch) <= $min_repeats AS is_harmless,
        CASE
            WHEN polls THEN if(times > $max_polls AND NOT ends_otherwise, 'endless_polling', NULL)
            WHEN times >= $min_repeats + is_harmless::INTEGER THEN if(failed, 'error_loop', 'repeat')
            WHEN wordings > $min_repeats THEN 'near_identical'
            WHEN failed AND coalesce(nullif(streak_steps, 0), streak) >= $min_failures THEN 'failure_streak'
        END AS kind
    FROM repeats LEFT JOIN (SELECT run_id, budget FROM stopped) USING (run_id)
),

wasted AS MATERIALIZED (
    FROM verdicts
    WHERE (nth > 1 AND (NOT polls OR kind NOTNULL) OR kind = 'near_identical' AND rephrases OR kind = 'failure_streak' AND nth_in_streak > 1)
        AND run_id IN (SELECT run_id FROM verdicts WHERE kind NOTNULL)
),

bills AS (
    SELECT run_id, sum(input_tokens + coalesce(cache_read_tokens, 0) + coalesce(cache_write_tokens, 0) + output_tokens) AS tokens,
        sum(cost_usd::DECIMAL(18, 10))::DOUBLE AS cost_usd
    FROM model_calls SEMI JOIN wasted USING (run_id, trace_id, step)
    GROUP BY run_id
),

loops AS (
    SELECT
        run_id,
        count(*) AS wasted_calls,
        first({'kind': kind, 'tool': tool, 'arguments': arguments, 'said': said, 'span_id': span_id, 'period': period,
            'times': CASE kind WHEN 'failure_streak' THEN streak WHEN 'near_identical' THEN wordings ELSE times END} ORDER BY kind ISNULL, times DESC, NOT failed, seq, span_id) AS worst
    FROM wasted
    GROUP BY run_id
),

members AS (
    SELECT run_id, list(span_id ORDER BY seq, span_id) AS related
    FROM verdicts
    WHERE kind NOTNULL OR times > 1 AND NOT polls
    GROUP BY run_id
)

SELECT
    run_id,
    run_id AS incident,
    coalesce(worst.span_id, stopped.span_id) AS span_id,
    worst.tool,
    CASE WHEN wasted_calls >= 10 OR wasted_calls > 0 AND budget NOTNULL THEN 'high' WHEN wasted_calls ISNULL THEN 'low' ELSE 'medium' END AS severity,
    concat_ws(' ',
        CASE worst.kind
            WHEN 'endless_polling' THEN format('{} was polled {} times and never finished.', worst.tool, worst.times)
            WHEN 'near_identical' THEN format('{} was tried {} times in nearly the same words, to no effect.', worst.tool, worst.times)
            WHEN 'failure_streak' THEN format('{} calls failed in a row.', worst.times)
            ELSE format('{} {} {} times{}.', worst.tool, if(worst.kind = 'repeat', 'got the same result', 'failed in the same way'),
                worst.times, if(worst.period > 1, format(', in a cycle of {} calls', worst.period), ''))
        END,
        'The run was stopped by ' || budget || '.',
        'Wasted: ' || nullif(concat_ws(', ', if(wasted_calls > 0, counted(wasted_calls, 'call'), NULL), format('{:,} tokens', tokens::BIGINT), format('${:.4f}', cost_usd)), '') || '.'
    ) AS summary,
    if(worst ISNULL, 'status: ' || budget, format('{} -> {}', call_text(worst.tool, worst.arguments), clip(worst.said, 200))) AS evidence,
    if(worst ISNULL, 'Read the run: raise the budget if the task needs it, or else narrow the task.',
        'Make the result tell the model what to do instead, and stop the run after a few calls that bring nothing new.') AS fix,
    related,
    json_object('kind', coalesce(worst.kind, 'budget'), 'period', worst.period, 'repeats', worst.times, 'budget', budget,
        'wasted_calls', wasted_calls, 'wasted_tokens', tokens, 'wasted_cost_usd', cost_usd) AS details
FROM loops LEFT JOIN members USING (run_id) LEFT JOIN bills USING (run_id) FULL JOIN stopped USING (run_id)
