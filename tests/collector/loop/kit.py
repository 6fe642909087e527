"""What the loop's tests share."""

import asyncio
import json
import re
import time

import toolreel
from toolreel.loop import Agent, AsyncAgent
from toolreel.record import seams
from toolreel.testing import ScriptedModel
from toolreel.testing.wire import new_id

MODEL = "claude-sonnet-5-6"
STYLES = ("sync", "async", "stream", "async stream")


def yes(request):
    return True


class Driven:
    """An agent on a scripted model, called in one of the four styles."""

    def __init__(self, style, script, tools=(), **options):
        self.model = ScriptedModel(script)
        self._is_async, self._streams = "async" in style, "stream" in style
        kind, client = (AsyncAgent, self.model.async_client) if self._is_async else (Agent, self.model.client)
        self.agent = kind(client(), tools=tools, **{"model": MODEL} | options)

    def run(self, prompt="Hello", **options):
        if not self._streams:
            return self._wait(self.agent.run(prompt, **options))
        events = self.agent.stream(prompt, **options)
        self.events = asyncio.run(_collect(events)) if self._is_async else list(events)
        return self.events[-1]

    def resume(self, run_id, **options):
        return self._wait(self.agent.resume(run_id, **options))

    def _wait(self, result):
        return asyncio.run(result) if self._is_async else result


async def _collect(events):
    return [event async for event in events]


def outcomes(result):
    return [call.outcome for call in result.calls]


def error_of(answer):
    """The error in a tool_result block, or in one of a result's calls."""
    return json.loads(answer["content"] if isinstance(answer, dict) else answer.content)["error"]


def execute(toolbox, *calls, run_id="task", conversation_id=None, **options):
    """One attempt at a task, in which the model makes these calls one after another."""
    with toolreel.run("test", run_id=run_id, conversation_id=conversation_id):
        return [toolbox.execute([{"id": new_id("toolu_")} | call], **options)[0] for call in calls]


def fates(results):
    """`ok`, `repeat` or the error's code, for each tool_result block."""
    return [
        error_of(it)["code"] if it.get("is_error") else "repeat" if "already done" in it["content"] else "ok"
        for it in results
    ]


def cursor_of(page):
    found = re.search(r'"cursor": "([\w-]+)"', page)
    return found and found[1]


def config():
    return seams.handler().recorder.config


def eventually(condition):
    give_up = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.01)
    return value
