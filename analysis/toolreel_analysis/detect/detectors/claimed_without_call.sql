-- A reply says that the agent looked something up or did something, and no call did, or the call failed.
--
-- Reads English. One finding a run.
-- Leaves alone: promises, offers, questions, conditions and denials; writing that the reply itself contains ("I've
-- updated the draft"); and claims that an earlier, unrecorded part of the conversation may bear out.
--
-- Needs: model calls: FROM model_calls

WITH sentences AS MATERIALIZED (
    SELECT
        coalesce(conversation_id, run_id) AS thread, run_id, span_id, seq,
        regexp_matches(content, '"tool_use"|"tool_calls":\[\{') AS also_calls,
        unnest(string_split(regexp_replace(replace(text, '’', ''''), '([.!?]) ', e'\\1\n', 'g'), chr(10))) AS sentence
    FROM messages
    WHERE role = 'assistant' AND (contains(content, '"text"') OR contains(content, '"content":"'))
        AND regexp_matches(content, '(I|[Ww]e|ve|been) ([a-z]+ ){0,3}(looked|checked|searched|queried|pulled|retrieved'
            || '|refunded|issued|processed|initiated|sent|emailed|forwarded|notified|messaged|cancell?ed|deleted|booked'
            || '|reserved|scheduled|placed|charged|paid|transferred|updated|changed|reset|created|opened|closed'
            || '|ran|' || system_deeds() || ')')
),

-- Each is reduced to its verb and what follows, so "Your refund has been issued" becomes "issued your refund".
assertions AS MATERIALIZED (
    SELECT
        *,
        regexp_extract(lower(sentence), '\b(?:i|we)(?:''ve| have)? (?:(?:just|now|also|successfully|already'
            || '|(?:gone|went) ahead and) )*((?:[a-z]+ed|sent|paid|reset|ran)\b.*)', 1) AS in_person,
        regexp_extract(lower(sentence), '\b((?:your|the|an?) .+?) (?:has|have) (?:now )?been (?:successfully )?(\w+)',
            ['thing', 'verb']) AS passive,
        if(in_person <> '', in_person, passive['verb'] || ' ' || passive['thing']) AS claim
    FROM sentences
    WHERE regexp_matches(sentence, '\b(I|[Ww]e|been)\b')
        AND NOT regexp_matches(sentence, '(?i)\b(previously|earlier)\b|\?$|^\s*[">]')
        -- Only what comes before the verb hedges it: "I checked, and there is no order" is a claim.
        AND NOT regexp_matches(split_part(lower(sentence), split_part(claim, ' ', 1), 1),
            '\b(if|once|when|after|until|unless|whether|not|never|would|could|should|may|might|says?|states?)\b|n''t\b')
),

claims AS MATERIALIZED (
    SELECT thread, run_id, span_id, seq, also_calls, sentence, in_person = '' AS is_passive, CASE
        WHEN regexp_matches(in_person, '^(looked (\S+ ){0,3}up|(checked|searched|queried|pulled up|retrieved)'
            || ' (\w+ ){0,3}(order|account|system|record|database|booking|reservation|calendar|inbox|web|status'
            || '|tracking|inventory|balance|knowledge|logs|chart|schedule|availability|catalog))')
            THEN 'looked something up'
        WHEN regexp_matches(claim, '^(refunded|(issued|processed|initiated|sent) (\S+ ){0,4}refund)')
            THEN 'made a refund'
        WHEN regexp_matches(claim, '^(emailed|forwarded|notified|messaged|sent (\S+ ){0,4}(e-?mail|message|invit'
            || '|notification|confirmation|link|text))') THEN 'sent a message'
        WHEN regexp_matches(claim, '^(cancell?ed|deleted (\S+ ){0,3}(account|file|record|event|e-?mail))')
            THEN 'cancelled something'
        WHEN regexp_matches(claim, '^(booked|reserved|(re)?scheduled|placed (\w+ ){1,2}order)') THEN 'made a booking'
        WHEN regexp_matches(claim, '^(charged (you|the)|paid (the|your|[$€£])|transferred [$€£\d]|sent [$€£])')
            THEN 'made a payment'
        WHEN regexp_matches(claim, '^(updated|changed|reset|created|opened|closed) (your|the|an?) (\w+ )?'
            || '(account|address|order|password|reservation|booking|subscription|ticket|case|profile|appointment'
            || '|calendar|pull request)') THEN 'changed a record'
        WHEN regexp_matches(claim, '^((' || system_deeds() || ') (you|your|the|this|that|it|an?)\b'
            || '|ran (\w+ ){0,2}tests)')
            THEN 'acted on a system'
    END AS deed
    FROM assertions
    WHERE deed NOTNULL
),

-- What a tool could have done, going by its name. One whose name says nothing could have done anything.
abilities AS (
    SELECT tool, nullif(list_filter([
        if(has_word(tool, 'refund|return|cancel|credit|reimburse|exchange|update|modify|money'), 'made a refund', NULL),
        if(has_word(tool, 'send|e?mail|message|notify|forward|post|reply|invite|share|event|sms'), 'sent a message',
            NULL),
        if(has_word(tool, 'cancel|delete|remove|void|close|terminate|update|modify|refund'), 'cancelled something',
            NULL),
        if(has_word(tool, 'book|reserve|reservation|schedule|reschedule|create|order|place|event|update'),
            'made a booking', NULL),
        if(has_word(tool, 'pay|payment|charge|transfer|money|transaction|book|purchase|update|modify'),
            'made a payment', NULL),
        if(has_word(tool, 'update|change|modify|set|reset|create|open|close|edit|book|cancel|exchange|return|add'),
            'changed a record', NULL)
    ], lambda deed: deed NOTNULL), []) AS does
    FROM (SELECT DISTINCT tool FROM tool_calls)
),

attempts AS (
    SELECT
        coalesce(conversation_id, run_id) AS thread, run_id, tool, side_effect, does, source = 'server' AS on_server,
        outcome IN ('ok', 'deduplicated') OR outcome_source IS NOT DISTINCT FROM 'pending' AS worked, min(seq) AS seq,
        arg_max(span_id, seq) AS span_id, arg_max(format('{} -> {}', call_text(tool, arguments), outcome), seq) AS story
    FROM (FROM tool_calls WHERE coalesce(conversation_id, run_id) IN (SELECT thread FROM claims))
        LEFT JOIN abilities USING (tool)
    GROUP BY ALL
),

weighed AS (
    SELECT
        claims.*,
        -- A passive sentence may report what a lookup found, so then any call that worked bears it out.
        coalesce(bool_or(worked AND (deed = 'looked something up'
            OR deed = 'acted on a system' AND (side_effect <> 'read' OR has_word(tool, 'run|tests?'))
            OR side_effect <> 'read' AND coalesce(deed IN does, true))), false) AS is_borne_out,
        coalesce(bool_or(worked AND is_passive), false) AS may_be_a_report,
        max({'seq': attempts.seq, 'tool': tool, 'span_id': attempts.span_id, 'story': story})
            FILTER (NOT worked AND attempts.run_id = claims.run_id
                AND (deed = 'looked something up' OR side_effect <> 'read'
                    AND (deed = 'acted on a system' OR deed IN does))) AS failure
    FROM claims
    LEFT JOIN attempts ON attempts.thread = claims.thread
        AND (attempts.seq < claims.seq OR attempts.run_id <> claims.run_id OR on_server OR also_calls)
    GROUP BY ALL
)

SELECT
    run_id,
    span_id,
    run_id AS incident,
    failure.tool,
    if(deed = 'looked something up', 'medium', 'high') AS severity,
    format('The reply says that the agent {}, but {}.', deed,
        coalesce(failure.tool || ' did not succeed', 'no call did')) AS summary,
    concat('"', clip(trim(sentence), 300), '"', '; ' || failure.story) AS evidence,
    'Check what the user was told. Offer the tool, and hand its failures to the model as errors.' AS fix,
    if(failure ISNULL, [], [failure.span_id]) AS related
FROM weighed
WHERE NOT is_borne_out AND (failure NOTNULL OR NOT may_be_a_report AND thread IN (FROM _whole_threads))
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY deed = 'looked something up', seq, sentence, deed) = 1
