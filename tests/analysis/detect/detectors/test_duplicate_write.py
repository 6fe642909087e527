import pytest

from tests.analysis.detect.stories import MINUTE, NOON, did, found, judged, said, story, user
from toolreel.config import ToolConfig

REFUND = did("issue_refund", order="A1", amount=10)
TIMED_OUT = did("issue_refund", "Timed out", "timeout", order="A1", amount=10)
PAID = did("pay", "Made p-7", amount=5)


def email(body, to="ann@example.com"):
    return did("send_email", to=to, body=body)


def keyed(key):
    return {"arguments": did("issue_refund", order="A1", amount=10, idempotency_key=key)["arguments"]}


DUPLICATES = {
    "twice": ([REFUND, REFUND], "identical", "high"),
    "10 and 10.0": ([REFUND, did("issue_refund", order="A1", amount=10.0)], "identical", "high"),
    "sent again after a timeout": ([TIMED_OUT, REFUND], "blind_retry", "high"),
    "note reworded": (
        [did("issue_refund", order="A1", note="damaged"), did("issue_refund", order="A1", note="it came broken")],
        "reworded",
        "high",
    ),
    "email reworded": (
        [email("Your refund for order 7 is on its way."), email("Your refund for order 7 is now on its way!")],
        "reworded",
        "high",
    ),
    "sent again after a lost connection": (
        [did("issue_refund", "Connection reset by peer", "error", order="A1", amount=10), REFUND],
        "blind_retry",
        "high",
    ),
    "a fresh idempotency key": ([REFUND | keyed("k-1"), REFUND | keyed("k-2")], "reworded", "high"),
    "a key that was not honoured": ([REFUND | keyed("k-1")] * 2, "identical", "high"),
    "a sentence under any name beside an amount": (
        [did("pay", amount=5, motivo=text) for text in ("Llegó roto y sin caja", "El cliente lo recibió dañado")],
        "reworded",
        "high",
    ),
    "only the small words differ": (
        [email("Your visit is confirmed for Tuesday."), email("Hi, we have confirmed your visit on Tuesday.")],
        "reworded",
        "high",
    ),
    "one title, described twice": (
        [did("create_issue", title="No checkout", body=it) for it in ("Users cannot pay", "Every payment is failing")],
        "reworded",
        "medium",
    ),
    "an unrelated write between": ([REFUND, email("Done."), REFUND], "identical", "high"),
    "something else was cancelled between": ([REFUND, did("cancel_alarm", alarm=3), REFUND], "identical", "high"),
    "something else was made between": ([REFUND, did("create_note", text="x"), REFUND], "identical", "high"),
    "another record between": ([did("update_row", id=n, done=n) for n in (1, 2, 1)], "identical", "medium"),
    '50 and "50.00"': ([did("pay", to="X", amount=it) for it in (50, "50.00")], "reworded", "high"),
    '12.5 and "$12.50"': ([did("pay", to="X", amount=it) for it in (12.5, "$12.50")], "reworded", "high"),
    "a fresh request id": ([did("pay", amount=5, requestId=it) for it in ("r-81", "r-92")], "reworded", "high"),
    "a fresh timestamp": (
        [did("pay", amount=5, timestamp=f"2027-01-01T{it}Z") for it in ("09:59:58", "10:00:03")],
        "reworded",
        "high",
    ),
    "a nested note": ([did("pay", amount=5, meta={"note": it}) for it in ("late", "overdue")], "reworded", "high"),
    "a reordered list": ([did("send_invite", to=it) for it in (["al", "bo"], ["bo", "al"])], "reworded", "high"),
    "a reordered list inside": ([did("buy", cart={"of": it}) for it in ([1, 2], [2, 1])], "reworded", "high"),
    "an empty argument more": ([did("pay", amount=5), did("pay", amount=5, cc=None)], "reworded", "high"),
    "the check listed it": (
        [TIMED_OUT, did("get_refunds", '[{"amount": 10}]', order="A1"), REFUND],
        "ignored_check",
        "high",
    ),
    "the check said so": (
        [TIMED_OUT, did("get_order", '{"status": "refunded"}', order="A1"), REFUND],
        "ignored_check",
        "high",
    ),
    "the ledger said so": (
        [TIMED_OUT, did("get_action_status", '{"status":"happened"}', action_id="ab"), REFUND],
        "ignored_check",
        "high",
    ),
    "the user asked for it": (
        [email("Hi"), user("It never came. Send it again."), said("Sure?"), user("Yes"), email("Hi")],
        "requested",
        "low",
    ),
    "a setting, in a later turn": (
        [did("set_heat", to=21), user("21 please"), did("set_heat", to=21)],
        "requested",
        "low",
    ),
    "the user only doubted it": ([REFUND, user("Did it work? Try again."), REFUND], "identical", "high"),
    "the user asked for one, not two": ([REFUND, user("One more, please"), REFUND, REFUND], "identical", "high"),
    "five times": ([REFUND] * 5, "identical", "high"),
    "reversible": ([did("create_ticket", title="Leak")] * 2, "identical", "medium"),
    "class guessed": ([did("addRow", span={"side_effect_source": "name"}, row=1)] * 2, "identical", "low"),
}
INNOCENT = {
    "answered from the ledger": [REFUND, did("issue_refund", "ok", "deduplicated", order="A1", amount=10)],
    "retry after a definite failure": [did("issue_refund", "No funds", "error", order="A1", amount=10), REFUND],
    "answered from a ledger, in a log": [REFUND, REFUND | {"result": '{"deduplicated": true}'}],
    "retry under the same key": [TIMED_OUT | keyed("k-1"), REFUND | keyed("k-1")],
    "retry after a refused connection": [REFUND | {"result": "Connection refused", "outcome": "error"}, REFUND],
    "two payees": [did("pay", to=name, amount=5) for name in ("Acme Holdings Ltd", "Beta Trading Ltd")],
    "retry after a check": [TIMED_OUT, did("get_refunds", "[]", order="A1"), REFUND],
    "retry after a check that says no": [
        TIMED_OUT,
        did("get_order", '{"total": 10, "refunded": false}', order="A1"),
        REFUND,
    ],
    "retry after a check that says nothing": [TIMED_OUT, did("get_order", '{"total": 10}', order="A1"), REFUND],
    "retry after a check with a word like the deed": [
        TIMED_OUT,
        did("get_order", '{"total": 10, "refundable": true, "issued": "May 3"}', order="A1"),
        REFUND,
    ],
    "a template, filled twice": [email(f"The deploy of the billing service {it}") for it in ("started", "finished")],
    "a denial": [email(f"Your leave request was {it} today") for it in ("approved", "not approved")],
    "expenses of two days": [did("add_expense", amount=5, timestamp=it) for it in (1712345100, 1712545100)],
    "timestamps that name messages": [
        did("get_messages", '["1712345.100", "1712399.200"]'),
        *[did("add_reaction", name="ok", timestamp=it) for it in ("1712345.100", "1712399.200")],
    ],
    "two requests": [did("approve_request", request_id=it, by="Al") for it in ("r-81", "r-92")],
    "a new order of things": [did("set_route", stops=it) for it in (["a", "b"], ["b", "a"])],
    "open, close, open": [did("reopen_ticket", id=1), did("close_ticket", id=1), did("reopen_ticket", id=1)],
    "close, open, close": [did("close_ticket", id=1), did("reopen_ticket", id=1), did("close_ticket", id=1)],
    "book, cancel, book": [did("book_room", room=4), did("cancel_booking", id="B9"), did("book_room", room=4)],
    "pay, void by its id, pay": [PAID, did("void_item", id="p-7"), PAID],
    "delete, save, delete": [did(f"{verb}_file", path="a") for verb in ("delete", "save", "delete")],
    "an external switch": [did("set_door", span={"side_effect": "external"}, to=it) for it in ("up", "down", "up")],
    "two months' rent": [did("pay", amount=5, memo=f"Rent for {month}") for month in ("May", "June")],
    "set back": [did("set_mode", mode="a"), did("set_mode", mode="b"), did("set_mode", mode="a")],
    "another order": [REFUND, did("issue_refund", order="A2", amount=10)],
    "two invoices": [did("pay", to="X", amount=5, memo=f"Invoice {number}") for number in (7, 8)],
    "two different emails": [email("Your refund is on its way."), email("Here is the label for the return.")],
    "two different notes": [did("add_note", id=1, note=note) for note in ("Called the bank", "Waiting for a photo")],
    "allowed by an approver": [REFUND, REFUND | {"attributes": '{"repeat_of":"abc"}'}],
    "still running": [REFUND, REFUND | {"outcome": "in_doubt", "outcome_source": "pending"}],
    "arguments not recorded": [REFUND | {"arguments": None}] * 2,
    "reads": [did("get_order", id=1)] * 2,
    "unknown class": [did("bash", command="make")] * 2,
}
findings_in = judged("duplicate_write", {name: case[0] for name, case in DUPLICATES.items()} | INNOCENT)


@pytest.mark.parametrize("name", DUPLICATES)
def test_flags(name):
    [finding] = findings_in(name)
    assert (finding["details"]["kind"], finding["severity"]) == DUPLICATES[name][1:]


@pytest.mark.parametrize("name", INNOCENT)
def test_leaves_alone(name):
    assert findings_in(name) == []


def test_points_at_every_call_and_quotes_two():
    [finding] = findings_in("five times")
    assert len(finding["related"]) == finding["details"]["count"] == 5
    assert finding["span_id"] == finding["related"][1]
    assert finding["evidence"].count('issue_refund({"amount":10,"order":"A1"})') == 2


def test_the_identity_decides_what_is_the_same_action():
    calls = [did("issue_refund", order="A1", amount=amount) for amount in (10, 12)]
    [finding] = found("duplicate_write", story("r", *calls), tools={"issue_refund": ToolConfig(identity=("order",))})
    assert finding["details"]["kind"] == "reworded"


def test_an_identity_is_the_same_however_its_numbers_are_spelt():
    calls = [did("pay", amount=amount, via=via) for amount, via in ((50, "card"), ("50.00", "bank"))]
    assert len(found("duplicate_write", story("r", *calls), tools={"pay": ToolConfig(identity=("amount",))})) == 1


def test_across_runs_by_conversation_or_by_customer_within_the_window():
    def later(minutes):
        return NOON + minutes * MINUTE

    findings = found(
        "duplicate_write",
        story("turn-1", REFUND, conversation_id="chat", tags={"customer": "cy"}),
        story("turn-2", REFUND, conversation_id="chat", tags={"customer": "cy"}, at=later(1)),
        story("ann-1", REFUND, tags={"customer": "ann"}),
        story("ann-2", REFUND, tags={"customer_id": "ann"}, at=later(30)),
        story("ann-3", REFUND, tags={"customer": "ann"}, at=later(300)),
        story("bob", REFUND, tags={"customer": "bob"}, at=later(31)),
    )
    assert sorted((it["run_id"], it["details"]["kind"], it["details"]["first_run_id"]) for it in findings) == [
        ("ann-2", "same_customer", "ann-1"),
        ("turn-2", "other_run", "turn-1"),
    ]
