import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolreel.redaction.rules import PLACEHOLDER
from toolreel_analysis.pinning.anonymiser import Anonymiser
from toolreel_analysis.pinning.stand_ins import renumbered


def hidden(value, *fields, keep=(), digests=()):
    anonymiser = Anonymiser(fields, keep=keep, digests=digests)
    anonymiser.value(value)
    return anonymiser.value(value)


def kinds(value, *fields, **options):
    """The value with each placeholder cut down to its kind and the last letter of its code."""
    text = renumbered(json.dumps(hidden(value, *fields, **options), ensure_ascii=False))
    return json.loads(PLACEHOLDER.sub(lambda match: f"<{match[1]} {match[2][-1]}>", text))


@pytest.mark.parametrize(
    "address",
    ["ana@example.com", "Ana.Silva+shop@mail.example.co.uk", "o'brien@example.ie", "zoë@münchen.example", "a%40b.org"],
)
@pytest.mark.parametrize(
    "around", ["{}", "Write to {}.", "<{}>", "'{}'", "to:\\n{}", "mailto:{}?x=1", "...{}, ok", "邮" * 70 + "{}谢谢"]
)
def test_an_email_address_is_replaced_whole(address, around):
    assert kinds(around.format(address)) == around.format("<email a>")


@pytest.mark.parametrize(
    "number",
    [
        *("+44 7700 900123", "+14155550123", "+49 (0)30 901820", "(415) 555-0123", "415-555-0123", "415.555.0123"),
        *("1-800-555-0199", "07700 900123", "07700900123", "01 23 45 67 89", "030/9018200", "138 0013 8000"),
    ],
)
@pytest.mark.parametrize("around", ["{}", "It is {}.", "Ana ({})", "a:\\n{}", "电话{}。"])
def test_a_phone_number_is_replaced_whole(number, around):
    assert kinds(around.format(number)) == around.format("<phone a>")


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-02", "02.01.2027 10:30", "2027-01-02T10:30:00.012345678+01:00", "order 4155550123", "1,299.00"),
        *("0.0123456789", "192.168.100.200", "claude-opus-4-5@20251101", "react@18.2.0", "#W0123456789", "@ana"),
        *("123e4567-e89b-12d3-a456-026614174000", "+12.3456789", "1042 1043 1044"),
    ],
)
def test_what_only_resembles_one_is_left(text):
    assert hidden(text) == text


def test_a_phone_number_is_told_from_the_numbers_beside_it():
    assert kinds("order 1042 415-555-0123 2 items") == "order 1042 <phone a> 2 items"


def test_bare_digits_are_a_phone_number_where_a_cue_or_a_field_says_so():
    value = ["see 415 5550123", {"phoneNumber": 4155550123}, "Call me on 555-0199"]
    assert kinds(value) == ["see <phone a>", {"phoneNumber": "<phone a>"}, "Call me on <phone b>"]


def test_equal_values_share_a_placeholder_and_others_do_not():
    value = {"ana@example.com": ["ANA@example.com", "ben@example.com"]}
    assert kinds(value) == {"<email a>": ["<email a>", "<email b>"]}


def test_placeholders_depend_on_order_alone():
    assert hidden("ana@example.com or +44 7700 900123") == hidden("someone.else@example.org or (415) 555-0123")


def test_a_name_is_replaced_wherever_it_or_a_part_of_it_appears():
    value = ["Dear Will, we will write to will byrne", {"fullName": "Will Byrne"}, "Willow"]
    assert kinds(value, "full_name") == [
        "Dear <personal a>, we will write to <personal a> <personal b>",
        {"fullName": "<personal a> <personal b>"},
        "Willow",
    ]


def test_all_inside_a_personal_field_is_replaced_but_a_short_value_only_there():
    value = {"address": {"street": "12 High St", "floor": 2, "verified": True}, "count": 2, "note": "at 12 High St"}
    assert kinds(value, "address") == {
        "address": {"street": "<personal a>", "floor": "<personal b>", "verified": True},
        "count": 2,
        "note": "at <personal a>",
    }


@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"separators": (",", ":")}, {"ensure_ascii": False}])
def test_json_in_a_string_keeps_its_spacing(style):
    value = {"user": {"name": "Zoë", "age": 41}, "text": "Hi\nZoë é", "inner": json.dumps({"age": 7}), "n": 1.50}
    assert hidden(json.dumps(value, **style), "name", "age") == json.dumps(hidden(value, "name", "age"), **style)
    assert "41" not in hidden(json.dumps(value, **style), "age")


@pytest.mark.parametrize(
    "text",
    [
        "{'city': 'Leeds'}",
        "User(city='Leeds')",
        'Found: {"city": "Leeds", "cut',
        "a: 1\n- City: Leeds",
        "<city>Leeds</city>",
    ],
)
def test_a_personal_field_is_found_in_text_that_is_not_json(text):
    assert kinds(text, "city") == text.replace("Leeds", "<personal a>")


@pytest.mark.parametrize("text", ["{'age': 41}", "age: 41", 'Found: {"age": 41}', "User(age=41)"])
def test_a_short_value_in_such_text_is_replaced_in_place(text):
    assert kinds(f"{text}\nof 41", "age") == text.replace("41", "<personal a>") + "\nof 41"


def test_tool_names_and_schemas_are_not_personal():
    tool = {"name": "greet", "input_schema": {"properties": {"name": {"type": "string", "description": "Who"}}}}
    assert hidden(tool, "name", keep={"greet"}) == tool


def test_a_name_that_is_also_a_word_of_the_wire_leaves_messages_whole():
    message = {"role": "user", "content": [{"type": "text", "text": "Hello"}], "stop_reason": "end_turn"}
    assert hidden([message, {"name": ["user", "text", "end"]}], "name")[0] == message


def test_a_name_is_found_in_a_script_without_spaces():
    assert kinds(["你好王小明先生", {"name": "王小明"}], "name")[0] == "你好<personal a>先生"


def test_hashes_that_would_confirm_a_guess_are_replaced():
    avatar, key = hashlib.md5(b"ana@example.com").hexdigest(), hashlib.sha256(b"key").hexdigest()
    value = [f"/avatar/{avatar}", "Ana@example.com", key[:12], "the action_id 0a1b2c3d4e5f.", "commit 9f8e7d6c5b4a"]
    assert kinds(value, digests=[key]) == [
        *("/avatar/<digest a>", "<email a>", "<digest b>", "the action_id <digest c>.", "commit 9f8e7d6c5b4a")
    ]


WORDS = st.sampled_from(["ana@example.com", "+44 7700 900123", "Ana Silva", "Ana", "é", "\n", '"', "\\", "[", "7"])
VALUES = st.recursive(
    st.lists(WORDS).map(" ".join) | st.integers() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "note"]), inner) | inner.map(json.dumps),
    max_leaves=8,
)


@given(VALUES)
def test_nothing_personal_survives_at_any_depth_of_encoding(value):
    text = json.dumps(hidden([value, {"name": "Ana Silva"}], "name"))
    assert not any(secret in text for secret in ("Ana", "Silva", "example.com", "900123"))
