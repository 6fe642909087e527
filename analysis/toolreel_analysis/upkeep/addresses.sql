-- How history is addressed: the SQL side of `toolreel.values.codec.digest` and `toolreel.history.results`.

CREATE MACRO address_of(content) AS left(sha256(content), 20);

CREATE MACRO results_named_in(body) AS regexp_extract_all(body, '\{"\$result":"([0-9a-f]{20})"', 1);

CREATE VIEW shared_uses AS
SELECT run_id, span_id, date, digest
FROM (SELECT run_id, span_id, date, unnest([system_digest, tools_digest]) AS digest FROM spans)
WHERE digest IS NOT NULL;
