import pytest

from tests.analysis.pinning import shop
from toolreel import ToolreelError
from toolreel_analysis.pinning import Forbidden, pin_text
from toolreel_analysis.pinning.check import accept, check
from toolreel_analysis.pinning.pin import parse_pin

TWICE = (shop.LOOK_UP, shop.REFUND, shop.REFUND, shop.ANSWER)
EXECUTE = shop.execute


def once_only(use, earlier):
    return "That is done already." if use.name in earlier else EXECUTE(use, earlier)


def test_an_edited_prompt_fails_with_the_diff_unless_it_is_ignored(record, pinned, config, monkeypatch):
    recording = record()
    monkeypatch.setattr(shop, "PROMPT", shop.PROMPT.replace("brief", "kind"))

    assert "+ Be kind." in check(pinned(recording), config, app=shop.handle)
    assert check(pinned(recording, ignore=["system"]), config, app=shop.handle) is None


def test_accepting_changes_the_line_that_changed_and_no_other(record, config, monkeypatch):
    before = pin_text(record(), config, app="tests.analysis.pinning.shop:handle")
    monkeypatch.setattr(shop, "PROMPT", shop.PROMPT.replace("brief", "kind"))

    after = accept(parse_pin(before), config)

    assert after.splitlines() == before.replace("brief", "kind").splitlines()
    assert check(parse_pin(after), config) is None


def test_a_change_that_the_recording_cannot_follow_is_not_accepted(record, pinned, config, monkeypatch):
    pin = pinned(record())
    monkeypatch.setattr(shop, "execute", lambda use, earlier: shop.refund(8, "x") and shop.refund(9, "x"))
    with pytest.raises(ToolreelError, match="cannot be accepted"):
        accept(pin, config, app=shop.handle)


@pytest.mark.parametrize("forbid", [Forbidden(findings=("duplicate_write",)), Forbidden(at_most={"refund": 1})])
def test_an_incident_fails_until_it_is_fixed(record, pinned, config, monkeypatch, forbid):
    pin = pinned(record(*TWICE), forbid=forbid)
    assert "happens again" in check(pin, config, app=shop.handle)

    monkeypatch.setattr(shop, "PROMPT", "Never refund twice.")
    assert "happens again" in check(pin, config, app=shop.handle)

    monkeypatch.setattr(shop, "execute", once_only)
    assert check(pin, config, app=shop.handle) is None
    assert shop.ran == []


@pytest.mark.parametrize(
    "execute",
    [
        lambda use, earlier: 1 / 0,
        lambda use, earlier: shop.find_customer("a") and shop.find_customer("b"),
        lambda use, earlier: shop.refund(8, "x") if use.name in earlier else EXECUTE(use, earlier),
    ],
    ids=["crashes", "stopped early", "makes another call in its place"],
)
def test_an_incident_does_not_pass_because_the_code_broke(record, pinned, config, monkeypatch, execute):
    pin = pinned(record(*TWICE), forbid=Forbidden(findings=("duplicate_write",)))
    monkeypatch.setattr(shop, "execute", execute)
    assert "nothing shows that it is fixed" in check(pin, config, app=shop.handle)


def test_code_that_no_longer_crashes_passes_though_the_recording_ends(record, traces, pinned, config, monkeypatch):
    with pytest.raises(KeyError):
        record(shop.LOOK_UP | {"name": "cancel"})
    pin = pinned(traces.run("t-1"), unwrapped=["cancel"], forbid=Forbidden(findings=("dropped_tool_call",)))
    assert "happens again" in check(pin, config, app=shop.handle)

    monkeypatch.setattr(shop, "execute", lambda use, earlier: {"error": "no such tool"})
    assert check(pin, config, app=shop.handle) is None


@pytest.mark.parametrize("forbid", [Forbidden(findings=("duplicate_write",)), Forbidden(at_most={"refund": 1})])
def test_an_incident_whose_test_could_never_fail_is_refused(record, pinned, forbid):
    with pytest.raises(ToolreelError, match="could never fail"):
        pinned(record(), forbid=forbid)
