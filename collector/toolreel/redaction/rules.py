"""What counts as a secret. The patterns are RE2, so no text can make them slow."""

import re
from collections.abc import Callable
from typing import NamedTuple

from toolreel.lazy import lazy_pattern
from toolreel.redaction.values import looks_generated, stands_for_something

PLACEHOLDER = re.compile(r"\[redacted:([a-z0-9_]+):([a-z]{14})\]")

_START = r"(?:\b|_|\\[nrt]|%[0-9A-F]{2})"  # a word boundary, also inside escaped or URL-encoded text
_PORT = re.compile(r"\d+[?#,]")  # as in http://host:8080?to=ann@example.com


class Rule(NamedTuple):
    """The first group of `pattern`, or else its whole match, is a secret if `confirm` agrees."""

    kind: str
    pattern: str
    confirm: Callable[[str], bool] | None = None


_ISSUERS = lazy_pattern(
    r"4\d{12}(\d{3}){0,2}"  # Visa
    r"|(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(0[0-5]|[689]\d)\d{11}(\d\d)?"  # Diners Club
    r"|(6011|64[4-9]\d|6[25]\d\d|35[2-8]\d)\d{12,15}"  # Discover, UnionPay, JCB
)


def _is_card(text: str) -> bool:
    digits = text.replace(" ", "").replace("-", "")
    if _ISSUERS.fullmatch(digits) is None:
        return False
    doubled = [sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))]
    return sum(doubled) % 10 == 0


def _is_long_card(text: str) -> bool:
    """Nineteen digits in groups, unless they are a card and its security code, which must keep its placeholder."""
    return _is_card(text) and not _is_card(text[:-4])


def _looks_random(text: str) -> bool:
    return any(map(str.isdigit, text)) or not (text.islower() or text.isupper())


def _is_password(text: str) -> bool:
    return not _PORT.match(text) and not stands_for_something(text)


_QUOTE = r"\\*['\"]"
_QUOTED = r"(?:\\*'([^'\n]*[^'\n\\])\\*'|\\*\"([^\"\n]*[^\"\n\\])\\*\")"
_BARE = r"([^\s'\"\\]+)"
_ARGUMENT = rf"(?:{_QUOTED}|{_BARE})"
_USER_AND_PASSWORD = rf"(?:{_QUOTE}[^\s:'\"]*:([^'\"\n\\]+)|[^\s:'\"]*:{_ARGUMENT})"
_OPTIONS = r" (?:(?:[^\n|;]|\\\n)*? )?"  # the rest of one command
_ROUTER_SETTING = (
    r"(?:(?:enable|username \S+(?: privilege \d+)?) (?:password|secret)(?: \d)?"
    r"|(?:password|key) [07]|snmp-server community)"
)

_KEYS = (
    r"sk-ant-[\w-]{8,}",
    r"[sr]k_(?:live|test)_\w{10,}",
    r"whsec_\w{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}",
    r"ya29\.[\w-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}",
    r"(?:gl(?:rt|dt|ptt|cbt)-|hv[sbr]\.|GOCSPX-|sq0(?:atp|csp)-|dckr_pat_|pypi-AgE|xapp-\d-|ATATT3|1//0)[\w.=-]{20,}",
    r"(?:shp(?:at|ss|ca|pa)_|do[opr]_v1_|lin_api_|ntn_|sbp_|r8_|pplx-|xai-|nvapi-|tvly-|glsa_|lsv2_(?:pt|sk)_)\w{30,}",
    r"(?:PMAK-|sntry[su]_|xkeysib-|pcsk_|AGE-SECRET-KEY-1|dp\.(?:pt|st)\.)[\w-]{30,}",
    r"dapi[0-9a-f]{32}",
    r"\d{8,10}:AA[\w-]{33}",
)

BUILT_IN = (
    Rule(
        "private_key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r"(?:(?s:.*?)-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|(?:[\s\w+/=]|\\[nr])*)",
    ),
    Rule("api_key", rf"{_START}({'|'.join(_KEYS)})"),
    Rule("api_key", r"(?:^|[^\w+/-]|\\[nrt])(AIza[\w-]{35})\b"),
    Rule("api_key", r"(?:^|[^\w-]|\\[nrt])(sk-[\w-]{20,})", _looks_random),
    Rule("token", rf"{_START}(eyJ[\w-]{{8,}}\.eyJ[\w-]{{4,}}\.[\w-]*)"),
    Rule("token", rf"{_START}(?i:bearer) ([\w.~+/-]{{16,}}=*)", _looks_random),
    Rule("token", r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/(?:\w+/)+([\w-]{16,})"),
    Rule("secret", r"[a-z0-9]://[^\s:/@\"\\\[]*:([^\s/\"\\]+)@", _is_password),
    Rule("secret", r"[a-z]://(\w{20,})@", looks_generated),
    Rule("secret", r"\w:([^\s:\"\\]+)@(?:tcp|unix)\(", _is_password),
    Rule("secret", r"(?i:[?&;](?:sig|(?:x-amz-|x-goog-)?signature)=)([\w.~+/%-]{12,}=*)", _looks_random),
    Rule("secret", r"(?:, ?Signature=|Digest [^\n]*response=\\*\")([0-9a-f]{32,})"),  # of an Authorization header
    Rule("secret", rf"{_START}(?i:session|sessionid|\w+\.sid)[=\t]([\w.%+/=-]{{16,}})", looks_generated),  # a cookie
    Rule("secret", rf"(?i:identified (?:with \w+ )?by) (?:{_QUOTED}|(\w*\d\w*)|(\w+);)", _is_password),
    Rule("secret", rf"(?:PASSWORD\(|SET PASSWORD FOR \S+ = ){_QUOTED}", _is_password),
    Rule("secret", rf"<input [^<>]*={_QUOTE}password{_QUOTE}[^<>]* value={_QUOTED}", _is_password),
    Rule("secret", rf"(?:[aA]uth ?= ?|Auth|Credential|\.login)\({_QUOTE}[^\s'\"]+{_QUOTE}, ?{_QUOTED}", _is_password),
    Rule("secret", rf"curl{_OPTIONS}(?:-[uU] ?|--(?:proxy-)?user[ =]){_USER_AND_PASSWORD}", _is_password),
    Rule("secret", rf"curl{_OPTIONS}-b (?:{_QUOTE})?[\w.-]+=([^\s;'\"\\]+)", _is_password),
    Rule("secret", rf"echo (?:-n )?{_ARGUMENT} ?\| ?[^\n|]*(?:--password-stdin|sudo -S)", _is_password),
    Rule("secret", rf"ConvertTo-SecureString (?:-String )?{_QUOTED}", _is_password),
    Rule("secret", r"(?:sqlplus |oracle:thin:)\w+/([^\s@\"\\]+)@", _is_password),
    Rule("secret", rf"(?:mysql|mariadb)\w*{_OPTIONS}-p{_ARGUMENT}", _is_password),
    Rule("secret", rf"(?:sshpass -p ?|(?:(?:docker|podman|az) login|mongo\w*){_OPTIONS}-p ){_ARGUMENT}", _is_password),
    Rule("secret", rf"(?:redis-cli{_OPTIONS}-a|sqlcmd{_OPTIONS}-P|ldap\w+{_OPTIONS}-w) {_ARGUMENT}", _is_password),
    Rule("secret", rf"(?:-pass\w* pass:|smbclient{_OPTIONS}-U \S+%|zip{_OPTIONS}-P ){_ARGUMENT}", _is_password),
    Rule("secret", rf"(?:htpasswd -\w*b\w* \S+ \S+|gh secret set{_OPTIONS}(?:-b|--body)) {_ARGUMENT}", _is_password),
    Rule("secret", rf"echo {_USER_AND_PASSWORD}(?:{_QUOTE})? ?\| ?(?:sudo )?chpasswd", _is_password),
    Rule("secret", rf"(?m:^|\\n|\") *{_ROUTER_SETTING} {_BARE}(?m:$|\r|\\[nr]|\"| R[OW]| role)", _is_password),
    Rule("secret", r"(?m:^|\\n|\")[\w.*-]+:[56]432:[\w*-]+:[\w-]+:([^\s\"\\]+)", _is_password),  # a line of .pgpass
    # Not after a decimal point: the digits of a float are no card.
    Rule("card", r"(?:^|[^\w.]|_|\D\.|\\[nrt]|%[0-9A-F]{2})([2-6]\d{12,18})(?:\b|_)", _is_card),
    Rule("card", rf"{_START}([2-6]\d{{3}}(?:[ -]\d{{4}}){{3}}|3\d{{3}}[ -]\d{{6}}[ -]\d{{4,5}})\b", _is_card),
    Rule("card", rf"{_START}([346]\d{{3}}(?:[ -]\d{{4}}){{3}}[ -]\d{{3}})\b", _is_long_card),
)
