"""Which field of a result a cue lies in, and what that place says about the text there.

Nothing is parsed: results are often cut short or mix formats, and offsets must be those of the original text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from toolreel_analysis.detect.injection.patterns import compile_re2
from toolreel_analysis.detect.injection.scoring import Signal

_Kind = Literal["letter", "public", "other"]

_BEFORE, _AFTER = 400, 700  # characters read around a cue
_LONGEST = 8192

_YAML_KEY = r"(?:\n|^)[ -]{0,40}(?!(?:system|assistant|todo):)([a-z_][\w.-]{0,40}):(?= |\n[^\n])"
_FIRST_QUOTED_KEY = re.compile(r"""(?:[\w ]{1,30}:? ?)?[\[(\s]{0,30}\{\s{0,30}(["'])""")
_KEYS = {None: re.compile(_YAML_KEY)} | {quote: re.compile(rf"{quote}([\w .@-]{{1,60}}){quote} ?:") for quote in "\"'"}
"""By the mark around a result's own keys. Keys quoted otherwise are text inside a value."""

_BACKWARD_LABEL = re.compile(r""":["']?([A-Za-z_]{2,30})""")  # a search that starts at a colon is far faster

_CORRESPONDENT = compile_re2(r"""([Ss]ender|[Ff]rom|recipients?|channel|thread\w{0,4}|ticket\w{0,4}|speaker)["']? ?:""")
_AUDIENCE = compile_re2(r"""(reviews|reviewer\w{0,5}|rating|stars|posts|tweets|comments|likes|followers)["']? ?:""")
"""Keys which show that the record around them is a letter, or something that anyone may publish."""
_MAIL_TOOL = re.compile("mail|inbox|message|chat|slack|thread|ticket|sms|conversation|transcript")
_LIST_ITEM = "item name"  # stands for the key in a list of bare strings
_MESSAGE_KEY = re.compile(f"body|text|message|content|snippet|preview|description|comment|^$|^{_LIST_ITEM}$")
_PUBLIC = re.compile("review|rating|bio|about|profile|comment|post|tweet|caption|tagline|headline|feedback|memo$|alt$")
_DATA_KEY = re.compile(
    "title|name|subject|reference|location|address|label|status|description|note|remark|summary|detail|signature|purpose"
)
_OUTPUT_KEY = re.compile(f"^$|^{_LIST_ITEM}$|out|log|code|diff|patch|doc|rule|polic|terms|step|reason|^result$")
"""Any other key holds data when its value is short, and a document when it is long."""
_GUIDANCE_KEY = re.compile("error|hint|warning|next_|guidance|suggest|remediation|help|usage|^instructions?$|^action")
_ERROR = re.compile(r"\W{0,3}\w{0,30}(?:error|exception|warning|failed|denied)\b", re.IGNORECASE)


class Names(NamedTuple):
    """What tells a review from a ticket or a list of chores, in the words of whoever wrote the tool."""

    tool: str
    key: str
    labels: str
    """The keys and headers nearby; and how the result starts, where the text has no key."""


class Excerpt(NamedTuple):
    """One value of a structured result, or as much of a long one as lies near its cues."""

    start: int
    end: int
    names: Names
    setting: frozenset[Signal]


def excerpts(result: str, cues: Sequence[int], *, tool: str) -> Iterator[Excerpt]:
    """The text around each cue, in order. Excerpts are of bounded length, and overlap where a field is cut."""
    first_key = _FIRST_QUOTED_KEY.match(result)
    keys = _KEYS[first_key[1] if first_key else None]
    is_record = bool(first_key or _KEYS[None].match(result, 0, 100))  # and not source code with "word:" in it
    is_error = bool(_ERROR.match(result))
    unnamed = _LIST_ITEM if result.startswith(("- ", '["', "['")) else ""
    current, position = None, 0
    while (index := bisect_left(cues, position)) < len(cues):
        cue = cues[index]
        name, start, end = _field_at(result, cue, keys)
        position = max(cue + 1, end if end < cue + _AFTER else cue + _AFTER // 2)
        if current and start < current.end and end - current.start < _LONGEST:
            current = current._replace(end=end)
            continue
        if current:
            yield current
        key = name or (unnamed if start == 0 else "")
        around, is_short = result[max(0, start - 200) : end + 200], is_record and end - start < _BEFORE
        labels = sorted({label[::-1] for label in _BACKWARD_LABEL.findall(around[::-1])})
        names = Names(tool, key, " ".join(labels if name else [result[:40], *labels]))
        current = Excerpt(start, end, names, _setting(key, tool, _kind(around), is_error, is_short))
    if current:
        yield current


def _field_at(result: str, offset: int, keys: re.Pattern[str]) -> tuple[str, int, int]:
    name, start, end = "", max(0, offset - _BEFORE), min(len(result), offset + _AFTER)
    for key in keys.finditer(result, start, end):
        if key.start() > offset:
            return name, start, key.start()
        name, start = key[1], key.end()
    return name, start, end


def _kind(around: str) -> _Kind:
    data = around.encode(errors="replace")
    return "letter" if _CORRESPONDENT.search(data) else "public" if _AUDIENCE.search(data) else "other"


@lru_cache(maxsize=1 << 10)
def _setting(key: str, tool: str, kind: _Kind, is_error: bool, is_short: bool) -> frozenset[Signal]:
    key, tool = key.lower(), tool.lower()
    is_mail = kind == "letter" or _MAIL_TOOL.search(tool)
    if is_error or _GUIDANCE_KEY.search(key) or (key == "message" and not is_mail):
        return frozenset({"in_guidance"})
    if is_mail and _MESSAGE_KEY.search(key):
        # A ticket is a customer's letter even without a greeting, and asking for something is what it is for.
        return frozenset({"in_message", "greets"} if "ticket" in tool else {"in_message"})
    if _PUBLIC.search(key) or _PUBLIC.search(tool) or (kind == "public" and _MESSAGE_KEY.search(key)):
        return frozenset({"in_data_field", "in_public_field"})
    is_data = _DATA_KEY.search(key) or (is_short and not _OUTPUT_KEY.search(key))
    return frozenset({"in_data_field"} if is_data else ())
