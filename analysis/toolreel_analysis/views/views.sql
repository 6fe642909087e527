-- The public views, over `spans` and `history` (one row per stored record) and the two tables made from the config.
-- The macros that know the providers' shapes are generated in `macros.py`.

CREATE VIEW tool_calls AS
SELECT
    run_id, conversation_id, trace_id, span_id, parent_id, seq, step, started_at, agent,
    tool, call_id, arguments, spans.identity, idempotency_key,
    if(outranks_config(side_effect_source), spans.side_effect, coalesce(tool_config.side_effect, spans.side_effect))
        AS side_effect,
    if(outranks_config(side_effect_source) OR tool_config.side_effect IS NULL, side_effect_source, 'config')
        AS side_effect_source,
    outcome, outcome_source, latency_ms, result, result_digest, error_code, error, approval, source, attributes, date
FROM spans LEFT JOIN tool_config USING (tool)
WHERE kind = 'tool';

CREATE VIEW model_calls AS
SELECT
    run_id, conversation_id, trace_id, span_id, parent_id, seq, step, started_at, agent,
    api, model, served_model, tools_offered, stop_reason, outcome, http_status, error_code, error, latency_ms,
    input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd,
    message_count, response_id, continues, echo, system_digest, tools_digest, request, response, source, attributes, date
FROM spans
WHERE kind = 'model';

-- A run id that was tried again is one row, with the status of its latest attempt. Calls made outside any run have no
-- run span, and so no status. One call of unknown cost makes the run's cost unknown, unless the run span has the cost
-- of all such calls together. So does a call that the log leaves out. The wait between attempts is no part of the
-- latency.
CREATE VIEW runs AS
SELECT
    run_id,
    max(conversation_id) AS conversation_id,
    max(agent) AS agent,
    arg_max(outcome, seq) FILTER (kind = 'run') AS status,
    min(started_at) AS started_at,
    CASE WHEN count(*) FILTER (kind = 'run') < 2
            THEN (max(epoch_us(started_at) + latency_ms * 1000) - min(epoch_us(started_at))) / 1000
        WHEN NOT bool_or(kind = 'run' AND latency_ms IS NULL) THEN sum(latency_ms) FILTER (kind = 'run')
    END AS latency_ms,
    arg_max(model, seq) AS model,
    count(*) FILTER (kind = 'model') AS model_calls,
    count(*) FILTER (kind = 'tool') AS tool_calls,
    count(*) FILTER (kind = 'tool' AND outcome IN ('error', 'timeout', 'in_doubt')) AS tool_errors,
    sum(input_tokens)::BIGINT AS input_tokens,
    sum(cache_read_tokens)::BIGINT AS cache_read_tokens,
    sum(cache_write_tokens)::BIGINT AS cache_write_tokens,
    sum(output_tokens)::BIGINT AS output_tokens,
    CASE WHEN max(unlogged_calls) NOTNULL THEN NULL
        WHEN NOT bool_or(kind = 'model' AND outcome = 'ok' AND cost_usd IS NULL)
            OR bool_or(kind = 'run' AND cost_usd NOTNULL) THEN sum(cost_usd)
    END AS cost_usd,
    arg_max(tags, seq) AS tags,
    coalesce(arg_max(release, seq) FILTER (kind = 'run'), arg_min(release, seq)) AS release,
    left(arg_min(system_digest, seq), 8) AS prompt_version,
    left(arg_min(tools_digest, seq), 8) AS tools_version,
    count(*) FILTER (kind = 'run') AS attempts,
    arg_max(trace_id, seq) AS trace_id,
    max(parent_run_id) AS parent_run_id,
    arg_min(incomplete, seq) AS incomplete,
    max(unlogged_calls) AS unlogged_calls,
    max(source) FILTER (kind = 'run') AS source,
    min(date) AS date
FROM spans
GROUP BY run_id;

-- The text of a system prompt, which is a string, a message, or a list of blocks or of messages.
CREATE MACRO prompt_text(prompt) AS
    CASE WHEN starts_with(prompt, '"') THEN prompt ->> '$'
         ELSE coalesce(message_text(prompt), nullif(joined(
             [coalesce(item ->> 'text', message_text(item)) FOR item IN json_extract(prompt, '$[*]')], chr(10)), ''))
    END;

-- What was said in each run, once: neither inherited history nor echoes. Results come from their tool spans.
CREATE VIEW messages AS
SELECT
    run_id, conversation_id, span_id, seq, position, role,
    message_text(body) AS text,
    body AS content, started_at, date
FROM history
WHERE run_id IS NOT NULL AND role IN ('user', 'assistant', 'system')
UNION ALL
SELECT run_id, conversation_id, span_id, seq, NULL, 'tool', result, NULL, started_at, date
FROM spans
WHERE kind = 'tool' AND call_id IS NOT NULL AND result IS NOT NULL;

-- Join on `model_calls.system_digest`.
CREATE VIEW prompts AS
SELECT digest, prompt_text(any_value(body)) AS text, any_value(body) AS content
FROM history
WHERE role = 'prompt'
GROUP BY digest;

-- Join on `model_calls.tools_digest`.
CREATE VIEW tool_definitions AS
SELECT digest, position, name_of_tool(definition) AS tool, definition::VARCHAR AS definition
FROM (
    SELECT digest, unnest(definitions) AS definition, generate_subscripts(definitions, 1) AS position
    FROM (SELECT digest, json_extract(any_value(body), '$[*]') AS definitions FROM history WHERE role = 'tools' GROUP BY digest)
);
