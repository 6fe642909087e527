"""The loop, blocking and async."""

from collections.abc import AsyncGenerator, Generator
from typing import Unpack

from toolreel.loop import sync_driver
from toolreel.loop.approval import Approver, Decision
from toolreel.loop.core import AgentCore
from toolreel.loop.results import Event, RunResult
from toolreel.loop.run_options import Prompt, RunOptions


class Agent(AgentCore):
    """The loop for a sync client. `AgentCore` describes its options."""

    _IS_ASYNC = False

    def run(self, prompt: Prompt = None, **options: Unpack[RunOptions]) -> RunResult:
        """Take one user turn. An error from the API is raised, and `partial_result` gives where the run had got to."""
        return sync_driver.drive(self._runner.run(prompt, options, stream=False))

    def stream(self, prompt: Prompt = None, **options: Unpack[RunOptions]) -> Generator[Event, None, None]:
        """`run`, yielding text as it arrives and each tool's answer. The last event is the `RunResult`."""
        return sync_driver.stream(self._runner.run(prompt, options, stream=True))

    def resume(
        self,
        paused_run_id: str,
        *,
        approve: bool | Decision | Approver,
        call_id: str | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        """Decide a paused run's pending call and go on, as a new run with the same conversation, keys and budgets.

        Args:
            paused_run_id: The `run_id` of the result that paused.
            approve: The decision.
            call_id: The call that was decided on. It is needed if a retry of the run has paused on another one.
            run_id: For the new run.
        """
        return sync_driver.drive(self._runner.resume(paused_run_id, approve, call_id, run_id))


class AsyncAgent(AgentCore):
    """`Agent` for an async client. Tools and approvers may be coroutine functions; plain ones run on threads."""

    _IS_ASYNC = True

    async def run(self, prompt: Prompt = None, **options: Unpack[RunOptions]) -> RunResult:
        from toolreel.loop import async_driver

        return await async_driver.drive(self._runner.run(prompt, options, stream=False))

    def stream(self, prompt: Prompt = None, **options: Unpack[RunOptions]) -> AsyncGenerator[Event, None]:
        from toolreel.loop import async_driver

        return async_driver.stream(self._runner.run(prompt, options, stream=True))

    async def resume(
        self,
        paused_run_id: str,
        *,
        approve: bool | Decision | Approver,
        call_id: str | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        from toolreel.loop import async_driver

        return await async_driver.drive(self._runner.resume(paused_run_id, approve, call_id, run_id))
