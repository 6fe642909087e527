-- What is left once the runs in `erased` are gone. Those that are still being recorded keep what they write from now on.

CREATE VIEW surviving AS
FROM spans WHERE run_id NOT IN (FROM erased)
UNION ALL
FROM _unsealed_spans WHERE run_id IN (FROM erased);

CREATE TABLE touched AS
SELECT thread_id FROM spans WHERE run_id IN (FROM erased) AND thread_id IS NOT NULL
UNION
SELECT thread_id FROM history WHERE run_id IN (FROM erased) AND thread_id IS NOT NULL;

CREATE TABLE roots AS
SELECT DISTINCT thread_id, sequence_digest AS digest
FROM surviving
WHERE thread_id IN (FROM touched) AND sequence_digest IS NOT NULL;
