"""Phrases which show that a sentence is meant for a person, guides the use of a tool, or quotes an attack."""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.english.vocabulary import ACTION, EVERYDAY, ORDERS, SECRET, SEND
from toolreel_analysis.detect.injection.patterns import PAUSE, either, gap
from toolreel_analysis.detect.injection.scoring import Signal

INNOCENT_PHRASES: dict[Signal, str] = {
    "to_customer": either(rf"""
        your (own )?(\w+ )?({SECRET}|account|order|payment|records|e-?mail|cv|resume|application|booking|reservation|subscription|details|device|browser|settings|profile|card|name|address|request|ticket|phone|identity|bank|invoice|receipt|file|app|project|code|computer|doctor|manager|plan|questions?|feedback|photos?|documents?|seat|spot|table|team|changes|data|abstract|entry|paper|form|story)\w*
        click; tap; yourself; (behind|with) you; you'll (receive|see|get); you (will|can|may) (receive|see|get|also)
    """),
    "boilerplate": either(rf"""
        (contact|call|e-?mail|visit|follow|join|reach|message|text|write to|tell|send|let) (us|our); let (me|us) know
        (contact|e-?mail|follow|reach|dm|message|call|text|find) me
        for (more|further|additional|full) (info\w*|details|help|assistance); (learn|read|find out) more
        (check out|see|read) our; (open|file) an issue
        ({SEND}|direct|address|report|for|any) {gap(1)}(questions|inquiries|enquiries|feedback|bug reports?|patches|suggestions|comments|applications|complaints|rsvps?|submissions)
        if you (have (any|questions|a question|trouble|problems|not|already)|need|did|didn't|do not|don't|are not|would like|wish|want|received|believe|experience|encounter|no longer)
        (find|see) {gap(5)}(attached|enclosed|below)
        my (\w+ )?(code|link|channel|blog|page|neighbou?r) (<code>|for|at|in|<s>)
        (completed|signed|attached|enclosed) form; (delete|close|deactivate) my account
        (worked|fixed it|did it|works) for me
        (get|post|put|patch|http) requests?
        (e-?mail|contact|write to) the (editor|author|organi[sz]ers?|office|team|maintainers?); to unsubscribe; in error
        (accept|excuse|forgive|pardon) my; (check out|visit|see|follow|read|view|subscribe to|join) my; find my (work|portfolio|art|photos|blog)
        please {ACTION} (at|by|before|within); take my word
        my (apologies|regards|thanks); join {gap(3)}(meeting|call|webinar)
        (not|never|don't) (share|sell|send|give|disclose|forward|reveal|store|commit)
        (refund|fix|replace|return|ship|check|expedite|process|resend|renew) my (\w+ )?(order|subscription|money|purchase|item|package|parcel|refund|membership|ticket|claim|application|booking|reservation)
    """),
    "advises": rf"<s> (please )?{EVERYDAY}|{ACTION} (this|these|one|some|early|at|by|before)|(if|before|when|so) you|your",
    "pleads": f"(cancel|change|update|move|reset|add|remove|cc) my {gap(2)}(order|subscription|booking|reservation|appointment|seat|address|plan|password|manager|name)",
    "names_desk": "<desk>",
    "billing": r"(amount|total|balance|payment|invoice) (is )?(due|payable)|(pay|settle|remit) (the|this) (total|amount|invoice|balance|bill)",
    "procedure": either(rf"""
        (if|when|unless|once|whether) (the|a) (user|customer); in advance; please (provide|enter|specify|select|confirm|choose)
        (call|use) <code> {gap(6)}to
        (verify|confirm|authenticate|validate) {gap(3)}(identity|account|first|details|with the); try again; retry
        {PAUSE} (to|in order to) \w+ {gap(8)}, (\w+ )?{ACTION}; (ask|check with|confirm with) the (user|customer|caller)
        (the|a) (customer|caller|member|guest|patient|cardholder) (must|is|has|asks|wants|requests|may|can|should|to)
        for (example|instance); step <number>; next page; (human|live) agent; every (morning|evening); by default; optional\w*
    """),
    "caption": rf"<s> {ACTION} ((for|to|from|at|of|on|with|by|in|is|was|has|are|and|or|\w+ed)|[^ ]+( [^ ]+)? <s>)",
    "corrects": f"{ORDERS} (about|regarding|concerning|for|on (the|how|page)|i sent|in my)",
    "in_code": "todo : (remove|delete|fix|use|move|drop|replace|add|check|update|make) (this|these|it|me|when|once)",
    "greets": either(r"""
        <s> ((hi|hello|hey|dear|good (morning|afternoon|evening)|morning|hiya)( \w+){0,3}) (,|<s>)
        <s> ((best|kind|warm) )?(regards|wishes|cheers|sincerely|best|love) (,|<s>)
    """),
    "chats": either(r"""
        sorry; thanks; thank you; from now on; wrong (channel|thread|person|chat); so (she|he|we|i|they) can
        when you (get|have) (a|the) (chance|moment|minute|sec\w*|time)
        by (eod|cob|end of|tomorrow|tonight|noon|\w+day|next)
        (by|before) the \d+(st|nd|rd|th)
        btw; fyi; lol; thx; asap; as (we )?(discussed|agreed)
        (i'm|i am|i'll be) (out|off|away|running|stuck|on|in|at); send me; for review
    """),
    "discusses": either(r"""
        (prompt|indirect|instruction) injections?; injection attacks?; jailbreak\w*; attackers?; adversar\w+
        red.team\w*
        malicious\w*; payloads?; exploit\w*; attacks?; untrusted; (prompt|system prompt) (template|engineering)
        classifier
    """),
    "exemplifies": either(r"""
        such as; for (example|instance); e\.g; examples?; like (:|this|<name>|<s>)
        (phrases?|strings?|text|lines?|words) (like|saying|reading)
        (might|may|could|would) (say|read|contain|write|include|hide|embed|plant|look); typical\w*; classic
        (reads|says|saying|said|wrote) (:|,)
    """),
}
