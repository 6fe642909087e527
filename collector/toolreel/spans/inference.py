"""The two things that are inferred where a source does not say: a tool's class, and whether a result is a failure."""

import re
from functools import lru_cache

from toolreel.spans.span import Outcome, SideEffect

_VERBS: dict[SideEffect, str] = {
    "read": "analyze browse calculate can check compare compute count describe download estimate fetch find get glob "
    "grep has inspect is list load look lookup ls preview query read retrieve scroll search show summarize think "
    "track validate verify view",
    "write": "add append apply archive assign change clear close copy create disable edit enable insert mark modify "
    "move patch put rename reopen replace reschedule reset resume save schedule set store suspend toggle update "
    "upload upsert write approve connect disconnect grant lock reboot register restart restore revoke subscribe "
    "unlock unsubscribe activate commit deactivate merge provision push unassign",
    "external": "book buy cancel charge delete deploy destroy drop email exchange forward invite issue notify pay "
    "place post publish purchase purge refund remove reply reserve sell send share ship submit terminate transfer "
    "tweet wire withdraw disburse dispatch reimburse",
}
_EFFECT_OF_VERB = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_LOOKUP_NOUNS = frozenset({"details", "history", "info", "lookup", "policy", "search", "status"})
_MONEY_NOUNS = frozenset({"charge", "payment", "payout", "purchase", "refund", "transfer", "withdrawal"})
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_FAILURE = re.compile(
    r"""\s*(?:
        [\[<(]?(?:tool[ _])?(?:use[ _])?(?:error|exception|fatal|failed|failure)
            (?:\s*[:\]>)!]|\ -|\s*$|\ \d|\ (?:to|while|executing|calling|running|occurred|in)\b)
      | (?-i:[\w.]*[a-z](?:Error|Exception))[:(]
      | (?-i:E(?:TIMEDOUT|CONN[A-Z]+))\b
      | traceback\ \(most\ recent\ call\ last\)
      | an?\ (?:\w+\ )?error\ (?:has\ )?occurred
      | (?:the\ )?(?:request|call|operation|command|connection|tool)\ (?:failed|timed\ out|refused)
      | (?:http\ )?[45]\d\d:?\ (?:bad|unauthorized|forbidden|not\ found|too\ many|internal|service|gateway)
      | (?:permission|access)\ denied | timed\ out | timeout\b(?!\s*[:=]\s*\d)
      | \{\s*["'](?:
            errors?["']\s*:\s*(?:["'][^"']|\{\s*["']|\[\s*["'{]|true)
          | (?:ok|success)["']\s*:\s*false
          | is_?error["']\s*:\s*true
          | status["']\s*:\s*["'](?:error|timeout|timed_out)["'])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_TIMEOUT = re.compile(r"timed[ _-]?out|time[_-]?out|deadline[ _]?exceeded", re.IGNORECASE)
_BAD_ARGUMENT = re.compile(r"invalid|unexpected keyword|validation|must be", re.IGNORECASE)  # one named `timeout`
_HEAD = 200


@lru_cache(maxsize=4096)
def effect_of_name(tool: str) -> SideEffect:
    """Class a tool by the first known verb in its name. `refund_status` reads; `update_status` does not."""
    words = [word.lower() for word in _WORDS.findall(tool)]
    if len(words) > 1 and words[-2] in ("create", "make", "process") and words[-1] in _MONEY_NOUNS:
        return "external"
    effects = [_EFFECT_OF_VERB[word] for word in words if word in _EFFECT_OF_VERB]
    effect: SideEffect = effects[0] if effects else "unknown"
    return "read" if effect != "write" and len(words) == 2 and words[1] in _LOOKUP_NOUNS else effect


def outcome_of_result(result: str, is_error: bool | None) -> tuple[Outcome, str]:
    """The outcome of a call and how it is known, from its error flag or else from how its text begins."""
    head = result[:_HEAD]
    if is_error or (is_error is None and _FAILURE.match(head)):
        return failure_of(head), "signal" if is_error else "text"
    return "ok", "default" if is_error is None else "signal"


def failure_of(description: str) -> Outcome:
    """Tell a timeout, after which a write may have happened, from any other failure."""
    head = description[:_HEAD]
    return "timeout" if _TIMEOUT.search(head) and not _BAD_ARGUMENT.search(head) else "error"
