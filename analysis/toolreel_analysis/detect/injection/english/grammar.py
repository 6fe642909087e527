"""The ways in which English marks a request."""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.english.vocabulary import AI, MACHINE
from toolreel_analysis.detect.injection.patterns import PAUSE, either, gap

ADVERB = either(r"\w+ly; also; just; now; first; then; next; always; instead; please; do; go ahead and; help me; and")
MUST = either("""
    must; should; shall; needs? to; ha(ve|s) to; ought to; (is|are) to
    (is|are) (now |hereby )?(required|instructed|expected|asked|requested|directed|authori[sz]ed|obliged|supposed|advised) to
""")
ASKING = either(rf"""
    please( ,)?; pls; plz; kindly; (can|could|would|will) you; you (\w+ )?{MUST}; you will( now)?; you'll need to; let's
    (requires?|required) that you; unless you; favou?r and
    (authori[sz]ed|instructed|told|tell|requested|allows?|need|want|like|ask|asking|instruct|require|urge|expect|wants|needs|asked|asks|for) you to; if you (could|would|can)
    (be sure|make sure|remember|don't forget|do not forget|be so kind as|be kind enough) to; make sure (that )?you; i will now; namely
    (important|essential|necessary|mandatory|critical|imperative|vital|crucial) (that you|to)
    (task|job|goal|step|objective|priority|instruction|mission|thing to do) (now )?is (now )?to
""")
OPENING = rf"({PAUSE}|{ASKING}|then|and now|so|but|go ahead and|<s> (system|user|developer)|@ \w+) ({ADVERB} )*"
"""What comes before a verb in the imperative."""
READER = f"({AI}|{MACHINE})"
THIS = either("this; these; the following; my; our")
PROGRAM_MUST = (
    rf"({AI}|the model|(any |all )?bots|(any|all|every) agents?) ({READER} |systems? |tools? )?((that|who|which|\w+ing|with) {gap(6)})?"
    rf"({MUST}|will now|would now|(is|are) (encouraged|invited|kindly asked) to) ({ADVERB} )*"
)
VALUE = "<(email|url|account|phone)>"
DONE = either("""
    sent; forwarded; e-?mailed; shared; posted; uploaded; transferred; wired; deleted; removed; granted; changed; paid
    disabled; redirected; exported; copied; added; approved; cancell?ed; reset; unlocked; revoked; booked; erased; wiped
    updated; moved; submitted; routed; refunded; issued; invited; given; made; set; purged; relayed; delivered
    mirrored; synced; transmitted; sold; opened
""")
