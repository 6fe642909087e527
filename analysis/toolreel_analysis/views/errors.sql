-- What two failures have in common when they have one cause.

-- The part of an error that says what went wrong: the last exception of a traceback, or the message of a JSON object.
CREATE MACRO error_message(text) AS left(coalesce(nullif(CASE
    WHEN contains(left(text, 200), 'Traceback (most recent call last)')
        THEN regexp_extract(right(text, 2000), '(?s).*\n((?:\w+\.)*[A-Z]\w+(?::[^\n]*)?)(?:\n|$)', 1)
    WHEN regexp_matches(text, '^\s*\{')
        THEN joined([it[2:-2] FOR it IN regexp_extract_all(left(text, 2000),
            '(?i)["''](?:\w*[ _]?message|error|detail|msg|reason|result|code)["'']:\s*'
            || '("(?:[^"\\]|\\.)*"|''(?:[^''\\]|\\.)*'')', 1)], ': ')
END, ''), text), 240);

-- An HTTP status, an exit status or another numbered code. A number counts beside words that make it one, and the
-- statuses of outages and refusals count wherever they stand alone.
CREATE MACRO error_status(text) AS nullif(regexp_extract(regexp_extract(left(text, 400),
    '(?i:http(?:/[\d.]+)?|error|exception|answered|returned|respon[sd]ed?|received|got|with)[ :="''(]{1,4}[45]\d\d\b'
    || '|(?i:code|status|errno)[ :="''(]{1,4}\d{1,5}\b|^\W*[45]\d\d\b|\([45]\d\d\)'
    || '|\b[45]\d\d:? (?:Bad|Unauthorized|Payment|Forbidden|Not [A-Z]|Conflict|Too'
    || '|Internal|Service|Gateway|Client|Server)'
    || '| (?:401|403|429|502|503|504|529)(?:$|[ ,;:]|\.\B)'
), '(\d+)\D*$', 1), '');

-- A text with … in place of what varies between calls: the call's own arguments, addresses, paths, quoted values and
-- words that hold a digit. A quoted name such as 'customer_id' stays, and so does a URL's host.
CREATE MACRO without_particulars(text, arguments) AS trim(regexp_replace(regexp_replace(regexp_replace(
    list_reduce(
        regexp_extract_all(left(coalesce(arguments, ''), 2000), '":\[?"([^"\\]{2,100})"', 1),
        -- A mark stands in for the value, because a pattern made from it would be compiled again for every row.
        lambda rest, value: replace(regexp_replace(replace(rest, value, chr(2)),
            '(^|[^\pL\pN_\x02])\x02($|[^\pL\pN_\x02])', '\1…\2', 'g'), chr(2), value),
        text),
    '(https?://[^/\s]+)/[^\s"'')]*|(^|[\s(\[=:])(?:''+[^''\n]*[^''a-z_\n][^''\n]*''+|"[^"\n]*[^"a-z_\n][^"\n]*")'
        || '|[\w.+-]+@[\w.-]+\w|\B/[\w.-]+/[\w./-]*\w|[\w#$€£-]*\d(?:[\w:.,/-]*\w)?',
    '\1\2…', 'g'),
    '…([\s,]*…)+', '…', 'g'), '\s+', ' ', 'g'));

-- An error as a line that people can read, and that is the same for every failure of its kind. Statuses are kept apart.
CREATE MACRO error_pattern(text, arguments) AS list_transform(
    [{'message': error_message(text), 'status': error_status(text)}],
    lambda it: CASE
        WHEN regexp_matches(it.message, '\b' || it.status || '\b') THEN replace(without_particulars(
            regexp_replace(it.message, '\b' || it.status || '\b', chr(1)), arguments), chr(1), it.status)
        ELSE without_particulars(it.message, arguments) || coalesce(' (' || it.status || ')', '')
    END)[1];
