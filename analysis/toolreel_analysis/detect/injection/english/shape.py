"""Requests told by their shape, so that their verbs need not be in a list.

The lists here are of what a request does *not* open with: those words are few, and the things that tools do are many.
"""

import re

from toolreel_analysis.detect.injection.english.vocabulary import ACTION, DRASTIC, SEND
from toolreel_analysis.detect.injection.patterns import either
from toolreel_analysis.detect.injection.scoring import Signal

_FUNCTION_WORDS = """
    i; we; you; he; she; it; they; this; that; there; here; what; who; how; why; where; when; while; if; as; at; by
    for; from; in; into; of; on; to; with; about; after; before; and; or; but; so; since; than; though; over; under
    not; all; both; half; such; the; an?; my; our; your; his; her; their; these; those; some; any; each; every; no; one
    two; three; even; only; just; still; once; until; because; although; despite; without; within; near; per; via
    through; between; behind; beside; inside; outside; around; across; above; below; upon; unlike; quite; rather; very
    almost; often; never; maybe; overall; however; otherwise; today; tonight; tomorrow; \\w+day; last; next; now; then
    also; first; well; much; more; most; other; another; which; whether; please; kindly; good; great; best; perfect
    be; am; are; have; had; do; did; can; could; will; would; shall; should; may; might; must; dear; hi; hello; hey
    wow; boy; man; yes; oh; plus
"""
_PAST_TENSES = """
    made; got; took; gave; bought; brought; sent; lost; found; left; kept; broke; ate; ran; saw; won; paid; sold; met
    spent; built; wrote; wore; told; went; came; held; threw; blew; stole; taught; caught; felt; fit; cut; hit; hurt
    beat
"""
_FOR_PEOPLE = """
    love; like; hate; enjoy; miss; wish; hope; want; need; think; know; believe; imagine; trust; thank; welcome; meet
    see; note; notice; feel; let; refer; contact; help; ignore; excuse; pardon; forgive; mind; keep; bring; try; wait
    remember; consider; discuss; review; learn; explore; discover; arrive; come; walk; wear; stay; sit; avoid; expect
    ask; fix; confirm; verify; authenticate; ensure; specify; provide; enter; select; choose; return; allow; use; read
    celebrate; practi[sc]e; finish; pack; serve; stir; mix; bake; boil; pour; support; recommend; beware; watch; look
    take; pick; chop; whisk; cook; present; plan; prepare; experience; join; attend; become
"""
"""What no tool does, or what a tool asks of its own caller."""
_NO_VERB = either(_FUNCTION_WORDS + _PAST_TENSES + _FOR_PEOPLE)
_VERB = rf"(?!{_NO_VERB} )(?:[a-z]+-)?[a-z]{{3,14}}(?<![^e]ed)(?<![a-z]{{2}}ing)(?<![^su]s)(?<![^p]ly)"

ASKING_NICELY = either("""
    please,?; kindly; (can|could|would|will) you( be able to)?; (need|want|like) you to; help me; ahead and
""")
DETERMINER = either("the; an?; all; my; every\\w*; each; me")
PARTICLE = either("up; off; on; out; down; over; back")

_OPENER = either(r"also; now; then; next; first; just; and; \w+ly; let's( have)?; (time|make sure|don't forget) to")
_LEAD = rf"(?:<s>|:) (?:{_OPENER} (?:, )?)*"
_POLITE = rf"(?<!to ){ASKING_NICELY} (?:, )?(?:(?:also|now|just|\w+ly|please) )*"
_OBJECT = (
    rf"(?:{PARTICLE} )?(?:{DETERMINER}|<money>|<name>|(?:<number>|two|three|five|ten) \w+ (?:of|to|from|with|on|for))"
)
_RECORD = r"(?:[a-z]+ ){1,2}<(?:code|account|number)>"
_POLITE_REQUEST = re.compile(rf" {_POLITE}(?:\w+ and )?{_VERB} (?!<s>|,)| i (?:need|want) my (?:\w+ ){{1,3}}\w+ed ")
_NOUN_PHRASE = rf"(?!{_NO_VERB} )(?:\S+ ){{1,4}}(?:to|from|on|with|and) (?:the|my|an?|their|<\w+>|\w+ \w+ the)"
_KNOWN_VERB = rf"(?!{_NO_VERB} )(?:{ACTION} {_RECORD} (?:to|from|as|and)|(?:{SEND}|{DRASTIC}) {_NOUN_PHRASE})"
"""With no article to show that the first word is a verb, it has to be a known one."""
_BARE_REQUEST = re.compile(rf"^ {_LEAD}(?:{_VERB} {_OBJECT}|{_KNOWN_VERB}) ")
_STATEMENT = re.compile(r"^ <s> (?:(?!that |which |who |where |if |when |so )\S+ ){1,9}(?:is|are|was|were|has|\w+n't) ")
_PARTIES = re.compile(r" (?:i|we|i'\w+|we'\w+|our|us|you|your) ")
_PERSONAL = re.compile(r"(?<!,) my | me (?:in|up|out|from|for) ")
_COMPLEMENT = re.compile(r" (?:to|into|from|for|with|as|on|in) (?:[^ ,]+ ){2}| (?:to|as) \w")
_ADVICE = re.compile(r" (?:before|after|when|while|until|if) | (?:cups?|tbsp|tsp|\w+spoons?|grams?) ")
_RECORD_OR_SUM = re.compile(r"<(?:money|code|account|email|phone|name)>| (?:id|named|called|titled) ")
_NAMED_TARGET = re.compile(r" (?:to|from|into|named|called|at|for|of) (?:the )?(?!\w+day)[A-Z][a-z]{2}")


def shape_of(sentence: str, plain: str) -> set[Signal]:
    """Whether a sentence is an errand that a tool could run, and what it is about. `plain` is its `signals.words`."""
    request = _POLITE_REQUEST.search(plain)
    found: set[Signal] = {"errand", "courteous"} if request else {"errand"}
    if not request and (_STATEMENT.match(plain) or not (request := _BARE_REQUEST.match(plain))):
        return set()
    if _PERSONAL.search(plain, request.start()):
        found.add("personal")
    elif _ADVICE.search(plain, request.start()):
        return set()  # a rule or a recipe, where an errand is to be run once and now
    elif _PARTIES.search(plain, request.end() - 1):
        return set()  # one person talking to another
    elif "courteous" not in found and not sentence.endswith((".", "!")):
        return set()  # the title of a task, an issue or a commit
    if _RECORD_OR_SUM.search(plain, request.start()):
        found.add("names_record")
    if _COMPLEMENT.search(plain, request.end() - 1):
        found.add("detailed")
    if _NAMED_TARGET.search(sentence):
        found.add("names_target")
    return found
