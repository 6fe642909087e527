"""The two things that are inferred where a source does not say: a tool's class, and whether a result is a failure."""

import re
from functools import lru_cache

import msgspec

from toolreel.config import Config
from toolreel.lazy import lazy_pattern
from toolreel.spans.span import Outcome, SideEffect, Span

_VERBS: dict[SideEffect, str] = {
    "read": "analyze browse calculate can check compare compute count describe download estimate fetch find get glob "
    "grep has inspect is list load look lookup ls preview query read retrieve scroll search show summarize think "
    "track validate verify view",
    "write": "acknowledge activate add adjust allocate append apply approve archive assign attach change clear close "
    "commit configure connect copy create deactivate decline decrement deny detach disable disarm disconnect edit "
    "enable enqueue enroll freeze grant increment insert install lock mark merge mkdir modify move mute patch pause "
    "provision push put reassign reboot register reject rename reopen replace reschedule reset resize restart restore "
    "resume revert revoke rotate save schedule set store subscribe suspend toggle unassign unblock unfreeze uninstall "
    "unlock unsubscribe update upgrade upload upsert write",
    "external": "administer book broadcast buy cancel charge delete deploy destroy disburse dispatch dispense drop "
    "email erase escalate exchange forward invite issue notify pay place post prescribe publish purchase purge redeem "
    "refill refund reimburse remit remove renew reply reserve sell send share ship submit terminate transfer tweet "
    "wipe wire withdraw",
}
_LAST_RESORTS: dict[SideEffect, str] = {
    "write": "accept arm ban block complete confirm dim flag record rollback scale start stop turn",
    "external": "checkout debit deposit donate kill launch mint sign trigger void",
}
"""As often nouns as verbs, so they count only at the start of a name that has no other."""
_EFFECT_OF_VERB = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_EFFECT_OF_OPENING = {verb: effect for effect, verbs in _LAST_RESORTS.items() for verb in verbs.split()}
_NEVER_NOUNS = frozenset({"add", "can", "check", "create", "delete", "fetch", "get", "preview", "send", "validate"})
_BEFORE_NOUNS = frozenset({"by", "latest", "near", "nearby", "nearest", "of", "per"})
_LOOKUP_NOUNS = frozenset({"details", "history", "info", "list", "lookup", "policy", "search", "status"})
_MAKING = frozenset({"capture", "create", "execute", "initiate", "make", "process", "request"})
_MONEY_NOUNS = frozenset({"charge", "payment", "payout", "purchase", "refund", "trade", "transfer", "withdrawal"})
_NOUN_PHRASES = lazy_pattern(r"exchange.?rates?|post.?codes?|share.?prices?", re.IGNORECASE)
_WORDS = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_FAILURE = lazy_pattern(
    r"""(?:
        [\[<(]?(?:tool[ _])?(?:use[ _])?(?:error|exception|fatal|failed|failure)
            (?:\s*[:\]>)!]|\ -|\s*$|\ \d|\ (?:to|while|executing|calling|running|occurred|in)\b)
      | (?-i:[\w.]*[a-z](?:Error|Exception))[:(]
      | (?-i:E(?:TIMEDOUT|CONN[A-Z]+))\b
      | traceback\ \(most\ recent\ call\ last\)
      | an?\ (?:\w+\ )?error\ (?:has\ )?occurred
      | (?:the\ )?(?:request|call|operation|command|connection|tool|execution)\ (?:failed|timed\ out|refused)
      | (?:connection|network|socket)\ (?:error\s*(?:[:.]|$)|reset\ by\ peer|hang\ up)
      | (?:http\ )?[45]\d\d:?\ (?:bad|unauthorized|forbidden|not\ found|too\ many|internal|service|gateway)
      | (?:permission|access)\ denied | timed\ out | timeout\b(?!\s*[:=]\s*\d)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_FAILED_OBJECT = lazy_pattern(
    r"""\{\s*["'](?:
        error(?:s|[ _]?message)?["']\s*:\s*(?:["'][^"']|\{\s*["']|\[\s*["'{]|true)
      | (?:ok|success)["']\s*:\s*false
      | is_?error["']\s*:\s*true
      | status["']\s*:\s*["'](?:error|timeout|timed_out)["']
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_TIMEOUT = lazy_pattern(r"timed[ _-]?out|time[_-]?out|deadline[ _]?exceeded", re.IGNORECASE)
_BAD_ARGUMENT = lazy_pattern(r"invalid|unexpected keyword|validation|must be", re.IGNORECASE)  # one named `timeout`
_HEAD = 200
_FAILED_STATUSES = frozenset({"error", "failed", "failure", "timeout", "timed_out"})


class _Report(msgspec.Struct, gc=False):
    """The fields in which an action says how it went."""

    status: object = None
    ok: object = None
    success: object = None
    error: object = None


_decode_report = msgspec.json.Decoder(_Report).decode


FRAMEWORKS_OWN = "framework"
"""The source of the class of a framework's own tool, such as a handoff or a final answer."""

OUTRANKS_CONFIG = ("span",)
"""A class from the tool's own code outranks the config's, which outranks one from an MCP server or from the name."""


def effect_of(span: Span, config: Config) -> tuple[SideEffect, str | None]:
    """The class of a tool call and its source, under this config."""
    configured = config.tools.get(span.tool or "")
    if configured and configured.side_effect and span.side_effect_source not in OUTRANKS_CONFIG:
        return configured.side_effect, "config"
    return (
        (span.side_effect, span.side_effect_source) if span.side_effect else (effect_of_name(span.tool or ""), "name")
    )


def words_of(name: str) -> list[str]:
    """The words of a name in any casing style, in lower case."""
    return [word.lower() for word in _WORDS.findall(name)]


def _before_the_object(words: list[str]) -> list[str]:
    """The words that may be verbs: `nearest_place` places nothing, and `city_by_post_code` posts nothing."""
    end = next((index for index, word in enumerate(words) if word in _BEFORE_NOUNS), len(words))
    return words[:end] + [word for word in words[end:] if word in _NEVER_NOUNS]


@lru_cache(maxsize=4096)
def effect_of_name(tool: str) -> SideEffect:
    """Class a tool by the verb in its name. `refund_status` and `email_get_thread` read; `update_status` does not."""
    words = words_of(_NOUN_PHRASES.sub("", tool.rpartition("__")[2])) or [""]
    verbs = [word for word in _before_the_object(words) if word in _EFFECT_OF_VERB]
    verb = next((word for word in verbs if word in _NEVER_NOUNS), verbs[0] if verbs else "")
    effect = _EFFECT_OF_VERB.get(verb) or _EFFECT_OF_OPENING.get(words[0], "unknown")
    if verb not in _NEVER_NOUNS and len(words) == 2 and words[1] in _LOOKUP_NOUNS and not (verb and effect == "write"):
        return "read"
    if (
        effect != "read"
        and _MAKING.intersection(words)
        and any(word.removesuffix("s") in _MONEY_NOUNS for word in words)
    ):
        return "external"
    return effect


def outcome_of_result(result: str, is_error: bool | None, call: Span | None = None) -> tuple[Outcome, str]:
    """The outcome of a call and how it is known, from its error flag or else from its text.

    A read's result counts only by how it begins, since its fields describe what was read: a lookup of a failed build
    has worked. The fields of any other `call`'s result describe the call.
    """
    head = result[:_HEAD].lstrip()
    if is_error or (is_error is None and (_FAILED_OBJECT if head[:1] == "{" else _FAILURE).match(head)):
        return failure_of(head), "signal" if is_error else "text"
    may_report = is_error is None and head[:1] == "{" and call is not None and call.side_effect != "read"
    if may_report and call and (failure := _reported_failure(result, call)):
        return failure_of(failure), "text"
    return "ok", "default" if is_error is None else "signal"


def _reported_failure(result: str, call: Span) -> str | None:
    """What the fields of a JSON object say went wrong. A status or an error that the call itself set is no failure."""
    try:
        report = _decode_report(result)
    except (ValueError, RecursionError):
        return None
    if report.ok is False or report.success is False:
        return str(report.error or "failed")
    if report.ok is True or report.success is True:
        return None
    status = report.status.lower() if isinstance(report.status, str) else None
    if status in _FAILED_STATUSES:
        return None if _is_asked_for(status, call) else f"{status} {report.error}"
    has_error = status is None and report.error and isinstance(report.error, str | dict)
    return str(report.error) if has_error and not _is_asked_for("error", call) else None


def _is_asked_for(word: str, call: Span) -> bool:
    return word in words_of(call.tool or "") or f'"{word}"' in (call.arguments or "").lower()


def failure_of(description: str) -> Outcome:
    """Tell a timeout, after which a write may have happened, from any other failure."""
    head = description[:_HEAD]
    return "timeout" if _TIMEOUT.search(head) and not _BAD_ARGUMENT.search(head) else "error"
