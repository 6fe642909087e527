"""An agent's runs, from a prompt or a pause to a result."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from toolreel.errors import ToolreelError
from toolreel.loop import pausing
from toolreel.loop.approval import Approver, Decision
from toolreel.loop.budget import Budget, Limits
from toolreel.loop.content import as_dict
from toolreel.loop.model import Model
from toolreel.loop.results import RunResult
from toolreel.loop.run_options import Prompt, RunOptions
from toolreel.loop.steps import Steps
from toolreel.loop.stops import Status
from toolreel.loop.toolbox import Toolbox
from toolreel.loop.turn import AgentTurn, answer_leftovers
from toolreel.loop.verbatim import Verbatim
from toolreel.record.run_block import RunBlock
from toolreel.spans.attributes import annotate
from toolreel.values.plain import revive
from toolreel.wire.dialect import present


class Runner(NamedTuple):
    """Makes the steps of a run, which a driver then takes."""

    name: str
    toolbox: Toolbox | Verbatim
    model: Model
    limits: Limits

    def run(self, prompt: Prompt, options: RunOptions, *, stream: bool) -> Steps[RunResult]:
        if unknown := options.keys() - RunOptions.__annotations__.keys():
            raise TypeError(f"A run takes no option {min(unknown)!r}.")
        history, inject = [as_dict(message) for message in options.get("messages") or ()], options.get("inject") or {}
        if prompt is None and not history:
            raise ToolreelError("A run needs a prompt, or messages to go on from.")
        if isinstance(self.toolbox, Toolbox):
            _check_prompt(prompt)
            answer_leftovers(history)
        asked = [] if prompt is None else [as_dict({"role": "user", "content": prompt})]
        container = options.get("container")
        block = RunBlock(
            self.name,
            run_id=options.get("run_id"),
            conversation_id=options.get("conversation_id"),
            tags=options.get("tags"),
            source="agent",
            arguments={"prompt": asked[0]["content"] if asked else None, "inject": inject}
            | present(container=container),
        )
        annotate(block.run.span, agent={"method": "stream" if stream else "run", "inherited": len(history)})
        turn = AgentTurn(self.model, self.toolbox, block, Budget(self.limits, block.run))
        turn.container = container
        turn.messages, turn.stream = history + asked, stream
        with block:
            if isinstance(self.toolbox, Toolbox):
                self.toolbox.check_keys(self.toolbox.tools)
                turn.injected = self.toolbox.injected(inject)
            return (yield from _conclude(turn, block, turn.loop(), inject))

    def resume(
        self, paused_run_id: str, approve: bool | Decision | Approver, call_id: str | None, run_id: str | None
    ) -> Steps[RunResult]:
        assert isinstance(self.toolbox, Toolbox)
        if not (callable(approve) or isinstance(approve, bool | Decision)):
            raise ToolreelError(f"approve takes True, False, a Decision or an approver, not {approve!r}.")
        approver: Callable[..., Any] = approve if callable(approve) else lambda request: approve
        block = RunBlock(self.name, run_id=run_id, source="agent", arguments={"paused_run_id": paused_run_id})
        annotate(block.run.span, agent={"method": "resume", "inherited": 0})
        with block:
            snapshot = yield from pausing.take_up(block.run, paused_run_id, call_id)
            try:
                inject = revive(snapshot["inject"])
                turn = AgentTurn(self.model, self.toolbox, block, Budget(self.limits, block.run, **snapshot["used"]))
                turn.container = snapshot.get("container")
                turn.injected = self.toolbox.injected(inject)
                result = yield from _conclude(turn, block, pausing.go_on(turn, snapshot, approver), inject)
            except GeneratorExit:
                raise
            except BaseException:
                yield from pausing.let_go(block.run, paused_run_id, finished=False)
                raise
            yield from pausing.let_go(block.run, paused_run_id, finished=True)
            return result


def _check_prompt(prompt: object) -> None:
    if not isinstance(prompt, str | list | tuple | None):
        raise ToolreelError(f"A prompt is text or a list of content blocks, not a {type(prompt).__name__}.")
    if isinstance(prompt, list | tuple) and any(isinstance(part, dict) and "role" in part for part in prompt):
        raise ToolreelError("The prompt is one user turn, but this is a list of messages. Pass it as messages=.")


def _conclude(turn: AgentTurn, block: RunBlock, steps: Steps[Status], inject: Mapping[str, object]) -> Steps[RunResult]:
    try:
        status = yield from steps
        if status == "needs_approval":
            yield from pausing.put_aside(turn, block.run, inject)
    except BaseException as error:
        vars(error)["toolreel_result"] = turn.result("error" if isinstance(error, Exception) else "cancelled")
        raise
    block.status = status
    block.returned(turn.text)
    return turn.result(status)
