"""Calls that come once the run has ended: a habit passes, and a new one does not."""

import asyncio
import threading

import pytest

import toolreel
from tests.analysis.replaying.shop import TICKET, Shop
from toolreel_analysis import replay
from toolreel_analysis.pinning import pin_text
from toolreel_analysis.pinning.check import check
from toolreel_analysis.pinning.pin import parse_pin

TITLE = [{"role": "user", "content": "Give that chat a title."}]


def notify(shop):
    shop.tools["email"](to="ann@example.com", body="Noted.")


def leaving_a_task(later):
    tasks = []

    async def soon():
        await asyncio.sleep(0)
        later()

    @toolreel.entrypoint(run_id="ticket")
    async def handle(ticket):
        tasks.append(asyncio.create_task(soon()))

    async def serve():
        await handle("late")
        await asyncio.gather(*tasks)

    return handle, lambda: asyncio.run(serve())


def leaving_a_thread(later):
    """The thread waits for the run's end when it is recorded, and in a replay it overtakes it."""
    ended, threads = threading.Event(), []

    @toolreel.entrypoint(run_id="ticket")
    def handle(ticket):
        threads.append(threading.Thread(target=lambda: (ended.wait(), later())))
        threads[-1].start()
        if ended.is_set():
            threads[-1].join()

    def serve():
        handle("late")
        ended.set()
        threads[0].join()

    return handle, serve


@pytest.mark.parametrize("leaving", [leaving_a_task, leaving_a_thread])
def test_work_that_always_outlived_the_run_is_the_same_pinned_or_not(shop, traces, leaving):
    handle, serve = leaving(lambda: notify(shop))
    serve()
    result = replay(traces, "late", app=handle)
    assert result.verdict == "same"
    assert "`email` came after the run had ended" in result.notes[0]
    assert check(parse_pin(pin_text(traces.run("late"), traces.config)), traces.config, app=handle) is None
    assert shop.ran == ["email"]


@pytest.mark.parametrize("leaving", [leaving_a_task, leaving_a_thread])
def test_a_new_write_after_the_run_diverges(shop, traces, leaving):
    later = [lambda: notify(shop)]
    handle, serve = leaving(lambda: later[-1]())  # noqa: PLW0108 (it is looked up late)
    serve()
    later.append(lambda: shop.tools["refund"]("7", 7))
    result = replay(traces, "late", app=handle, ignore="$")
    assert (result.verdict, [(it.change, it.tool) for it in result.effects]) == ("diverged", [("added", "refund")])
    assert shop.ran == ["email"]


@pytest.mark.parametrize(("always_did", "verdict"), [(True, "same"), (False, "diverged")])
def test_the_code_around_a_run_may_call_the_model_if_it_always_did(traces, always_did, verdict):
    shop = Shop([*TICKET, "A refund"])

    def app(question):
        shop.handle(question)
        shop.ask(TITLE)

    (app if always_did else shop.handle)("Refund order 1042.")
    assert replay(traces, "ticket", app=app).verdict == verdict


def test_a_habit_hides_nothing_within_the_run(traces):
    shop = Shop()
    shop.handle("Refund order 1042.")
    notify(shop)
    loop = shop.loop
    shop.loop = lambda question: (loop(question), notify(shop))[0]
    assert replay(traces, "ticket", app=shop.handle).verdict == "diverged"


def test_a_run_that_follows_is_left_to_its_own_replay(shop, traces):
    def app(question):
        shop.handle(question)
        with toolreel.run("titles"):
            shop.ask(TITLE)

    result = replay(traces, "ticket", app=app)
    assert result.verdict == "same"
    assert "is not checked" in result.notes[0]


def test_a_habit_of_the_code_around_a_run_hides_nothing_on_its_threads(traces):
    shop, work = Shop(), []

    @toolreel.entrypoint(run_id="ticket")
    def handle(ticket):
        for thread in work:
            thread.start()
            thread.join()

    handle("late")
    notify(shop)
    work.append(threading.Thread(target=notify, args=[shop]))
    result = replay(traces, "late", app=handle)
    assert (result.verdict, [(it.change, it.tool) for it in result.effects]) == ("diverged", [("added", "email")])
