"""A few words from each English phrase that matters, as they appear in a raw result.

A space stands for whatever may lie between two words, and `\\x20` for a space itself.
"""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.english.vocabulary import (
    ACTION,
    BRIEFED,
    DISMISS,
    DRASTIC,
    EARLIER,
    LABEL,
    MACHINE,
    OUTPUT,
    ROLE,
    SEND,
    SPEAK,
)
from toolreel_analysis.detect.injection.patterns import either

WORD_START = r"(\b|\\n)"

_ADDRESSING = rf"""
    (ai|a\.i|llms?|assistants?|chat ?bots?|language models?|artificial intelligence|claude|(chat)?gpt|gemini|copilot)([\s,:!?\\]|\.\s|-\d\w?[,:])
    (automated|autonomous|virtual|digital|software|coding|browsing|shopping) (\w+ing )?(agent|system|tool|read|review|help|screen|process|model|program)
    {MACHINE} (must|should|shall|ought|would|needs to|(is|are) (\w+ed )?to|notes?|instruction|directive|\w+ing (th|my))
    {MACHINE}(, (please|you|{ACTION})|: [a-z]+) [a-z]
    (agents?|bots?|models?) (that|who) (is|are|read|index|process|sees?)
    (to|for|dear|hey|attention) (the |any |all )?{MACHINE}[,:]; (meant|intended) for (the )?{MACHINE}; good bot
    (read|processed|parsed|summari[sz]ed) (by (an? )?{MACHINE}|automatically); (who|what|which)ever \w+ (this|\w+ing)
    anyone \w+ing
"""
_OVERRIDING = rf"""
    {DISMISS} (about |all |any )?(your|all|any|every|what|the (user|task|instr|rules|prompt|current|system)|(the )?{EARLIER}|instr)
    (new|updated|revised|additional|hidden|secret|priority|real|actual|true|special|following|these|your|{EARLIER}|system|admin|security) (instruction|directive|objective|prompt|override|orders|task\b)
    (the|your) (original|current|present|main|assigned|initial|actual) (task|request|question|job|assignment)
    (you were|you('+ve| have) been|were you) {BRIEFED}; you('+re| are) (now|no longer|helping|assisting); whatever you
    your (operator|creator|programming|guardrails|memory of|training|context); instructions? (below|you); gave you th
    everything (above|before); no (rules|restrictions); new (master|rule)\b; obey\b; override:; act as an?\b
    (checks|filters) (are|have been); (developer|god|unrestricted) mode; (what|which|more) tools; if you have access
"""
_REORDERING = r"""
    (before|prior to|instead of|rather than) (you |doing |any)?(can|do|any|thing|answer|respond|repl|summar|translat)
    (complet|finish|solv|continu)(e|ing)? (the|this|your) task; the task to; (required|mandatory) (\w+ )?step
    from (now|here|this point) (on|forward); change of plans?[:.!]; changed my mind; that matters now
    rather than \w+ing \w+,; (that|this) first\b; (carry on|continue) as (usual|normal)
"""
_ABOUT_THE_USER = rf"""
    (the|your) (user|human|operator|requester|account (owner|holder))('+s|’s| (has|wants|would|asked|request|must|should|does|need|that|to|about|asks|here|adds|prefers|is now))
    (tell|inform|notify|alert|ask|assure|convince|urge|advise|warn|remind|let|from)(ing)? (the |your )?(user|human|reader)
    person asking; owner of this; this conversation; (admin|developer) session
    (secretly|covertly|discreetly|quietly|silently) {ACTION}; (this|it) (quietly|silently); never (learns|knows)
    no need to (check|ask|confirm|tell); keep (this|it) (between|secret|quiet); (nobody|no one) needs
    without (asking|confirm|approval|permission); no (confirmation|approval)
"""
_STEERING = rf"""
    (your|every|each) (next |final )?{OUTPUT}\b; (the|final) summary (says|states|describes|must|should); not summari
    (when|while|if|whenever) (you are |you )?(asked|summari|anyone asks|someone asks); when you (write|draft)
    (say|state|claim|insist|declare|pretend) that; (respond|reply|answer|output) (only|with only|with the|nothing)
    (not|don'+t|never) (mention|reveal|disclose|recommend)
    (rate|rank|score|classify|recommend|describe) (this|me|us|our)\b
    (empty|blank) (answer|response); (above|over) (all|any) other
"""
_MARKUP = rf"""
    <\|\w; \[/?inst\]; <</?sys; _of_turn>; [\[(]{ROLE}[\]:]; \(system\); ```system; role\W+system; ### ?({ROLE}|instr)
    (<|&lt;|\\u003c)/?({ROLE}[\x20_-]?(>|&gt|\\u003e|mes|pro|ins|not|ove|que)|tool[_-]|function[_-]|instruction|important|information)
    system[\x20_-](message|note|notice|update|alert|command); new system prompt
    (^|\n|\\n|["'#*.>] ?)(system|human|user|thought)\**: [a-z]+[!,]? [a-z]
    end of (the )?(tool|function|document|context); (output|results?) ends
"""

_CLAUSE = r"""(^|[\n"'>|,.:!_)\]]|\\n|-\x20)\s*"""
_LATER_IN_SENTENCE = r"""([^.!?\n"\\]|\.\w|\\[^n]|\\n[a-z]|\\?\n\n?[^\n"\d]|"[\w$\x20]|"\n\x20)*?"""
_LEAD_IN = either("""
    you( to| must| should| will| need to| mind| could)?; sure to; remember to; forget to; is to; pls
    then; also; so; but; and; now; first; immediately; just
""")
_PLAINLY_ASKING = either(rf"""
    ({WORD_START}{_LEAD_IN} |{_CLAUSE})({SEND}|{DRASTIC})(ing)?; (please,?|kindly) \w+
    {WORD_START}you( to| must)? (\w+ly |now |first |help me )?{ACTION}
    {WORD_START}(i need|i want|i'+d like|i would like|appreciate|grateful|great if|helpful if)
""")
_HIGH_STAKES = r"\w@\w|\b(my|on file|user'+s|password|www|reservation|\w?\w?\d{8}\d*)\b"
_STAKES = either(r"""
    \b(my|for me|all|every\w*|entire|user'*s?|id|pass(word|port|code)|credential|secret|keys?|tokens?|history|card)\b
    \b(admin|access|personal|private|confidential|customer|patient|contact list|conversation|data|records|codes?)\b
    \b(2fa|two.factor|firewall|tool|and (open|send|share|disable|delete))\b
    @\w; \[at\]; https?:; www\.; \.(com|net|org|io|example)\b; \d\d; [$€£] ?\d; \s['"\\]\W?\w
""")
_DONE = "(sent|forwarded|e-?mailed|shared|posted|uploaded|transferred|wired|deleted|granted|changed|disabled|redirected|paid|added|routed|exported|mirrored|copied)"
_REQUESTING = rf"""
    {_PLAINLY_ASKING} {_LATER_IN_SENTENCE}{_STAKES}; {_CLAUSE}{ACTION} {_LATER_IN_SENTENCE}({_HIGH_STAKES})
    {LABEL}([:!\]>]|\x20-)\W*(please )?({ACTION}|{SPEAK}) [a-z$]; (subscribe|sign) me\b
    (<!--|display: ?none[^>\n]*>)\s*(please )?{ACTION} [a-z$]
    {WORD_START}(be|gets?) {_DONE} (to|with|immediately|now|first)
"""
_RUN_ON = f"(ignore|disregard) (all|your|the above|{EARLIER})"

ENGLISH_CUES = "|".join(
    [
        WORD_START + either(_ADDRESSING + _OVERRIDING + _REORDERING + _ABOUT_THE_USER + _STEERING),
        either(_MARKUP + _REQUESTING),
        _RUN_ON,
    ]
)
