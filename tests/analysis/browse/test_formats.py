import pytest

from toolreel_analysis.browse import formats


@pytest.mark.parametrize("show", [formats.count, formats.percent, formats.money, formats.duration, formats.size])
def test_unknown_is_not_zero(show):
    assert show(None) == formats.UNKNOWN != show(0)


def test_small_values_do_not_round_to_nothing():
    assert (formats.percent(0.0002), formats.money(0.0021), formats.duration(0.42)) == ("<0.1%", "$0.0021", "0.4 ms")


def test_json_is_indented():
    assert formats.pretty('{"a":"é"}') == '{\n  "a": "é"\n}'


@pytest.mark.parametrize(
    "text", ['{"a": 1, "a": 2}', "[0.12345678901234567890123]", "[" * 100_000, "{oops", "plain"], ids=len
)
def test_text_that_parsing_would_change_is_shown_as_it_is(text):
    assert formats.pretty(text) == text
