"""What recording costs in CPU, beside other tracers, and on disk, beside the conversation's own JSON."""

import json
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import toolreel
from benchmarks.harness import Row, in_turns, peer_python
from benchmarks.text import prose
from toolreel.testing import ScriptedModel, call
from toolreel_analysis import Traces

_NAMES = {"opentelemetry": "OpenTelemetry SDK", "openllmetry": "OpenLLMetry", "sdk": "the SDK's own spans"}
_TOOL_PEERS = {"opentelemetry": 1, "langfuse": 5, "logfire": 5}  # the slow ones make a fifth of the calls
_ROUNDS = 5
_BURST = 100_000


def measure(scale: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_tool_calls(scale), *_model_calls(scale), _burst(Path(folder)), *_room(Path(folder))]


def _cpu(job: str, counts: dict[str, int], passes: int) -> dict[str, float]:
    """Each tracer's microseconds of CPU per call, on all threads, in its best round. Each pass has new processes."""
    pythons = {name: peer_python(name, name) if name in ("langfuse", "logfire") else sys.executable for name in counts}
    commands = [[pythons[name], "-m", "benchmarks.tracers", name, job, str(count)] for name, count in counts.items()]
    printed = zip(*(in_turns(commands, _ROUNDS) for _ in range(passes)), strict=True)
    return {name: min(map(float, chain(*lines))) for name, lines in zip(counts, printed, strict=True)}


def _tool_calls(scale: float) -> Iterator[Row]:
    counts = {name: int(5000 * scale) // fewer for name, fewer in {"toolreel": 1, "floor": 1, **_TOOL_PEERS}.items()}
    for job in ("sync", "async"):
        yield from _beside_the_best(f"a tool call, {job}, total CPU", _cpu(job, counts, passes=1), _TOOL_PEERS)


def _model_calls(scale: float) -> Iterator[Row]:
    for messages, count in ((20, 240), (200, 60)):
        for kind in ("create", "stream"):
            counts = dict.fromkeys(("sdk", "toolreel", "bare", "floor", "openllmetry"), int(count * scale))
            # These are differences between processes, so one unlucky process would decide them.
            totals = _cpu(f"{kind}:{messages}", counts, passes=3)
            added = {name: total - totals["bare"] for name, total in totals.items()}
            work = f"a model call, {messages} messages{', streamed' if kind == 'stream' else ''}, added CPU"
            yield from _beside_the_best(work, added, ("openllmetry", "sdk"))


def _beside_the_best(work: str, costs: dict[str, float], peers: Iterable[str]) -> Iterator[Row]:
    best = min(peers, key=costs.__getitem__)
    row = partial(Row, unit="µs", peer=_NAMES.get(best, best), theirs=costs[best])
    yield row(work=f"Record {work}", ours=costs["toolreel"], limit=0.5)
    yield row(work=f"The floor for {work}", ours=costs["floor"])


def _burst(folder: Path) -> Row:
    toolreel.configure(store=folder / "burst")
    lookup, chance = toolreel.tool(side_effect="read", name="lookup")(lambda at: prose(chance, 1000)), random.Random(1)
    with toolreel.run("burst"):
        for at in range(_BURST):
            lookup(at)
    kept = Traces(folder / "burst").sql("SELECT count(DISTINCT arguments) FROM tool_calls").item()
    return Row(work=f"Spans lost in a burst of {_BURST:,}", ours=_BURST - kept, unit="spans", limit=0)


def _room(folder: Path) -> Iterator[Row]:
    (short, own), (long, _) = (_converse(folder / str(turns), turns) for turns in (50, 500))
    yield Row(work="A 50-turn conversation on disk", ours=short, unit="KB", peer="its own JSON", theirs=own, limit=1)
    yield Row(work="A 500-turn conversation on disk", ours=long, unit="KB", peer="50 turns", theirs=short, limit=10)


def _converse(store: Path, turns: int) -> tuple[float, float]:
    """Each turn is a run with a question, a lookup and an answer. Returns the KB on disk and as JSON."""
    chance = random.Random(turns)
    toolreel.configure(store=store)

    @toolreel.tool(side_effect="read")
    def search(query: str) -> str:
        """Search the manual. Not for orders."""
        return prose(chance, 1000)

    model = ScriptedModel(
        lambda it: prose(chance, 400) if it.calls else call("search", query=prose(chance, 40)), keep_requests=False
    )
    agent, messages = toolreel.Agent(model.client(), model="claude-sonnet-5-6", tools=[search]), []
    for _ in range(turns):
        messages = agent.run(prose(chance, 200), messages=messages, conversation_id="chat").messages
    toolreel.flush()
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file()) / 1000, len(
        json.dumps(messages)
    ) / 1000
