import json
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolreel import ToolreelError
from toolreel.config import load_config
from toolreel.redaction.known import learn_credential
from toolreel.redaction.redactor import Redactor
from toolreel.redaction.rules import PLACEHOLDER
from toolreel.values.plain import plain, revive

# Put together here, so that no secret scanner takes this file for a leak.
SECRETS = [
    "sk-" + "ant-api03-Zx81kQ_vTmN4-aa",
    "sk-" + "proj-4fJq81LmZx0aPw7RtYb2",
    "sk_" + "live_51Hq8ZkLmNo2",
    "AKIA" + "IOSFODNN7EXAMPLE",
    "ghp_" + "a1B2" * 9,
    "xoxb-" + "1234-5678-abcdEFGH",
    "AIza" + "Sy" + "x1Y" * 11,
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\nAAAA\n-----END RSA PRIVATE KEY-----",
    "4242424242424242",
    "5555 5555 5555 4444",
    "3782-822463-10005",
]


@pytest.fixture
def redactor():
    return Redactor(lambda: b"key").for_run(isolated=True)


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_gets_one_placeholder_however_deeply_it_is_escaped(redactor, secret):
    placeholder = redactor.text(secret)
    assert PLACEHOLDER.fullmatch(placeholder)
    assert redactor.text(f"é\n{secret}, {secret}.") == f"é\n{placeholder}, {placeholder}."
    nested = json.dumps({"content": json.dumps({"note": f"see\n{secret}"})})
    assert json.loads(json.loads(redactor.json(nested.encode()))["content"]) == {"note": f"see\n{placeholder}"}


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424241",
        "1234567812345670",
        "0.4242424242424242",
        "order 1735689600000 of 2027-01-02",
        "task-management-for-distributed-teams",
        "the bearer of-bad-news-and-other-things",
        '{"max_tokens": 100, "page_token": "abc123", "token": "ETH", "password": {"type": "string"}}',
    ],
)
def test_what_only_resembles_a_secret_is_kept(redactor, text):
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Basic dXNlcjpwdzEyMw==",
        "postgresql://app:pw123@db/x",
        "https://x.test/?api_key=pw123456789012",
        "https://x.test/?a=1&token=pw123456789012",
        "{'password': 'pw123'}",
    ],
)
def test_a_secret_is_known_by_its_surroundings(redactor, text):
    redacted = redactor.text(text)
    assert "pw123" not in redacted
    assert "dXNl" not in redacted


@given(st.lists(st.sampled_from([*SECRETS, '"password": "', "Bearer ", "x://u:", "@", '"', " ", "\n", "é", "abc123"])))
def test_redaction_is_idempotent(pieces):
    redactor = Redactor(lambda: b"key").for_run(isolated=True)
    once = redactor.text(" ".join(pieces))
    assert redactor.text(once) == once


def test_placeholders_depend_on_the_secret_and_the_key(redactor):
    assert len({redactor.text(secret) for secret in SECRETS}) == len(SECRETS)
    assert redactor.text("4242 4242 4242 4242") == redactor.text("4242424242424242")
    assert Redactor(lambda: b"other").text(SECRETS[0]) != redactor.text(SECRETS[0])


def test_json_stays_json_when_a_card_is_a_number(redactor):
    text = '{"a": "\\" 4242424242424242", "card": 4242424242424242}'
    assert json.loads(redactor.text(text)) == json.loads(redactor.json(text.encode()))


def test_a_password_argument_is_replaced_from_then_on(redactor):
    password = 'co"rrect horse 9'
    placeholder = json.loads(redactor.json(json.dumps({"new_password": password}).encode(), arguments=True))[
        "new_password"
    ]
    assert redactor.text(f"set to {password}!") == f"set to {placeholder}!"
    assert json.loads(redactor.text(json.dumps([password]))) == [placeholder]


def test_a_weak_password_counts_only_as_a_word_of_its_own_run():
    shared = Redactor(lambda: b"key")
    run = shared.for_run()
    run.json(b'{"password":"user"}', arguments=True)
    message = json.loads(run.json(b'{"role":"user","content":"users say user"}'))
    assert message == {"role": "user", "content": f"users say {run.placeholder('secret', 'user')}"}
    assert shared.for_run().text("user") == "user"


def test_the_config_adds_patterns_and_fields(tmp_path):
    (tmp_path / "toolreel.toml").write_text("[redaction]\nfields = ['ssn']\npatterns.badge = 'badge \"(\\d+)\"'")
    redacted = json.loads(Redactor.from_config(load_config()).json(b'{"SSN":"078-05","note":"badge \\"77\\""}'))
    assert [kind for kind, _ in PLACEHOLDER.findall(str(redacted))] == ["secret", "badge"]


def test_a_bad_pattern_is_named(tmp_path):
    (tmp_path / "toolreel.toml").write_text("[redaction.patterns]\nbadge = '(?<=x)'")
    with pytest.raises(ToolreelError, match="'badge' is not valid RE2"):
        Redactor.from_config(load_config())


def test_processes_on_one_state_share_the_key(store):
    first, second = (Redactor.from_config(load_config(store=store)) for _ in range(2))
    assert first.text(SECRETS[0]) == second.text(SECRETS[0])
    assert not store.exists()


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ({"headers": {"Authorization": "Basic dXNlcjpwdzEyMw=="}}, "dXNl"),
        ({"type": "mcp", "authorization": "q8Zr1v0KpL3mN7xW2yB5tC9d"}, "q8Zr"),
        ({"content": '{"token": "q8Zr1v0KpL3mN7xW"}'}, "q8Zr"),
        ({"$object": "Login(user='ann', password='tulips')"}, "tulips"),
        ('cat .env\nDB_PASSWORD="tulips"', "tulips"),
        ("curl -H 'x-api-key: q8Zr1v0KpL3mN7xW'", "q8Zr"),
        ({"password": b"tulips"}, "dHVsaXBz"),
        ("expires 2027 4242 4242 4242 4242", "4242"),
        ("card%3D4242424242424242", "4242"),
        ("4242424242424242_visa.pdf", "4242"),
        ("6205 5000 0000 0000 004", "6205"),
        ({"card": 4242424242424242.0}, "4242"),
    ],
)
def test_a_secret_is_found_however_a_program_spells_it(redactor, value, secret):
    once = redactor.json(json.dumps(plain(value)).encode())
    assert secret not in once.decode()
    assert redactor.json(once) == once


def test_a_key_in_bytes_is_replaced_and_the_rest_kept(redactor):
    redacted = redactor.json(json.dumps(plain(b"\xff\xfe KEY=" + SECRETS[0].encode())).encode())
    assert revive(json.loads(redacted)) == b"\xff\xfe KEY=" + redactor.text(SECRETS[0]).encode()


@pytest.mark.parametrize(
    "value",
    [
        {"pwd": "/home/ann/project"},
        {"pin": 13},
        {"has_password": 1, "is_secret": "false", "password": "********"},
        {"authorization": "Approved by the manager on Monday"},
        {"url": "http://localhost:8080?to=ann@example.com"},
    ],
)
def test_ordinary_values_under_suspect_names_are_kept(redactor, value):
    text = json.dumps(value)
    assert (redactor.text(text), redactor.json(text.encode(), arguments=True)) == (text, text.encode())


@pytest.mark.parametrize("key", ["sk-1234", "qWeRtYuIop", "90817263"])
def test_a_short_client_key_is_replaced_however_many_secrets_follow(key):
    shared = Redactor(lambda: b"key")
    learn_credential(key)
    run = shared.for_run()
    run.learn("mine-2027")
    shared.for_run().json(json.dumps([{"password": f"other-{at}"} for at in range(1500)]).encode())
    assert PLACEHOLDER.sub("_", run.text(f"{key} mine-2027 other-1400")) == "_ _ _"


def test_a_short_id_is_redacted_only_for_a_sure_secret(redactor):
    redactor.learn("1234")
    redactor.learn("sk-5678")
    names = [PLACEHOLDER.sub("_", redactor.name(name)) for name in ("1234", "sk-5678", "378282246310005")]
    assert names == ["1234", "_", "_"]


@pytest.mark.parametrize("spell", [repr, json.dumps, quote_plus])
def test_a_known_password_is_found_in_any_spelling_inside_json(redactor, spell):
    redactor.learn(password := 'it\'s "é" tulips')
    assert b"tulips" not in redactor.json(json.dumps([spell(password)], ensure_ascii=False).encode())


def test_json_too_deep_to_walk_is_still_redacted(redactor):
    redacted = redactor.json(b"[" * 700 + b"4242424242424242" + b"]" * 700)
    assert PLACEHOLDER.fullmatch(json.loads(redacted[700:-700]))
