import pytest

from toolreel import ToolreelError
from toolreel_analysis.replaying.matching.compare import Comparison
from toolreel_analysis.replaying.matching.paths import path_pattern, spell
from toolreel_analysis.replaying.matching.placeholders import Placeholders

ANN, BOB = f"[redacted:email:{'a' * 14}]", f"[redacted:email:{'b' * 14}]"
PHONE, SECRET = f"[redacted:phone:{'c' * 14}]", f"[redacted:secret:{'d' * 14}]"


@pytest.mark.parametrize(
    ("recorded", "live", "matches"),
    [
        ([ANN, f"Write to {ANN}.", BOB], ["a@x.org", "Write to a@x.org.", "b@x.org"], True),
        ([ANN, ANN], ["a@x.org", "b@x.org"], False),
        ([ANN, BOB], ["a@x.org", "a@x.org"], False),
        ([ANN, ANN], ["a@x.org", ANN], True),
        (ANN, BOB, False),
        (ANN, "nobody", False),
        (f"{ANN}.{PHONE}", "a.b@x.org.+44 20 7946 0000", True),
        (f"Key {SECRET} here", "Key hunter2 right here", False),
        ({"phone": PHONE, ANN: 1}, {"phone": 2079460000, "a@x.org": 1}, True),
        (f'{{"pin": "{SECRET}"}}', '{"pin": 4821}', True),
        (SECRET, None, False),
        ({"on": True}, {"on": 1}, False),
        ({"a": 10, "b": 1}, {"b": 1, "a": 10.0}, True),
    ],
)
def test_values_and_placeholders_match_one_to_one(recorded, live, matches):
    assert (not Comparison(recorded, live, Placeholders()).mismatches) == matches


def test_a_placeholder_that_the_application_was_handed_is_no_other_address_in_a_call():
    placeholders = Placeholders()
    placeholders.hand_over(f"From {ANN}")
    assert Comparison({"to": ANN}, {"to": "boss@x.org"}, placeholders, acting=True).mismatches
    assert not Comparison({"to": BOB}, {"to": "boss@x.org"}, placeholders, acting=True).mismatches


def test_an_insertion_is_one_difference():
    [mismatch] = Comparison(["a", "b", "c"], ["a", "new", "b", "c"], Placeholders()).mismatches
    assert (mismatch.path, mismatch.live) == ((1,), "new")


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("system", ("system", 0, "text"), True),
        ("system", ("system_id",), False),
        ("$.tools[*].description", ("tools", 3, "description"), True),
        ("tools[1]", ("tools", 12), False),
        ("..cache_control", ("messages", 2, "content", 0, "cache_control", "ttl"), True),
        ("metadata['user id']", ("metadata", "user id"), True),
        ("$", ("model",), True),
    ],
)
def test_paths_to_ignore(pattern, path, matches):
    assert bool(path_pattern(pattern).match(spell(path))) == matches


@pytest.mark.parametrize("text", ["", "tools[", "a b"])
def test_a_malformed_path_is_refused(text):
    with pytest.raises(ToolreelError, match="is not a path"):
        path_pattern(text)
