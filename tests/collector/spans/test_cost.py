import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolreel.spans.cost import Usage, cost_of

TOKENS = st.integers(0, 150_000)


@given(st.sampled_from(["claude-sonnet-5-6", "claude-sonnet-4-5", "gpt-4o", "gpt-5.4"]), TOKENS, TOKENS, TOKENS, TOKENS)
def test_cached_rates_give_the_librarys_price(model, fresh, read, written, output):
    usage = genai_prices.Usage(
        input_tokens=fresh + read + written,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=written // 3,
        output_tokens=output,
        web_searches=2,
    )
    expected = float(genai_prices.calc_price(usage, model).total_price)
    assert cost_of(model, Usage(fresh, read, written, output, written // 3, 2)) == pytest.approx(expected)


def test_what_is_unknown_has_no_cost():
    assert cost_of("our-own-model", Usage(10, 0, 0, 10)) is None
    assert cost_of("claude-sonnet-5-6", Usage()) is None


def test_bedrock_ids_and_fast_mode_are_priced():
    usage = Usage(1000, 0, 0, 1000)
    assert cost_of("us.anthropic.claude-sonnet-4-6", usage) > 0
    assert cost_of("claude-opus-5-6", usage._replace(variant=(("speed", "fast"),))) > cost_of("claude-opus-5-6", usage)
