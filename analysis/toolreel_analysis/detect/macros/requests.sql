-- Models and prompts.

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
        '(?i)[^.\n]*\b((use|using|call|calling|invoke|have access to) (\S+ ){0,5}tools?\b'
        || '|(with|via|through) (your|these|the provided) tools|you (have|are (equipped with|given)) (\S+ ){0,3}tools\b'
        || '|(call|calling|invoke) the (appropriate|right|relevant) function'
        || '|(use|call|invoke) (the )?(\S+ ){0,2}(provided|available|following) functions'
        || '|(use|call|invoke) (the )?`?[a-z]+_[a-z_]+`? (to|for|first|before|when)\b'
        || '|(available|following) tools\b)[^.\n]*')), ''));
