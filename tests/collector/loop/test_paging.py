import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolreel
from tests.collector.loop.kit import cursor_of, execute, fates
from toolreel.loop import Toolbox
from toolreel.loop.paging import paginate
from toolreel.redaction.redactor import Redactor
from toolreel.testing import call


def returning(value, **contract):
    @toolreel.tool(**{"side_effect": "read"} | contract)
    def fetch():
        return value

    return Toolbox([fetch])


def all_pages(toolbox):
    """Each page is asked for in a run of its own, as another worker would."""
    pages = [execute(toolbox, call("fetch"), conversation_id="c")[0]["content"]]
    while cursor := cursor_of(pages[-1]):
        pages.append(execute(toolbox, call("read_more", cursor=cursor), run_id=None, conversation_id="c")[0]["content"])
    return pages


def test_a_long_list_comes_in_whole_items_inside_the_rest_of_the_result():
    orders = [{"id": n, "note": "x" * 50} for n in range(400)]
    pages = all_pages(returning({"total": 400, "orders": orders}))
    assert max(map(len, pages)) <= 8000
    results = [json.loads(page)["result"] for page in pages]
    assert {it["total"] for it in results} == {400}
    assert [order for it in results for order in it["orders"]] == orders


def test_long_text_comes_in_order():
    text = "".join(f"line {n}\n" for n in range(400))
    assert "".join(page.rpartition("\n\n")[0] for page in all_pages(returning(text, max_chars=1000))) == text


def test_a_cursor_works_outside_any_run():
    toolbox, use = returning("x" * 9000), {"id": "toolu_1"}
    cursor = cursor_of(toolbox.execute([call("fetch") | use])[0]["content"])
    assert fates(toolbox.execute([call("read_more", cursor=cursor) | use])) == ["ok"]


def test_dates_and_decimals_reach_the_model_as_strings():
    [page] = all_pages(returning({"due": date(2027, 1, 31), "total": Decimal("1.50")}))
    assert page == '{"due": "2027-01-31", "total": "1.50"}'


def test_a_result_that_fits_is_untouched():
    assert all_pages(returning("x" * 8000)) == ["x" * 8000]
    assert all_pages(returning("x" * 9000, max_chars=None)) == ["x" * 9000]


_JSON = st.recursive(
    st.integers() | st.text(max_size=30).map(lambda text: text * 20),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.text(max_size=4), inner, min_size=1),
    max_leaves=12,
)


@given(st.lists(_JSON, min_size=1, max_size=4) | st.fixed_dictionaries({"a": _JSON, "b": _JSON}))
def test_every_page_of_any_json_is_json_within_the_cap(value):
    text = json.dumps(value, ensure_ascii=False)
    pages = paginate(text, 500, lambda page: f"{'c' * 20}-p{page}", Redactor(lambda: b"key"))
    assert max(map(len, pages)) <= 500
    parsed = [json.loads(page) for page in pages]
    if "json_fragment" in parsed[0]:
        assert "".join(page["json_fragment"] for page in parsed) == text


def test_a_cursor_is_of_no_use_in_another_conversation():
    toolbox = returning("x" * 9000)
    cursor = cursor_of(all_pages(toolbox)[0])
    assert fates(execute(toolbox, call("read_more", cursor=cursor), conversation_id="d")) == ["not_found"]


@pytest.mark.parametrize("lead", range(215, 260, 11))
def test_a_page_never_ends_inside_a_secret(traces, lead):
    secret = "sk-ant-api03-" + "Zq7" * 20
    pages = all_pages(returning(f"{'.' * lead} {secret} {'.' * 400}", max_chars=500))
    assert any(secret in page for page in pages)
    assert "Zq7" not in str(traces.rows("SELECT result FROM spans"))


def test_the_repeat_of_a_long_write_stays_within_the_cap():
    results = execute(returning('"\n' * 9000, side_effect="write"), call("fetch"), call("fetch"))
    assert fates(results) == ["ok", "repeat"]
    assert max(len(it["content"]) for it in results) <= 8000
