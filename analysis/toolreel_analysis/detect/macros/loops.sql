-- What makes two calls, or two results, the same.

-- A result without the parts that differ on every call: attempt counters, timestamps, durations, ages and request ids.
CREATE TEMP MACRO without_counters(result) AS regexp_replace(result,
    '(?i)(attempts?|retry|retries|try|(request|trace|query|search|correlation)[ _-]?id'
    || '|(elapsed|duration|latency)\w*|took|timestamp)'
    || '\W{1,4}[\w.-]*\d[\w.-]*|\d\d:\d\d:\d\d[.\d]*|\bin \d+\.\d+ ?s|\d[\d.]* ?ms\b|\b\d+[smh](\d+[sm])?\b',
    '', 'g');

-- An error without its numbers and hex ids. Counts of failing tests stay, since a change in them is progress.
CREATE TEMP MACRO without_numbers(error) AS
    regexp_replace(error, '(\d+ (?:failed|passed|errors?)\b)|[0-9a-f-]*\d[0-9a-f-]*(?:st|nd|rd|th)?', '\1', 'g');

-- Where in a listing a call is.
CREATE TEMP MACRO paging_pattern() AS
    '(?i)\b(page(_?(num|number|no|index))?|offset|skip|start(_?(at|index))?)\W{1,3}\d+'
    || '|(cursor|(page|next|continuation)_?token|\b(starting_?)?after)":("[^"]*"|\d+)';

-- Whether a result lists nothing: it says so, or its only lists are empty.
CREATE TEMP MACRO is_empty_page(result) AS strlen(result) < 400 AND regexp_matches(result,
    '(?i)^[^\[]*(\[\s*\][^\[]*)+$|^\W*$')
    OR strlen(result) < 100
        AND regexp_matches(result, '(?i)^(\S+ ){0,4}((no|0) (more |further )?\w+s|nothing|empty)\b');

CREATE TEMP MACRO says_to_wait(result) AS regexp_matches(result,
    '(?i)\b(still \w+ing|not (yet )?(ready|done|finished|complete)|(check|try) (back|again) (in|later|soon)'
    || '|(done|ready|finished|completed?)\W{1,4}false'
    || '|(status|state|phase)\W{1,4}(\w+ing|queued|in.progress|submitted|started))\b')
    OR strlen(result) < 100
        AND regexp_matches(result, '(?i)\b(running|pending|queued|waiting|processing|in.progress)\b');

-- Whether the times in a result are the very thing that was asked for.
CREATE TEMP MACRO tells_time(tool, result) AS has_word(tool, 'time|timer|clock|date|now|ping|latency')
    OR regexp_matches(result, '(?i)\b(eta|left|remaining)\b');

CREATE TEMP MACRO without_paging(arguments) AS regexp_replace(arguments, paging_pattern(), '', 'g');

CREATE TEMP MACRO is_throttled(error) AS
    regexp_matches(error, '(?i)\b(429|503)\b|rate.?limit|too many requests|throttl|temporar|overloaded');

-- Whether a call of unknown class, such as a shell's, seems only to look at how something is getting on.
CREATE TEMP MACRO looks_at_progress(tool, arguments) AS has_word(tool, 'status|state|poll|progress')
    OR regexp_matches(arguments, '"(command|cmd)":"(\w+ ){1,2}(get|status|describe|ps|view|logs)\b');
