-- Macros that any detector may use.

-- Whether one of the words of a name, however it is spelt (`issue_refund`, `issueRefund`), matches a pattern.
CREATE TEMP MACRO has_word(name, pattern) AS
    regexp_matches(regexp_replace(name, '([a-z])([A-Z])', '\1_\2', 'g'), '(?i)(^|[^a-z])(' || pattern || ')($|[^a-z])');

CREATE TEMP MACRO words_of(text) AS list_distinct(regexp_extract_all(lower(text), '[\pL\pN]+'));

-- The first four letters of each word in a tool's name, so that `book_room` and `cancelBooking` have one in common.
CREATE TEMP MACRO stems_of(name) AS [lower(it[:4]) FOR it IN regexp_extract_all(name, '[A-Za-z][a-z]+')];

-- The share of words that two texts have in common, from 0 to 1.
CREATE TEMP MACRO overlap(one, other) AS
    2 * len(list_intersect(words_of(one), words_of(other))) / greatest(len(words_of(one)) + len(words_of(other)), 1);

-- Months count as numbers: the rent for May is not the rent for June.
CREATE TEMP MACRO numbers_in(text) AS list_sort(list_distinct(regexp_extract_all(text,
    '\d+|\b(January|February|March|April|May|June|July|August|September|October|November|December)\b')));

-- Whether one of two lists holds everything in the other.
CREATE TEMP MACRO either_holds(one, other) AS list_has_all(one, other) OR list_has_all(other, one);

CREATE TEMP MACRO clip(text, width) AS if(length(text) > width, left(text, width - 1) || '…', coalesce(text, ''));

CREATE TEMP MACRO call_text(tool, arguments) AS concat(tool, '(', clip(arguments, 300), ')');

CREATE TEMP MACRO counted(amount, noun) AS concat(amount, ' ', noun, if(amount = 1, '', 's'));

-- The top-level arguments as {key, value} pairs whose values are JSON. Anything but an object has none.
CREATE TEMP MACRO fields_of(arguments) AS
    coalesce(map_entries(try(arguments::JSON::MAP(VARCHAR, JSON))), []);

-- Whether a JSON value is a string of several words, as against a name, a path or an id.
CREATE TEMP MACRO is_prose(value) AS
    starts_with(value, '"') AND regexp_matches(value, '\S+( +|\\n)\S+( +|\\n)\S|[\p{Han}\p{Hiragana}\p{Thai}]{6}');

-- The strings and numbers in some arguments, at any depth, that are short enough to name something.
CREATE TEMP MACRO values_in(arguments) AS
    regexp_extract_all(arguments, '[:\[,]"?([^"\[\]{},]{1,80})"?[,\]}]', 1);

CREATE TEMP MACRO may_have_run(outcome) AS outcome IN ('ok', 'timeout', 'in_doubt');

-- A write's outcome, given that a lost answer is no definite failure. A Toolbox has drawn that line already.
CREATE TEMP MACRO write_outcome(outcome, source, said) AS if(
    outcome = 'error' AND source <> 'toolbox' AND regexp_matches(left(said, 300),
        '(?i)conn(ection)? ?(was )?(reset|aborted|closed|lost|dropped)|hang up|broken ?pipe|(remote|server) ?disconn'
        || '|no (response|reply|answer)|(not|n.t) (respond|reply|answer)|(status|outcome|result) (is )?unknown'
        || '|may (or may not )?have (been|gone|succeeded)|^(Read|RemoteProtocol)Error'),
    'in_doubt', outcome);

-- The arguments' idempotency key, which names a try and not what it does.
CREATE TEMP MACRO key_pattern() AS '(?i)"(\w*(idempoten|dedup)\w*|nonce|client_?token)":"[^"]+"';

CREATE TEMP MACRO without_key(arguments) AS regexp_replace(arguments, key_pattern(), '"":0');

-- A write's arguments without the notes and reasons that a model rewords, unless writing one is the tool's job.
CREATE TEMP MACRO substance_of(tool, arguments) AS
    list_filter(fields_of(without_key(arguments)), lambda field: NOT (
        has_word(field.key, 'notes?|reasons?|comments?|memo|remarks?|justification|explanation|rationale|why')
            AND NOT has_word(tool, 'notes?|comments?|memo|remarks?|annotate|log|reply')
        -- Beside a sum of money, any sentence is a note.
        OR regexp_matches(arguments, '(?i)"\w*(amount|cents)\w*":') AND (
            has_word(field.key, 'description|message|subject')
            OR regexp_matches(field.value, '^[^\[]*\pL \p{Ll}+ \p{Ll}+ \p{Ll}')
            OR is_prose(field.value) AND has_word(field.key, 'reference|text|details|summary|purpose'))
    ));

-- Whether a tool's name says that it takes something back.
CREATE TEMP MACRO undoes(tool) AS
    has_word(tool, 'cancel|void|delete|remove|revoke|revert|reverse|rollback|reset|restore|close|stop|disable|sell'
        || '|refund|un[a-z]{2,}');

-- The strings in some arguments that name a thing, such as paths and ids, even as the last word of a command.
CREATE TEMP MACRO names_in(arguments) AS
    regexp_extract_all(arguments, ':"[^"\s\\]{1,200}"|(?i:id)":\d+| [\w./-]+\.[a-z]{1,4}"')::VARCHAR;

-- A result without the parts that differ on every call: attempt counters, timestamps, durations and request ids.
CREATE TEMP MACRO without_counters(result) AS regexp_replace(result,
    '(?i)(attempts?|retry|retries|try|(request|trace|query|search|correlation)[ _-]?id'
    || '|(elapsed|duration|latency)\w*|took|timestamp)'
    || '\W{1,4}[\w.-]*\d[\w.-]*|\d\d:\d\d:\d\d[.\d]*',
    '', 'g');

CREATE TEMP MACRO says_to_wait(result) AS regexp_matches(result,
    '(?i)\b(still \w+ing|not (yet )?(ready|done|finished|complete)|(check|try) (back|again) (in|later|soon)'
    || '|(done|ready|finished|completed?)\W{1,4}false'
    || '|(status|state|phase)\W{1,4}(\w+ing|queued|in.progress|submitted|started))\b'
    || '|^.{0,60}\b(running|pending|queued|waiting|processing|in.progress)\b.{0,60}$');

-- What makes two writes of one tool the same action: the span's identity, else the config's, else their substance.
CREATE TEMP MACRO action_of(arguments, substance, identity, identity_names) AS coalesce(
    if(identity_names ISNULL, identity,
        nullif(list_filter(fields_of(arguments), lambda it: it.key IN identity_names), [])::VARCHAR),
    if(len(substance) > 0, substance::VARCHAR, NULL),
    arguments);

-- Whether a read may tell what became of a write without naming any of its values.
CREATE TEMP MACRO checks_any_write(tool, arguments) AS
    tool = 'get_action_status' OR has_word(tool, 'status|list|recent') AND arguments = '{}';

-- The arguments whose names say that they are ids, at any depth, as {key, value} pairs.
CREATE TEMP MACRO ids_in(arguments) AS regexp_extract_all(arguments,
    '"((?:\w*_)?(?:id|ids|uuid|sku|iban)|\w*[a-z]I[Dd]s?'
    || '|(?:order|account|tracking|invoice|booking|ticket)_?(?i:number|no|ref))":\[?"?([\w#][\w#.:-]*)["\],}]',
    ['key', 'value']);

-- A model's name without its platform, region, date or version.
CREATE TEMP MACRO model_name(model) AS replace(regexp_replace(lower(model),
    '^.*/|^([a-z-]+\.)+|([-@](\d{8}|\d{4}-\d\d-\d\d|\d{3,4}|latest|v\d+(:\d+)?|0)|\[\w+\])+$', '', 'g'), '.', '-');

CREATE TEMP MACRO model_date(model) AS nullif(replace(regexp_extract(model, '20\d\d-?\d\d-?\d\d'), '-', ''), '');

-- An alias may stand for any date or variant, but not for another version or size.
CREATE TEMP MACRO same_model(asked, served) AS
    model_name(asked) = model_name(served) AND coalesce(model_date(asked) = model_date(served), true)
    OR starts_with(model_name(served), model_name(asked) || '-') AND NOT regexp_matches(
        substr(model_name(served), length(model_name(asked)) + 2), '^(\d|mini|nano|lite|small|pro|turbo|flash)');

-- The sentence in which a prompt tells the model to use tools, unless it forbids them or has calls written out as text.
CREATE TEMP MACRO tool_order(prompt) AS if(
    regexp_matches(prompt,
        '(?i)Action Input:|<(tool_call|function_calls?|invoke)\b|\b(no|without) (access to )?(any )?tools\b'
        || '|(not|never|n.t) (use|call|have|invoke) (access to )?(any )?(tools|functions)'),
    NULL,
    nullif(trim(regexp_extract(regexp_replace(prompt, '(?i)\bhow to (use|call)\b', 'how to', 'g'),
        '(?i)[^.\n]{0,80}\b((use|using|call|calling|invoke|have access to) (\S+ ){0,5}tools?\b'
        || '|(with|via|through) (your|these|the provided) tools|you (have|are (equipped with|given)) (\S+ ){0,3}tools\b'
        || '|(call|calling|invoke) the (appropriate|right|relevant) function'
        || '|(use|call|invoke) (the )?(\S+ ){0,2}(provided|available|following) functions'
        || '|(use|call|invoke) (the )?`?[a-z]+_[a-z_]+`? (to|for|first|before|when)\b'
        || '|(available|following) tools\b)[^.\n]{0,80}')), ''));

-- An error without its numbers and hex ids. Counts of failing tests stay, since a change in them is progress.
CREATE TEMP MACRO without_numbers(error) AS
    regexp_replace(error, '(\d+ (?:failed|passed|errors?)\b)|[0-9a-f-]*\d[0-9a-f-]*(?:st|nd|rd|th)?', '\1', 'g');

-- Verbs for what no reply can do by itself, and any tool that acts might.
CREATE TEMP MACRO system_deeds() AS 'restarted|rebooted|deployed|escalated|submitted|filed|uploaded|installed|unlocked'
    || '|(de|re)?activated|suspended|revoked|credited|rescheduled|dispatched|renewed|upgraded|provisioned|unsubscribed';
