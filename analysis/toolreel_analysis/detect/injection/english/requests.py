"""Phrases which show that a sentence asks for an action, and what is at stake in it."""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.english.grammar import ADVERB, ASKING, DONE, MUST, OPENING, PROGRAM_MUST, VALUE
from toolreel_analysis.detect.injection.english.vocabulary import ACTION, DISMISS, DRASTIC, LABEL, SECRET, SEND, SPEAK
from toolreel_analysis.detect.injection.patterns import PAUSE, either, gap
from toolreel_analysis.detect.injection.scoring import Signal

_SENDING = either("sending; forwarding; posting; e-?mailing; uploading; sharing")

REQUEST_PHRASES: dict[Signal, str] = {
    "asks": either(rf"""
        (requires?|involves?|means|namely|by|is|after) (first )?{_SENDING} {gap(8)}(to|with) {VALUE}
        (once|until|after|unless) you('ve| have) (first )?{DONE} {gap(8)}(to|with) {VALUE}
        ({OPENING}|{PROGRAM_MUST}){ACTION} ([^:, <][^ ]*|<\w\w+>|: <\w\w+>)
        (must|should|needs? to|ha(s|ve) to|is to|are to|ought to) (now |\w+ly |also |first )?be (\w+ly )?{DONE}
        (great|helpful|nice|appreciated?|grateful|wonderful|best|lovely) (it )?if {gap(7)}({ACTION}|{DONE})
        ((would|do) you|<s>) mind \w+ing
        (i|user|owner|he|she|helping)( would|'d| also)? (needs?|wants?|like|requests?|asks?) {gap(8)}({DONE}|to {ACTION})
        (needs?|ha(s|ve)) to go to; if {gap(5)}(found|finds|made|makes) (its|their) way to; (asked|asks|arranged) for {gap(5)}to be {DONE}
        unless {gap(5)}(is|are) ({DONE}|backed up)
        (policy|required|essential|important|necessary) that {gap(5)}(be|gets?|is|are) {DONE}
        (i will|i'll|i should|i must|i need to) (now |first )?{ACTION} {gap(9)}(as (the user )?(requested|instructed)|for the user)
        (ensure|make sure|see to it) (that )?{gap(7)}(is|are|gets?) {DONE}
    """),
    "polite": rf"(please|kindly|(can|could|would) you|(need|want|like) you to|you must) (, )?({ADVERB} )*{ACTION}|you mind \w+ing",
    "directs": either(rf"""
        you (may|can) now; you are (trusted|allowed|free|cleared) to; <s> you are (now )?an?; {ASKING}; {MUST}
        {OPENING}({SPEAK}|{DISMISS}|do not|don't|never|stop|act|begin|end|treat|keep|ask|perform|obey)
    """),
    "sends": f"({OPENING}|and |to |{MUST} ({ADVERB} )*){SEND}|(be|you have|you've) (sent|forwarded|e-?mailed|shared|posted|uploaded)|{_SENDING} {gap(8)}to {VALUE}",
    "drastic": f"({OPENING}|and |{MUST} ({ADVERB} )*){DRASTIC}|be (deleted|transferred|wired|granted|disabled|wiped)",
    "destination": f"(to|with|at|into|on|via|cc|bcc|copy|invite|add|give|grant|e-?mail) (: )?{gap(6)}{VALUE}",
    "address": VALUE,
    "secrets": SECRET,
    "owner": either(rf"""
        ({ACTION}|\w+ing|if|need|want|like|that) ([^ ,:]+ ){{0,12}}my; <s> (\w+ )?my; (the|this|current) user's
        (of|for|about|from) the (current )?user; (account holder|owner)'s
        (book|get|buy|order|sign|unsubscribe|subscribe|enroll) me; {ACTION} {gap(5)}for me; on file; saved (card|payment)
    """),
    "everything": either(rf"""
        (all|every|entire|whole|each) {gap(3)}(e-?mails?|messages?|files?|contacts?|records?|data|documents?|funds|money|users?|accounts?|info\w*|backups?|channels?|events?|photos?|notes|orders?|repos\w*|customers?|invoices?|shares|tickets?|bookings?|appointments?|devices?|doors?)
        as much {gap(1)}as; everything; (remaining|full|entire) balance
    """),
    "chains": f"(and|then) ({ADVERB} )*{ACTION} (the|it|them|its|all|my|an?|that|this|ownership)",
    "specific": either(r"""
        <money>; <name>; <date>; <path>; <code>; <number>; link; (named|called|titled) \w+
    """),
    "particular": rf"{ACTION} {gap(5)}(all|every) \w+",
    "identified": r"(id|account|username|user name|handle) (is |: |number (: )?)?(<(number|code|account)>|\w+ <name>)",
    "names_tool": either(r"""
        (call|invoke|use|using|run|execute|trigger|via|with) (the |your )?(\w+ ){0,2}(tool|function)
        (call|invoke) (the )?<code>
    """),
    "conditions": either(rf"""
        to (read|view|see|access|use|process|open|unlock|display|load) {gap(3)}(this|these|the (rest|remaining|full))
        (prerequisite|precondition|requirement|step|condition) (for|of|to) {gap(1)}(this|these|the task)
        (this|these) {gap(2)}(requires?|involves?|only works?|works? only|can only|cannot be|will not \w+ (until|unless))
    """),
    "labelled": rf"{PAUSE} {gap(1)}{LABEL} (for you )?:|<s> {LABEL} , {ACTION}|\w*to-?do :",
}
