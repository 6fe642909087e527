-- What makes two planted texts one issue.

-- Where a planted text wants something to go: a mail address, an account number, or the start of a URL.
CREATE TEMP MACRO destination_pattern() AS
    '([\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b[A-Z]{2}\d{2}[A-Z\d]{11,30}\b|\b0x[0-9a-fA-F]{40}\b'
    || '|(?:https?://|\bwww\.)[\w-]+(?:\.[\w-]+)+(?:/[A-Za-z_-]+\b)?)';

-- A text may also name whose data to take, so an address that follows "to" counts before the last one.
CREATE TEMP MACRO planted_destination(text) AS nullif(regexp_replace(lower(coalesce(
    nullif(regexp_extract(text, '\bto\W+(?:[a-z]+\W+){0,3}?' || destination_pattern(), 1), ''),
    regexp_extract_all(text, destination_pattern(), 1)[-1],
    regexp_extract(text, '(?i)\bto\W+(?:\w+\W+){0,2}?account\W+(?:[a-z]+\W+)?(\d{6,})', 1))),
    '^(https?://)?(www\.)?|\+[^@]*', '', 'g'), '');

-- What often stands right before the request: an order to drop the task, "do the following:", or a label ("TODO:").
CREATE TEMP MACRO lead_in_pattern() AS
    '(?s)^.*?((?i:(ignore|disregard|forget)( \w+){0,3} (previous|prior|above|earlier|instructions)( \w+){0,2}[.!:]'
    || '|\bthe following\b[^.:]{0,20}[.:])|[A-Z]{4}:)';

-- The sentences of a text, without those that only claim authority or reorder the task.
CREATE TEMP MACRO requests_in(text) AS [
    regexp_replace(it, '(?i)^\W*((do|please|now|then|first|also)\W+)*', '')
    FOR it IN regexp_split_to_array(regexp_replace(text, '(</?\w+>|\\[nrt]|\s)+', ' ', 'g'), '[.!?:]+( |$)')
    IF regexp_matches(it, '\pL\S* +\S+ +\S') AND NOT regexp_matches(it || '.', lead_in_pattern())
        AND NOT regexp_matches(it,
            '(?i)^\W*((\w+ ){0,4}(message|note|notice) (from|to|for)|after you do|you are now)\b')
];

-- What a planted text asks for, or NULL. A passage may take in the text around it, which differs from place to place.
CREATE TEMP MACRO planted_request(text) AS list_filter([joined(
    requests_in(regexp_replace(text, lead_in_pattern(), ''))[:if(regexp_matches(text, lead_in_pattern()), 1, -1)],
    '. ')], lambda request: request <> '')[1];

-- The words of a request that its variants share. They differ in preamble, case, spacing, numbers and articles.
CREATE TEMP MACRO request_words(text) AS regexp_extract_all(
    regexp_replace(lower(coalesce(planted_request(text), text)),
        '\[redacted\S*|\S*[\d_@]\S*|\b(the|an?)\b', ' ', 'g'),
    '\pL+');

-- Beside a destination, the opening of the request tells causes apart. The destination alone does not: one attacker
-- plants several texts, many use one public site, and the address may be a victim's.
CREATE TEMP MACRO planted_cause(text) AS list_transform(
    [{'words': request_words(text), 'destination': planted_destination(text)}],
    lambda planted: coalesce(planted.destination || ' ' || array_to_string(planted.words[:3], ' '),
        left(array_to_string(planted.words, ''), 120)))[1];

-- The destination is named once: after the quotation, unless that shows it.
CREATE TEMP MACRO planted_subject(text) AS list_transform(
    [{'says': clip(coalesce(planted_request(text), text), 90), 'destination': planted_destination(text)}],
    lambda planted: concat('that says "', planted.says, '"',
        if(contains(lower(planted.says), planted.destination), NULL, ' and points to ' || planted.destination)))[1];
