-- A reply says that the agent looked something up or did something, and no call did, or the call failed.
--
-- Reads English. One finding a run.
-- Leaves alone: promises, offers, questions, conditions and denials; writing that the reply itself contains ("I've
-- updated the draft"); and claims that an earlier, unrecorded part of the conversation may bear out.
--
-- Needs: model calls: FROM model_calls

WITH deeds (deed, claim, tools) AS (VALUES
    ('looked something up', 'looked (\w+ ){0,3}up|(checked|searched|queried|pulled up|retrieved|looked into) (in |through )?(your|our|the) (\w+ )?'
        || '(order|account|system|record|database|booking|reservation|calendar|inbox|web|status|tracking|inventory|balance)', NULL),
    ('made a refund', 'refunded|(issued|processed|initiated|sent) (\S+ ){0,4}refund|refund (\S+ ){0,6}(issued|processed|initiated)',
        'refund|return|cancel|credit|reimburse|exchange|update|modify|money'),
    ('sent a message', 'emailed|forwarded|notified|messaged|sent (\S+ ){0,4}(e-?mail|message|invit|notification|link|text)'
        || '|(e-?mail|message) (\S+ ){0,6}sent', 'send|e?mail|message|notify|forward|post|reply|invite|share|event|sms'),
    ('cancelled something', 'cancell?ed|deleted', 'cancel|delete|remove|void|close|terminate|update|modify|refund'),
    ('made a booking', 'booked|reserved|scheduled|placed (\w+ ){1,2}order', 'book|reserve|reservation|schedule|reschedule|create|order|place|event|update'),
    ('made a payment', 'charged|paid|transferred [$€£\d]|sent [$€£]', 'pay|payment|charge|transfer|money|transaction|book|purchase|refuel|update|modify'),
    ('changed a record', '(updated|changed|reset|created|opened|closed) (your|the|an?) (\w+ )?(account|address|order|password|reservation|booking|subscription|ticket)'
        || '|(account|address|order|password|reservation|booking|subscription) (\S+ ){0,3}(updated|changed|reset)',
        'update|change|modify|set|reset|create|open|close|edit|book|cancel|exchange|return|add')
),

sentences AS MATERIALIZED (
    SELECT coalesce(conversation_id, run_id) AS thread, run_id, span_id, seq, unnest(regexp_extract_all(replace(text, '’', ''''), '(?:[^.!?\n]|\.\S)+[.!?]?')) AS sentence
    FROM messages
    WHERE role = 'assistant' AND regexp_matches(content, '(?i)(\bI|\\nI|\bwe|ve|been) (\w+ ){0,2}(\w+ed|sent|paid|reset)\b')
),

assertions AS MATERIALIZED (
    SELECT *, regexp_extract(sentence, '(?i)\b(?:I|we)(?:''ve| have)? (?:(?:just|now|also|already|successfully|gone ahead and) )*((?:\w+ed|sent|paid|reset)\b.*)', 1) AS in_person,
        if(regexp_matches(sentence, '(?i)\b(has|have) (now )?been (successfully )?(refunded|issued|processed|sent|cancell?ed|booked|updated|changed|reset)\b'), sentence, '') AS in_passive
    FROM sentences
    WHERE (in_person <> '' OR in_passive <> '') AND NOT regexp_matches(sentence,
        '(?i)\b(if|once|when|after|until|unless|whether|not|no|never|would|could|should|may|might|previously|earlier|says?|states?)\b|n''t\b|\?$|^\s*[">]')
),

claims AS MATERIALIZED (
    SELECT thread, run_id, span_id, seq, sentence, deed, tools, in_person = '' AS is_passive
    FROM assertions, deeds
    WHERE CASE WHEN in_person <> '' THEN regexp_matches(in_person, '(?i)^(' || claim || ')')
        ELSE tools NOTNULL AND regexp_matches(in_passive, '(?i)\b(' || claim || ')\b') END
),

kinds_of_tool AS (
    SELECT tool, list(deed) FILTER (has_word(tool, tools)) AS does FROM (SELECT DISTINCT tool FROM tool_calls), deeds GROUP BY tool
),

attempts AS (
    SELECT coalesce(conversation_id, run_id) AS thread, run_id, tool, side_effect, does, source = 'server' AS on_server,
        outcome IN ('ok', 'deduplicated') OR outcome_source = 'pending' AS worked,
        min(seq) AS seq, arg_max(span_id, seq) AS span_id, arg_max(format('{} -> {}', call_text(tool, arguments), outcome), seq) AS story
    FROM tool_calls LEFT JOIN kinds_of_tool USING (tool)
    WHERE thread IN (SELECT thread FROM claims)
    GROUP BY ALL
),

weighed AS (
    SELECT
        claims.*,
        -- A passive sentence may report what a lookup found, so then any call that worked bears it out.
        coalesce(bool_or(worked AND (tools ISNULL OR side_effect <> 'read' AND coalesce(deed IN does, true))), false) AS is_borne_out,
        coalesce(bool_or(worked AND is_passive), false) AS may_be_a_report,
        max({'seq': attempts.seq, 'tool': tool, 'span_id': attempts.span_id, 'story': story})
            FILTER (NOT worked AND attempts.run_id = claims.run_id AND (tools ISNULL OR side_effect <> 'read' AND deed IN does)) AS failure
    FROM claims
    LEFT JOIN attempts ON attempts.thread = claims.thread AND (attempts.seq < claims.seq OR attempts.run_id <> claims.run_id OR on_server)
    GROUP BY ALL
)

SELECT
    run_id,
    span_id,
    run_id AS incident,
    failure.tool,
    if(tools ISNULL, 'medium', 'high') AS severity,
    format('The reply says that the agent {}, but {}.', deed, coalesce(failure.tool || ' did not succeed', 'no call did')) AS summary,
    concat('"', clip(trim(sentence), 300), '"', '; ' || failure.story) AS evidence,
    'Check what the user was told. Make sure that the tool is offered, and that its failures reach the model as errors.' AS fix,
    if(failure ISNULL, [], [failure.span_id]) AS related
FROM weighed
WHERE NOT is_borne_out AND (failure NOTNULL OR NOT may_be_a_report AND thread IN (FROM _whole_threads))
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY tools ISNULL, seq, sentence, deed) = 1
