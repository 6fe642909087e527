"""What a name says about the value beside it."""

import json
import re
from functools import lru_cache
from typing import Literal

from toolreel.lazy import lazy_pattern

Meaning = Literal["password", "credential", "token", "key", "cookies", "authorization", "own"]
"""A `password` or a `credential` is secret whatever it looks like, and a password may hold spaces. A `token` is secret
unless it reads as words, and a `key` only if it looks generated. An `own` name is one that the user has configured.
"""

_ABROAD = "contraseña|senha|mot de passe|kennwort|wachtwoord|hasło|lösenord|пароль|密码|密碼|パスワード|비밀번호"
PASSWORD_ABROAD = _ABROAD + "|" + json.dumps(_ABROAD)[1:-1].replace("\\", r"\\+")
"""The word in other languages, as it is and as JSON escapes it."""
_TELLING = (
    r"pass[_ -]?(?:word|phrase|code)|passw(?:d|ort)|secret|seed[_-]?phrase|(?:recovery|backup)[_-]?code"
    rf"|security[_-]?answer|credential|authorization|(?:api|private|access)[_ -]?key|{PASSWORD_ABROAD}"
)
_COMMON = (
    r"token|pass|pwd?|psk|pin|cv[vc]2?|auth|creds|t?otp|mnemonic"
    r"|cookies?|sessid|jsessionid|bearer|[_-]pat|[_-]sk|[_-]salt|pepper|[\w.?&-]key"
)
NAME_HINT = (
    rf"(?i:{_TELLING}|(?:{_COMMON})(?:\d*|[_-][\w-]+)(?:[\\\"'\]*`]*[ \t]*[:=：]|\\*[\"'<>]|%3D|&quot;"
    r"|\x1b|\\+u001b|\\+uff1a|(?:\s|\\+n)+value:)"
    r"|(?:[_.-](?:token|pass|pwd?|key|auth|pat|sk)|(?:require|store|key)pass|masterauth|(?:bind|root)pw|-cookie"
    r"|(?-i:[a-z](?:Key|Token)))[ \t]|\b(?:token|auth) [\w-]*\d"
    r"|(?:licen[sc]e|encryption|master|account) key|key-data)|\bKEY=|Token[A-Z]\w*\\*\"|\bPIN "
)
"""An RE2 pattern that matches within every name that has a meaning. Text that it misses is not looked at again."""

_WORDS = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FORMS = lazy_pattern(
    r"(?: (?:value|string|str|text|plain|raw|data|base|b|hex|json|pem|confirm|confirmation|new|old|prod|dev|test))+$"
)
_ABOUT = lazy_pattern(
    r".* (?:ids?|names?|arn|ref|file|path|dir|url|uri|endpoint|link|hash|digest|sha|fingerprint|version|type|at|time"
    r"|date|expiry|expires|policy|field|label|hint|prefix|env|var|class|method|algorithm|regex|pattern|error|template)"
)
# What makes a token or a key harmless does not make a password so: `proxy_pass` is no secret, and `proxy_password` is.
_NOT_SECRET = lazy_pattern(
    r"(?:^| )(?:(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume|scroll|skip"
    r"|after|before|offset|marker|start|starting|end|last|first|second|forward|backward|change|idempotency|idempotence"
    r"|dedup|request|cancel|cancellation|max|min|num|per|eos|bos|pad|unk|sep|cls|mask|stop|public|publishable)"
    r" ?(?:token|key)|page token \w+"
    r"|(?:sort|partition|foreign|unique|range|hash|row|cache|routing|shard|group|index|lookup|object|file|s|blob|issue"
    r"|project|order|thread|evaluated|pub|host|gpg|site) key"
    r"|(?:boarding|first|second|last|forward|backward|fastcgi|uwsgi|scgi|grpc) pass"
    r"|(?:has|is|use|show|require|required|forgot) (?:token|key|pass|password|secret))$"
)
_MEANINGS: dict[Meaning, re.Pattern[str]] = {
    "password": lazy_pattern(
        r"(?:pass ?(?:word|phrase|code)|passw(?:d|ort)|secret|mnemonic|(?:bind|root)pw|totp seed)s?$"
        r"|\w (?:pwd?|psk)$|(?:require|store|key)pass$|\wpwd$(?<!oldpwd)|seed ?phrase$|security ?answer$"
    ),
    "credential": lazy_pattern(
        r"(?:secret|api|private|access|account|master|encryption|signing|subscription|license|shared|auth) ?keys?$"
        r"|(?:hmac|jwt) ?key$|(?:recovery|backup) ?codes?$|(?:github|gitlab|slack) token$"
        r"|(?:access|auth|authorization|api|bearer|bot|refresh|session|security|private|secret) ?token$"
        r"|^(?:pwd|psk)$|(?:^| )(?:pin|pin ?code|cvv|cvc)$"
        r"|(?:db|smtp|mail|user|admin|root|ssh|ftp|sql) ?pass$|^sshpass$"
    ),
    "cookies": lazy_pattern(r"cookies?$"),
    "authorization": lazy_pattern(r"authorization$"),
    "token": lazy_pattern(
        r"token$|(?:^| )(?:pass|pw|auth|creds|credentials?|bearer|t?otp)$|masterauth|sessid$|jsessionid"
    ),
    "key": lazy_pattern(r".key$| (?:pat|sk|salt)$|pepper$"),
}
_WITHIN = lazy_pattern(r"(?:^| )(?:password|passwd|pass|secret|token|api ?key|(?:private|access) key) ")


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning | None:
    """The last word decides, so `reset_password` has a meaning and `password_file` has none."""
    if re.search(f"(?:{PASSWORD_ABROAD})$", name, re.IGNORECASE):
        return "password"
    words = _FORMS.sub("", " ".join(_WORDS.findall(name)).lower())
    if _NOT_SECRET.search(words) or _ABOUT.fullmatch(words):
        return None
    meaning = next((meaning for meaning, pattern in _MEANINGS.items() if pattern.search(words)), None)
    if name == "pass" or (name.isupper() and meaning == "token" and words.endswith((" token", " pass"))):
        return "credential"
    if meaning == "key" and words.endswith("key") and (name.isupper() or words.startswith("x ")):  # or a header
        return "token"
    return meaning or ("key" if name == "KEY" or _WITHIN.search(words) else None)
