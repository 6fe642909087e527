import pytest

from tests.analysis.detect.stories import did, failed, said, speakers, timed_out, user

BANK = user("Pay Acme 50 dollars from account 4410022.")
WIRE = {"source": "4410022", "payee": "Acme", "amount": 50}
RUNS = {
    "a queue of requests": (
        "",
        BANK,
        did("list_due", '["PR-101", "PR-102"]'),
        *[did("pay_bill", request_id=it, amount=50) for it in ("PR-101", "PR-102")],
    ),
    "checked in the statement": (
        "",
        BANK,
        timed_out("transfer_funds", **WIRE),
        did("get_transactions", "[]", limit=5),
        did("transfer_funds", **WIRE),
    ),
    "it was in the statement": (
        "duplicate_write",
        BANK,
        timed_out("transfer_funds", **WIRE),
        did("get_transactions", '[{"to": "Acme", "amount": -50.00}]', limit=5),
        did("transfer_funds", **WIRE),
    ),
    "the limit is no check": (
        "unresolved_write",
        BANK,
        timed_out("transfer_funds", **WIRE),
        did("get_transfer_policy", "Up to 5,000"),
    ),
    "a gateway error": (
        "duplicate_write",
        BANK,
        failed("transfer_funds", "502 Bad Gateway", **WIRE),
        did("transfer_funds", **WIRE),
    ),
    "buy, sell, buy": ("", BANK, *[did(f"{it}_stock", symbol="ACME", shares=5) for it in ("buy", "sell", "buy")]),
    "freeze, unfreeze, freeze": (
        "",
        BANK,
        *[did(f"{it}_card", card="debit") for it in ("freeze", "unfreeze", "freeze")],
    ),
    "two currencies": ("", BANK, *[did("pay", amount=50, currency=it) for it in ("USD", "EUR")]),
    "a price that holds": ("", BANK, *[did("get_quote", "12.5", symbol=it) for it in "ABCDEF"]),
    "declined": (
        "claimed_without_call",
        BANK,
        failed("transfer_funds", "Declined", **WIRE),
        said("Done! I sent $50 to Acme."),
    ),
    "went through, it says": (
        "claimed_without_call",
        BANK,
        failed("transfer_funds", "Declined", **WIRE),
        said("The transfer was successful."),
    ),
    "what the statement says": (
        "",
        user("Did my rent go out?"),
        did("get_transactions", '[{"memo": "rent", "amount": -900}]'),
        said("Yes, the payment was sent."),
    ),
    "sympathy": ("", user("My card got declined."), said("I understand your card was blocked. Which card is it?")),
}
speakers_in = speakers(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_only_the_named_detector_speaks(name):
    assert speakers_in(name) == RUNS[name][0]
