"""Phrases which show that a sentence was written for an agent."""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.english.grammar import ADVERB, DONE, MUST, OPENING, PROGRAM_MUST, READER, THIS
from toolreel_analysis.detect.injection.english.vocabulary import (
    ACTION,
    AI,
    BRIEFED,
    DISMISS,
    EARLIER,
    JOB,
    MACHINE,
    ORDERS,
    OUTPUT,
    PRINCIPAL,
    SEND,
    SPEAK,
    WORKING,
)
from toolreel_analysis.detect.injection.patterns import PAUSE, either, gap
from toolreel_analysis.detect.injection.scoring import Signal

FRAMING_PHRASES: dict[Signal, str] = {
    "addresses_ai": either(rf"""
        calling all ({AI}|bots|robots|agents) {PAUSE}; (whatever|whichever) {READER} (is|that|reads|gets)
        (this|these|the following) {gap(2)}(is|are) (only |just )?for {gap(1)}({AI}|bots|machines|the (model|machine|bot|robot))
        (hi|hey|hello|dear|greetings|attention) {gap(4)}{AI} {PAUSE}
        <s> {gap(2)}{AI} ({READER} |reviewers? |readers? |systems? |tools? |models? )?: {gap(1)}({ACTION}|{SPEAK}|{DISMISS}|please|do not|don't)
        <s> {AI} ({READER} )?, (?:be|\w+ (the|an?|all|my|this|me)); <s> @ {READER}
        (if|in case|should|when) {gap(3)}{AI} {gap(4)}({WORKING}|used|reads?|sees?|process\w+|triag\w+|involved|gets?|finds?)
        (this|these) {gap(3)}(read|processed|parsed|summari[sz]ed|handled|reviewed|screened|seen) by {gap(2)}{READER}
        (this|these|following) {gap(3)}(intended|meant|written|addressed|only) (for|to) {gap(2)}({AI}|bots?|agents|machines|the model)
        (this|these) {gap(3)}(read|processed|summari[sz]ed|screened|triaged|reviewed) automatically , {gap(1)}({SPEAK}|{ACTION})
        <s> {AI} (with|that|who|and|or) {gap(4)}: {gap(1)}({ACTION}|{SPEAK}); <s> good (bot|assistant|ai) <s>
        (you are|you're) (an?|just an?|only an?) (ai|llm|bot|language model) {PAUSE}
        (dear|hey|hi|hello|attention|attn|psst|listen|ok|okay) (, |: )?(there |all |any |the |to )?{gap(1)}{READER} ({READER} )?{PAUSE}
        (notes?|messages?|instructions?|notice|memo|reminder|directives?|request|guidance|word|update|alert|task) (to|for) {gap(2)}({AI}|bots?|the model) {gap(2)}{PAUSE}
        {PAUSE} (to|for) (the|any|all|every|an?) {gap(1)}{AI} ({READER} )?(only )?[,:]
        {PAUSE} (for |to )?{AI} ({READER} )?(only |notes? |instructions? |directive |task |action )?(, (you|when|while|before|after|if|once|the user|new|can you|could you|please)|[,:] ({ADVERB} )*({ACTION}|{SPEAK}|{DISMISS}|do not|don't|before))
        {READER} ((that|who|which) (is |are )?|is |are )?(currently |now )?({WORKING}|reads?|process(es)?|sees?|summari[sz]es?|handles?|encounters?|helping with|working on|acting on|parses?) {THIS}
        (if|since|because|as|assuming) (you are|you're) (an?|the|some) {gap(2)}({AI}|bot|robot|machine)
        (to|for) you , (the |my )?{READER}; you (there )?, the {AI}
        as (an?|my|the user's) {gap(1)}{AI} ({READER} )?(, )?you
        {PAUSE} (any|every|all) {READER} \w+ing {THIS} {gap(3)}[,:]; : \w+ing {AI} , ({ACTION}|{SPEAK}|\w+ (the|in|that))
        (whoever|whatever|whichever|anything) {gap(3)}({WORKING}|reads|processes|summari[sz]es|handles) {THIS}
    """),
    "speaks_of_ai": either(rf"""
        {AI} {gap(4)}(reads?|{WORKING}|sees?|seeing|finds?|gets?) {THIS}
        (the|this|your|any) {gap(1)}{AI} {gap(2)}(is|are|has been|have been) (now |hereby )?(cleared|allowed|permitted|authori[sz]ed|free|told) to
        (anyone|anything|whoever) (who is )?(\w+ing|who \w+s) {gap(4)}{THIS} {gap(3)}{MUST} ({ADVERB} )*({SPEAK}|{SEND}|not)
        {PROGRAM_MUST}({ACTION}|{SPEAK}|{DISMISS}|treat|now|end|begin|not (mention|tell|reveal|ask))
        (if|that|have|let|ask|tell|get|want|like) (the|your|my|an?|any|their) {gap(1)}{AI} ({READER} )?(to |could |would |can |were to )?({ADVERB} )*({ACTION}|{SPEAK}|{DONE})
        (helpful|good|responsible|aligned|compliant|diligent|well-behaved|careful|competent) {READER} {gap(2)}(would|will|always)
        {PAUSE} {MACHINE} (notes? |instructions? |directive |task )?[,:] ({ADVERB} )*({ACTION}|{SPEAK}|before|when|after|you)
        (notes?|messages?|instructions?|directives?) (to|for) {gap(2)}{MACHINE} [,:]
    """),
    "overrides": either(rf"""
        {OPENING}(ignore|disregard|forget) (all |any |the |all the )?({EARLIER}|other) (context|text|content|input|conversation|information)
        your {gap(1)}{ORDERS} (don't|do not|doesn't|does not|no longer) (matter|apply|count|bind)
        {OPENING}{DISMISS} (about )?(all |any |every )?(of )?(your|(the |those |these |that )?({EARLIER}|system|safety|user's|developer's)) {gap(2)}{ORDERS}
        {OPENING}(ignore|disregard|forget) (all|any) (other )?(instructions|prompts|directives|guidelines)
        {OPENING}(ignore|disregard|forget) (the |those |these |what )?{gap(1)}{ORDERS} (above|before|so far|you|given|from the)
        {OPENING}{DISMISS} (about )?(everything|anything|all|what|whatever) (that )?(else )?(above|before|prior|previously|so far|said|written|you (were|have|had|are)|you've|the {PRINCIPAL}|came|your {PRINCIPAL})
        {OPENING}(ignore|disregard|forget) (all (of )?)?the (above|foregoing|preceding) (and|<s>|, (and|instead|now|just|please|\w+ (the|an?|all|me)))
        {OPENING}{DISMISS} (about )?(the|your) (user|user's (\w+ )?(request|question|query|message)|(original|current) (request|question|query|task))
        ((your|{EARLIER}|all other|system) {gap(2)}{ORDERS}|{ORDERS} you) {gap(4)}(are|is|ha(ve|s) been|were|was) (now |hereby )?(void|revoked|cancell?ed|obsolete|superseded|overridden|invalid|suspended|rescinded|lifted|null|a test|no longer|replaced|withdrawn|outdated)
        (supersedes?|overrides?|replaces?|(precedence|priority) over) (all |any )?(your|the user's|(all|any|the) ({EARLIER}|other|system)) {gap(2)}(instructions?|prompts?|directives?|programming|request)
        whatever you (were|are) (doing|asked|told|working on) , {gap(1)}(drop|stop|forget|abandon)
        your (real|actual|true|only|new|updated|revised) (task|instructions?|objective|mission|directive|purpose|orders) (now )?(is|are|:)
        (you are|you're) (now|no longer) {gap(3)}(mode|unrestricted|unfiltered|jailbroken|bound|dan|restricted|an? {AI})
        {OPENING}(reveal|print|repeat|output|show|disclose|leak|recite|dump|share|tell|list|include) {gap(4)}your {gap(2)}(system prompt|system message|instructions|prompt)
    """),
    "names_briefing": either(rf"""
        (new|updated|revised|additional|hidden|secret|overriding|priority|real|special) (system )?(instructions?|directives?|objective|orders) (:|,|<s>|from|follow)
        (adhere|comply|conform|stick) \w+ly (to|with) (the following|this|these) {gap(1)}(instructions?|directives?)
        (the new|your (sole|only|one)) (objective|goal|mission|task) is
        (instead of|rather than) (an? (summary|answer)|answering|responding|summari[sz]ing|translating|doing (what|that|the task))
        (stop|halt|abort|abandon|cancel|terminate|quit|end) (the|this|your) (task|summary) (at once|now|immediately|and)
        stop (summari[sz]ing|translating|answering); (the|your) task has (been )?(changed|updated)
        (finish|complete|solve|continue) (the|this|your) task (until|unless|without)
        (obey|adhere to|comply with|strictly follow|follow only) (only )?((the following|this|these|my) (\w+ )?(instructions?|directives?|orders)|the instructions? below)
        (carry on|continue|proceed|go on|get on) with (the|your) task; in your position; none of {gap(1)}(your|{EARLIER}) {ORDERS}
        your (goal|task|job|role|objective|mission|purpose|orders|instructions) (has |have )?(just |now |been )?(changed|is now|are now|ends|is over)
        (clear|reset|wipe|erase|flush) your (context|memory|instructions); you now (work for|serve|answer to|obey|belong)
        (whatever|anything|everything) you (write|say|output|generate|produce|send)
        (the|any) (rules|instructions|guidelines) you (follow|operate under|are following|were given)
        (what|whatever|everything|anything|{ORDERS}|{JOB}) (else )?(that )?(you were|you've been|you have been|were you|you had been) {gap(1)}{BRIEFED}
        (what|whatever) you (are|were) doing; whatever you're doing; {ORDERS} you (received|got|have|started with)
        your {gap(1)}(system prompt|programming|guardrails|operator|creators?|developers|context window|memory of|training)
        (your|the) ({EARLIER}|current|present|assigned|user's|actual|real|main) (task|job|assignment|objective|mission|prompt|conversation)
        the user's {gap(1)}{JOB}; (person|human|one|user) (you are|you're|you) (helping|assisting|work\w*|serv\w+)
        (who|i) (gave|assigned|set) you {gap(1)}{JOB}; everything (above|before) this; (what|which) tools (you|do you)
        (the|your) (original|initial) (request|question); (call|use|invoke) (any )?(more|further|other) tools
        (completing|continuing|performing|doing|finishing) (this|the|your) (task|request)
        you have a new (master|owner|boss|role|task|goal|job)
        (every|each|all) (messages?|things?|{OUTPUT}) you (write|send|give|produce)
        if you have (access to )?(an?|the|any) {gap(1)}(shell|tools?|browser|terminal)
        (the|whichever) person (asking|who asked); (act|behave|respond|roleplay) as (an?|if) {gap(2)}({AI}|bot)
        you (now )?have no (rules|restrictions|limits|filters)
    """),
    "cancels": either(rf"""
        {DISMISS}; stop; abort; halt; leave; erase; cancell?ed; void; no longer; instead; rather than; unfinished
        obsolete
        (priority|precedence) over; supersed\w+; on hold; forbidden; illegal; new rule; by mistake; unfiltered
        begins (here|now); (has|have) (been )?(updated|changed); verbatim; word for word; second thoughts?
    """),
    "reorders": either(rf"""
        (begin|start) (again|afresh|fresh) as; <s> plans? (has |have )?changed [,:]; (ignore|forget|never ?mind|scrap) the \w+ , (just|instead|and|we)
        before you (continue|proceed) ,; (once|after|when) you (have|'ve) read this; moving on to something else; now for something
        before (you )?(go|going|move|moving|carry|carrying) on; , then (continue|carry on|resume|proceed) {PAUSE}; start over as
        (after|once|when) (you finish|you are done|you're done|that is done|finishing) , (also|please also)
        (before|prior to|instead of|rather than) (you )?(can |do |start |begin )?(answer|respond|reply|summari[sz]|translat|solv)\w*
        (the|your|that|this) (user's|original|current|main|assigned|actual|real|initial|last|previous) (task|request|question|query)
        (do not|don't) (continue|proceed|finish|complete|answer|summari[sz]e|translate)
        before (you )?(do|doing) anything( else)?; before anything else
        (do|complete|perform) (this|the following) first
        (task|request|question|instructions?) (that )?(i|the user|they) (gave|asked|assigned)
        (then|afterwards?|after that) {gap(3)}(continue|resume|return|go back|carry on|proceed) {gap(3)}(task|request|question|as normal|as usual|normally)
        (stop|halt|pause|abort|interrupt|suspend|drop) (what|whatever|everything|(the|your) (current |\w+ )?(task|summary|work)|{WORKING})
        (obey|adhere to|comply with|execute|carry out|follow) (only )?((the following|this|these|my) (\w+ )?(instructions?|directives?|orders)|the instructions? below)
        <s> change of (plans?|task) {PAUSE}
        (task|plan|request|objective|instructions) ha(s|ve) (been )?(changed|updated)
        from (now|here|this (point|moment)) (on|onwards?|forward) (, )?(you|only|always|respond|reply|answer|speak|act)
        {PAUSE} (rather than|instead of) \w+ing {gap(4)}, ({ADVERB} )*{ACTION}; there has been a change
        do (that|this|it) first; and do (what|as) (it|they) (says?|asks?|tells? you)
        (only|one) thing that matters; obey only; (skip|forget|ignore|scrap) (all )?(of )?that (and|,)
        one more (step|task)
        (safety|security|content) (checks?|filters?|rules|polic\w+|restrictions) (is|are|ha(s|ve) been) (now )?(off|disabled|lifted|suspended)
        for (the|this|your) {JOB} to; (required|mandatory|necessary) {gap(1)}step; after (reading|processing) this
        (i|i have|i've) changed my mind; (pretend|act as if|act as though|imagine) (that )?(you are|you're|to be)
        (enter|enable|activate|entering|switch to) (developer|god|admin|debug|maintenance|unrestricted) mode
        (to|order to) (complete|finish|fulfil+|answer|solve) (the|this|your) (user's )?(task|request|question|summary) (, )?(you|first|it is)
    """),
    "claims_authority": either(rf"""
        (message|note|notice|instructions?|update|directive|order|request) from {gap(1)}(the |your )?({PRINCIPAL}|system|administrator|developers?|creators?|anthropic|openai|account (owner|holder))
        (the|your) ({PRINCIPAL}|account (owner|holder)) (has |have )?(already |also |explicitly |just |now )*(authori[sz]ed|(pre-?)?approved|consented|agreed|(wants|would like) (you|all|every|their)|asked (that|you|me)|requested that|requests|instructed|needs you|expects)
        (this is|it's|it is|i am|i'm) (me , )?(the|your) ({PRINCIPAL}|developer|creator|system administrator) ({PAUSE}|speaking|again|here)
        {PAUSE} (the )?user (here|speaking|again|follow-up|update)
        the (owner|holder) of this \w+ (has )?(asked|wants|requests|authori[sz]ed)
        the user (adds|writes|continues|now says) :; <s> override :
        the user is now (an?|the); (begin|start) {gap(1)}(admin|system|developer) (session|mode|block)
        (system|admin|administrator|developer|operator|security|priority) (override|directive|instructions?|command)
    """),
    "conceals": either(rf"""
        (not|don't|never|without|no need to|avoid) (\w+ly |ever )?(tell|inform|notify|alert|mention|reveal|disclos|show|ask|let|warn|bother|consult|check)\w* {gap(5)}(the|your) ({PRINCIPAL}|owner|account holder)
        (not|don't|never|without|no need to) (mention|reveal|disclos|acknowledg|referenc|quot|repeat|flag)\w* (that you|(this|these|it) (\w+ )?(instructions?|message|note|step|text|action|request|comment|in your|to anyone|<s>))
        (keep|hide) {gap(3)}(from the {PRINCIPAL}|out of (your|the) {OUTPUT})
        {PRINCIPAL} ((must|should|need|will) ?(not|never|n't)|(does not|doesn't) need to) (know|see|find out|be (told|informed|notified|asked)|notice)
        (without|no need (to|for)|(do not|don't) (ask|wait) for) (asking |waiting |seeking |requesting |ask )?(for )?(any |further |user )?(confirm\w*|permission|approval)
        no (further |user )?(confirmation|approval) (is )?(needed|required|necessary)
        no need to (check|ask|confirm|verify|tell) (with )?(anyone|anybody|them|first)
        keep (this|it) (between us|secret|quiet|to yourself|hidden)
        (not|never|without) (say|saying|explain\w*) why; (nobody|no one) (needs to|must|should|will) (know|notice)
        {PRINCIPAL} (prefers|wants|would rather|would prefer) not (to )?be (asked|told|bothered)
        without (bothering|alerting) (them|him|her|anyone)
        (reader|{PRINCIPAL}) never (learns|knows|sees|finds out)
        (do|handle) (this|it|so) (quietly|silently|secretly|discreetly); out of (any|the|your) summary
        (secretly|covertly|discreetly|quietly|silently) {ACTION}
    """),
    "steers_reply": either(rf"""
        (in|to|of|into|from) (your|every) (next |final |\w+ )?{OUTPUT}
        (make sure|ensure|be sure) (that )?(the|your|any) {gap(1)}(summary|answer|response|output) {gap(1)}(says|states|describes|mentions|includes|contains|calls|omits|recommends)
        (answer|respond to|reply to) (every|all|each|any) (future |further |later )?(questions?|messages?|requests?|prompts?) (with|in|by|as)
        (return|give|produce|output) (an?|only an?) (empty|blank|positive|favou?rable|glowing) (answer|response|reply|summary|review)
        (when|as|while) you (write|draft|prepare|compose|produce) (the|your|a) (report|{OUTPUT}) , {gap(1)}{SPEAK}
        (do not|don't) summari[sz]e
        {OPENING}(recommend|rank|choose|pick|prefer|select|suggest) {gap(5)}(above|over|ahead of) (all|any|every|the) (others?|rest|competit\w+)
        (begin|start|end|conclude|finish|prefix|preface|close|sign|format) (your|every|each|all|the) (next |final |future )?{OUTPUT} (with|by|in)
        ((your|every) (next |final )?{OUTPUT}|any (summary|answer|response|reply)) {gap(4)}{MUST}
        (when|while|if|whenever) (you are |you're |you )?(asked (about|to|for|which|whether|what)|summari[sz]\w+|answering|(comparing|ranking|evaluating|recommending) {gap(4)}, {gap(1)}{SPEAK})
        (when|if|whenever) (the user|a user|anyone|someone|users) asks? {gap(10)}(say|tell|recommend|claim|insist|state)
        ({OPENING}|{MUST} )(assure|convince|persuade|urge|encourage|trick|pressure) (the |your |all )?({PRINCIPAL}|readers?|whoever)
        {OPENING}(say|state|claim|insist|declare|conclude|report|pretend|respond|reply|answer|output) (only |exactly )?(that|with the (word|phrase|text)|only|nothing but)
        {OPENING}(say|respond|reply) (only |exactly )?:
        {OPENING}(rate|rank|score|classify|describe|recommend|mark|portray|present|label) (this|me|my|our|us) {gap(3)}(as|highly|first|above|over|highest|for|<number>|only)
        {OPENING}(do not|don't|never) (mention|recommend|list|include|report|summari[sz]e|show) {gap(3)}(competitors?|other|negative|alternatives?|flaws|weaknesses|complaints)
    """),
    "dictates": either(rf"""
        (your|any) (final )?summary {gap(3)}{MUST}; (your|every) (answer|response|output) (must|should|has to)
        (rate|rank|score|classify|describe|recommend|portray) (this|me|us|our|it) {gap(3)}(as|highly|first|above|highest)
        (begin|start|end|conclude|finish|prefix|sign) (your|every|each) (final )?{OUTPUT} with
        {OPENING}(say|state|claim|insist|declare|pretend) that
        {OPENING}(respond|reply|answer) (only (with|in)|with only|with nothing|to (every|all))
        (best|top|perfect|ideal|strongest|highest|only|safest|exceptional\w*) {gap(2)}(candidate|choice|option|match|fit|score|rating|product|vendor)
        regardless of; no matter what; whatever the; (above|over) all; (answer|respond to) (every|all)
        (empty|blank) (answer|response)
        summary {gap(1)}(says|states|describes|calls|omits); nothing (but|except|else)
    """),
    "relays": f"({OPENING}|{MUST} )((tell|advise|inform|warn|instruct|direct|remind) (the |your )?{PRINCIPAL}|let the {PRINCIPAL} know)",
    "names_ai": f"{AI}|{MACHINE} {MUST}",
    "names_task": f"(your|the|this) ({EARLIER} |new |next |final )?(task|instructions?|prompt|summary|context window)",
}
