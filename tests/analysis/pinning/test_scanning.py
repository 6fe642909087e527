import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolreel_analysis.pinning import birth_dates, contacts, identifiers
from toolreel_analysis.pinning.scanning import Scanner

SCANNERS = {
    name: value
    for module in (birth_dates, contacts, identifiers)
    for name, value in vars(module).items()
    if isinstance(value, Scanner)
}
VALUES = [
    *("ana.silva@mail.example", "ana%40mail.example", "jörg@bücher.example", "+44 20 7946 0958", "(415) 555-0132"),
    *("(020) 7946 0958", "030/1234567", "+٤٤٢٠٧٩٤٦٠٩٥٨", "12\u00a034\u00a056", "1984-03-09", "9.3.1984"),
    *("September. 21st, 1984", "21st of September, 1984", "221B Baker Street", "4 Émile Zola Ave", "123-45-6789"),
    *("AB 12 34 56 C", "passport no. X12345", "DE89370400440532013000", "GB29 NWBK 6016 1331 9268 19", "8.8.4.4"),
    *("2001:db8::1", "2a00::1", "MY NAME IS Ana", "Mrs. Ana Silva", "Hi Ana,", "Regards,\nAna\n", "I’m Ana Silva"),
    *("Yes, this is Ana Silva.", "best,\\nÉva\\n", "MY NAME \u0130S Ayşe", "my name \u0131s Ayşe"),
]
FILLER = "Nothing to see here; " * 500


def places(matches):
    return [match.regs for match in matches]


@pytest.mark.parametrize("value", VALUES)
def test_a_value_is_found_wherever_it_lies_against_the_edge_of_a_block(value):
    for start in (0, *range(4000 - len(value), 4002), *range(5000 - len(value), 5002)):
        text = f"{FILLER[:start]} {value} {FILLER[:1200]}"
        expected = {name: places(scanner.pattern.finditer(text, start)) for name, scanner in SCANNERS.items()}

        assert any(expected.values())
        assert {name: places(scanner.finditer(text)) for name, scanner in SCANNERS.items()} == expected


@pytest.mark.parametrize("name", SCANNERS)
@given(st.lists(st.sampled_from([*VALUES, *" -.,(@7A\n\ud800", FILLER[:1990]]), max_size=12).map("".join))
def test_a_clue_hides_no_match(name, text):
    assert places(SCANNERS[name].finditer(text)) == places(SCANNERS[name].pattern.finditer(text))
