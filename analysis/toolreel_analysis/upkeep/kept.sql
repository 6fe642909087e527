-- Which history stays, given survivors.sql and the table `reached`: exactly what surviving spans refer to.

CREATE MACRO message_stays(its_thread, its_digest, its_run) AS
    its_thread NOT IN (FROM touched)
    OR (its_run IS NOT NULL AND its_run NOT IN (FROM erased))
    OR its_digest || its_thread IN (SELECT digest || thread_id FROM reached);

CREATE VIEW erased_results AS
SELECT result_digest AS digest, result FROM spans WHERE kind = 'tool' AND result IS NOT NULL AND run_id IN (FROM erased);

-- Results that a remaining message names and no surviving span holds.
CREATE TABLE orphaned AS
WITH named AS (
    SELECT thread_id, date, unnest(results_named_in(body)) AS digest
    FROM history
    WHERE thread_id IS NOT NULL AND role <> 'result'
        AND message_stays(history.thread_id, history.digest, history.run_id)
)
SELECT thread_id, digest, max(date) AS date
FROM named
ANTI JOIN (SELECT result_digest AS digest FROM surviving WHERE kind = 'tool' AND result IS NOT NULL) USING (digest)
GROUP BY ALL;

CREATE TABLE rescued AS
SELECT digest, 'result' AS role, any_value(result) AS body, thread_id, date
FROM orphaned
JOIN erased_results USING (digest)
ANTI JOIN (FROM history WHERE role = 'result') USING (thread_id, digest)
GROUP BY ALL;

-- A prompt or tool list that erased runs used stays where a survivor uses it that day, and as one last copy for others.
CREATE TABLE dropped_shared AS
WITH uses AS (
    SELECT DISTINCT digest, date FROM (SELECT unnest([system_digest, tools_digest]) AS digest, date FROM surviving)
),
copies AS (
    SELECT DISTINCT digest, date, max(date) OVER (PARTITION BY digest) AS latest
    FROM history
    WHERE thread_id IS NULL AND digest IN (SELECT digest FROM shared_uses WHERE run_id IN (FROM erased))
)
SELECT digest, date FROM copies ANTI JOIN uses USING (digest, date)
WHERE date < latest OR NOT EXISTS (FROM uses WHERE uses.digest = copies.digest);

CREATE MACRO history_stays(its_thread, its_digest, its_role, its_run, its_date) AS
    CASE WHEN its_thread IS NULL THEN its_digest || its_date NOT IN (SELECT digest || date FROM dropped_shared)
         WHEN its_role = 'result'
         THEN its_thread NOT IN (FROM touched) OR its_digest || its_thread IN (SELECT digest || thread_id FROM orphaned)
         ELSE message_stays(its_thread, its_digest, its_run) END;
