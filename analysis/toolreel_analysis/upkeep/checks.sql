-- What must hold in a store, whatever has crashed. Each view gives the rows that break one rule.

CREATE VIEW doubled AS
SELECT 'doubled' AS problem, any_value(run_id) AS run_id, span_id, format('is stored {} times', count(*)) AS detail
FROM spans
GROUP BY trace_id, span_id
HAVING count(*) > 1;

CREATE VIEW altered_results AS
SELECT 'changed', run_id, span_id, 'its result does not match its digest'
FROM spans
WHERE kind = 'tool' AND result_digest <> address_of(result);

-- A message's address is that of its sorted JSON, with its results put back, so messages are checked in Python.
CREATE VIEW altered_history AS
SELECT 'changed', run_id, span_id, format('the history entry {} does not match its digest', digest)
FROM history
WHERE (thread_id IS NULL OR role IN ('sequence', 'result'))
    AND digest IS DISTINCT FROM address_of(CASE WHEN thread_id IS NULL THEN role || body ELSE body END);

CREATE VIEW stored_messages AS
SELECT digest AS message, body, run_id, span_id, results_named_in(body) AS named
FROM history
WHERE thread_id IS NOT NULL AND role NOT IN ('sequence', 'result');

CREATE VIEW returned AS
SELECT 'returned', run_id, min(span_id), 'was pruned, but some of its messages are in the store: prune it again'
FROM history ANTI JOIN spans USING (run_id)
JOIN tombstones ON run_hash = sha256(run_id) AND coalesce(started_at, date) < pruned_at
GROUP BY run_id;

CREATE VIEW missing_shared AS
SELECT 'missing', run_id, min(span_id), format('the prompt or tool list {} is not in the store', digest)
FROM shared_uses ANTI JOIN (FROM history WHERE thread_id IS NULL) USING (digest)
GROUP BY run_id, digest;

-- Each message with each result that it names, in order. History is published before its spans, which a crash may
-- keep from ever following, so a message is passed over while its own span is not there.
CREATE VIEW named_results AS
WITH named AS (
    SELECT * EXCLUDE (named), unnest(named) AS digest FROM stored_messages
    WHERE span_id IS NULL OR span_id IN (SELECT span_id FROM spans)
),
held AS (
    SELECT result_digest AS digest, result FROM spans WHERE kind = 'tool' AND result IS NOT NULL
    UNION ALL
    SELECT digest, body FROM history WHERE role = 'result'
)
SELECT message, body, run_id, span_id, digest, any_value(result) AS result
FROM named LEFT JOIN held USING (digest)
GROUP BY ALL
ORDER BY ALL;

-- A sequence may name a message that no span needs any more, so these threads are only suspect.
CREATE TABLE roots AS
WITH uses AS (SELECT thread_id, sequence_digest AS digest FROM spans WHERE sequence_digest IS NOT NULL),
steps AS (SELECT thread_id, unnest(regexp_extract_all(body, '"(\w+)"', 1)) AS digest FROM history WHERE role = 'sequence')
SELECT DISTINCT thread_id, digest
FROM uses
SEMI JOIN (FROM (FROM uses UNION ALL FROM steps) ANTI JOIN history USING (thread_id, digest)) USING (thread_id);
