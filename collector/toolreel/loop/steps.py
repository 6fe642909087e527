"""What the rules can wait for.

Every rule is written once, as a generator that yields these steps and is sent their results or thrown their errors.
`sync_driver` and `async_driver` do the waiting.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Late = Callable[[Any, BaseException | None], None]


class Call(msgspec.Struct):
    """Call the SDK, and await what it returns if need be."""

    function: Callable[[], Any]


class Work(msgspec.Struct):
    """Call something that may block or be a coroutine function, such as a tool, an approver or the database.

    When the timeout passes, `TimedOut` is thrown. A thread cannot be stopped, so it runs on; a coroutine is cancelled,
    unless there is a `late`. That is given the value or exception of work that timed out or was interrupted.
    """

    function: Callable[[], Any]
    timeout: float | None = None
    late: Late | None = None
    on_callers_thread: bool = False
    """A sync driver calls it where it is, and so cannot enforce the timeout."""


class Outside(msgspec.Struct):
    """Take the result of some steps as a recorded value. A replay supplies it, and they never run."""

    name: str
    steps: "Callable[[], Steps[Any]]"
    key: str | None = None


class Together(msgspec.Struct):
    """Run several at once, each of which only works and sleeps. An error that one raises stops them all."""

    branches: "Sequence[Steps[None]]"


class Sleep(msgspec.Struct):
    seconds: float


class Emit(msgspec.Struct):
    """Hand an event to whoever is iterating over the stream. If they have left, `Abandoned` is thrown."""

    event: Any


Step = Call | Work | Outside | Together | Sleep | Emit
Steps = Generator[Step, Any, T]


class TimedOut(Exception):
    """Our own timeout, as against a TimeoutError that the work raised."""


class Abandoned(BaseException):
    """The consumer of a stream stopped early."""


def is_interruption(error: BaseException) -> bool:
    return isinstance(error, TimedOut) or not isinstance(error, Exception)


def work(function: Callable[[], T], timeout: float | None = None) -> Steps[T]:
    result: T = yield Work(function, timeout)
    return result


def outside(what: str, function: Callable[[], T], key: str | None = None) -> Steps[T]:
    """Do some work whose result, which must be plain JSON, is recorded as `toolreel.<what>`."""
    result: T = yield Outside(f"toolreel.{what}", lambda: work(function), key)
    return result
