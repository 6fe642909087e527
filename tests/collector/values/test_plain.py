import dataclasses
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from uuid import UUID

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolreel.spans.keys import idempotency_key
from toolreel.values.plain import canonical, plain, render, revive

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def test_canonical_json_and_its_key_are_pinned():
    text = canonical({"b": [10.0, 0.5, 1e16, -0.0], "a": "é\n", "Z": None})
    assert text == '{"Z":null,"a":"é\\n","b":[10,0.5,10000000000000000,0]}'
    assert (
        idempotency_key("chat-9", "refund", text) == "a86ba7037e1f831eb0764fb2f2860e1d2b0b29660be04a086aee34fa1ccb9a13"
    )


@given(JSON)
def test_canonical_json_means_the_same_and_is_a_fixed_point(value):
    assert json.loads(canonical(value)) == value
    assert canonical(json.loads(canonical(value))) == canonical(value)
    assert canonical((value,)) == canonical([value])  # a tuple is walked, a list is not


def test_different_awkward_values_stay_different():
    circular, other = {}, [1]
    circular["self"] = circular
    other.append(other)
    values = [
        *(float("nan"), float("inf"), float("-inf"), None, "nan", True, 1),
        *(b"a", b"b", "a", "YQ==", "\ud800", "\ud801", "\\ud800"),
        *(datetime(2027, 1, 1, tzinfo=UTC), datetime(2027, 1, 2, tzinfo=UTC), "2027-01-01T00:00:00+00:00"),
        *(2**64, 2**64 + 1, 10**5000, 10**5000 + 1, circular, other, {1: "a", "1": "b"}, {1: "b", "1": "a"}),
    ]
    texts = [canonical({"value": value}) for value in values]
    assert len(set(texts)) == len(values)
    assert all(json.loads(text.encode()) for text in texts)


def test_equal_decimals_and_sets_are_equal():
    assert canonical(Decimal("10.50")) == canonical(Decimal("10.5")) != canonical(Decimal(105))
    assert canonical(Decimal(100)) == canonical(Decimal("1E+2")) != canonical(Decimal(1))
    assert canonical({"b", "a", 3}) == canonical({3, "a", "b"})


@pytest.mark.parametrize(
    "value",
    [
        "text",
        '"quoted"',
        b"\xff",
        "\ud800é",
        10**400,
        float("inf"),
        {"on": date(2027, 1, 2), "for": [timedelta(1)]},
        UUID(int=7),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_return_value_comes_back(value):
    text, is_json = render(value)
    assert (revive(json.loads(text)) if is_json else text) == value


def test_results_are_spaced_like_json_dumps():
    value = {"a": [1, 2.5, {"b": None}], "c": "x, y: z", "d": {}}
    assert render(value) == (json.dumps(value), True)


def test_models_dataclasses_and_enums_become_their_contents():
    class Size(StrEnum):
        SMALL = "s"

    @dataclasses.dataclass
    class Line:
        size: Size

    class Order(pydantic.BaseModel):
        lines: list[Line]

    assert plain(Order(lines=[Line(Size.SMALL)])) == {"lines": [{"size": "s"}]}


def test_iterators_broken_objects_and_deep_nesting_are_harmless():
    class Broken:
        def __repr__(self):
            raise RuntimeError

    items, deep = iter([1]), []
    for _ in range(5000):
        deep = [deep]
    assert "Broken" in canonical([items, Broken(), deep])
    assert list(items) == [1]


def test_a_densely_circular_value_is_spelled_out_once():
    people = [{"id": at} for at in range(30)]
    for person in people:
        person["friends"] = [other for other in people if other is not person]
    assert canonical(people).count('"id"') == len(people)
    assert plain([shared := [1], shared]) == [[1], [1]]


def test_an_array_is_kept_whole():
    numpy = pytest.importorskip("numpy")
    assert plain([numpy.int64(3), numpy.arange(2000)]) == [3, list(range(2000))]
