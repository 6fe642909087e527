"""Runs trials side by side, within the money and the provider's rate limit."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from toolreel.spans.attributes import attributes_of
from toolreel.spans.span import Span
from toolreel.workers import Worker, WorkerLost, cores
from toolreel_analysis.gating.scoring import failed_call
from toolreel_analysis.gating.trials import Arm, Case, Order, Trial, TrialPlayer
from toolreel_analysis.replaying.result import ReplayResult

T = TypeVar("T")
R = TypeVar("R")

_BUSY = (429, 503, 529)
_TRIES = 4
_LONGEST_PAUSE = 60.0
_PATIENCE = 0.25
"""Once each core has a worker, the seconds that a trial waits for one before another starts, which takes longer."""


@dataclass
class Allowance:
    limit: float
    spent: float = 0.0

    @property
    def left(self) -> float:
        return self.limit - self.spent


class Budget:
    """Money is set aside before a pair starts, so that pairs in flight cannot spend the same dollar."""

    def __init__(self, max_cost: float, shares: int) -> None:
        self.spent = 0.0
        self._max_cost, self._shares = max_cost, shares
        self._reserved: dict[int, float] = {}
        self._changed = threading.Condition()

    @contextmanager
    def reserving(self, expected: float) -> Iterator[Allowance | None]:
        """None if the expected cost is more than is left."""
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved or self._free() >= 2 * expected)
            free = self._free()
            allowance = Allowance(min(max(3 * expected, free / self._shares), free))
            if is_granted := free >= expected and free > 0:
                self._reserved[id(allowance)] = allowance.limit
        try:
            yield allowance if is_granted else None
        finally:
            with self._changed:
                self._reserved.pop(id(allowance), None)
                self.spent += allowance.spent
                self._changed.notify_all()

    def _free(self) -> float:
        return self._max_cost - self.spent - sum(self._reserved.values())


class Throttle:
    """When the provider says that it is busy, every trial waits as long as it asks, and half as many run at once."""

    def __init__(self, most: int) -> None:
        self._most, self._allowed, self._running = most, float(most), 0
        self._resume_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            while (pause := self._resume_at - time.monotonic()) > 0 or self._running >= int(self._allowed):
                self._changed.wait(pause if pause > 0 else None)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def learn(self, spans: Sequence[Span], attempt: int) -> None:
        busy = [span for span in spans if span.http_status in _BUSY]
        with self._changed:
            self._allowed = max(self._allowed / 2, 1) if busy else min(self._allowed + 0.25, self._most)
            if busy and failed_call(spans) is busy[-1]:  # otherwise the SDK has waited, and got through
                self._resume_at = max(self._resume_at, time.monotonic() + _pause_after(busy[-1], attempt))


class Pool:
    """A replay takes over its whole process, so each trial in flight has a worker. With none, they run here in turn."""

    def __init__(self, player: TrialPlayer, workers: int, timeout: float) -> None:
        self._player, self._count, self._timeout = player, workers, timeout
        self._throttle = Throttle(max(workers, 1))
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._workers: list[Worker] = []
        self._is_closed = False

    def map(self, function: Callable[[T], R], items: Sequence[T], *, is_offline: bool = False) -> list[R]:
        """Work that waits for no model gains nothing from more workers than cores."""
        if not self._count:
            return [function(item) for item in items]
        threads = ThreadPoolExecutor(min(self._count, cores()) if is_offline else self._count)
        try:
            return list(threads.map(function, items))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)  # after an error, closing ends what is still running

    def play(self, case: Case, arm: Arm, allowance: Allowance | None = None) -> Trial:
        """A live trial needs an allowance. One that the provider turned away is tried again."""
        if allowance is None:
            return self._play(Order(case, arm, 0))
        for attempt in range(_TRIES):
            with self._throttle.turn():
                trial = self._play(Order(case, arm, allowance.left))
                self._throttle.learn(trial.spans, attempt)
            allowance.spent += trial.result.spent_usd
            if (failed := failed_call(trial.spans)) is None or failed.http_status not in _BUSY:
                break
        return trial

    def close(self) -> None:
        self._is_closed = True
        for worker in self._workers:
            worker.close()

    def _play(self, order: Order) -> Trial:
        if not self._count:
            return self._player.play(order)
        worker = self._free_worker()
        try:
            [trial] = worker.stream(self._player, order, lambda: self._timeout if order.max_cost else None)
        except WorkerLost as lost:
            worker.close()
            why = f"the replay was lost: {lost}"
            result = ReplayResult(run_id=order.case.run_id, verdict="unreplayable", cause=why, reason=why)
            result.spent_usd = order.max_cost  # it may have spent it all
            return Trial(result=result)
        self._idle.put(worker)
        return trial

    def _free_worker(self) -> Worker:
        with suppress(queue.Empty):
            return self._idle.get(timeout=_PATIENCE if len(self._workers) >= cores() else 0)
        if self._is_closed:
            raise WorkerLost("the gate has ended")
        self._workers.append(worker := Worker())
        return worker


def _pause_after(span: Span, attempt: int) -> float:
    try:
        asked = float((attributes_of(span).get("response_headers") or {})["retry-after"])
    except (KeyError, ValueError):
        asked = 2.0**attempt
    return min(asked, _LONGEST_PAUSE)
