"""What the tests of the store and of its upkeep share."""

import json
import subprocess
import sys
import textwrap
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import toolreel
from toolreel.spans.span import Span
from toolreel.store.journal import Journal
from toolreel.store.layout import Store
from toolreel.testing import ScriptedModel, call
from toolreel_analysis import Traces

NOON = 1_798_891_200_000_000
"""2027-01-02 12:00 UTC."""
DAY = 86_400_000_000

APPLICATION = '''
import os, signal, sys, time
import toolreel

@toolreel.tool(side_effect="write")
def note(text: str) -> str:
    """Return the text."""
    return text

def pause():
    print("paused", flush=True)
    sys.stdin.readline()

def die():
    os.kill(os.getpid(), signal.SIGKILL)

toolreel.configure(store=sys.argv[1])
'''


class Application:
    """A real process that records. Its script has `note(text)`, `pause()` and `die()`."""

    def __init__(self, process):
        self.process = process

    def until_paused(self):
        assert self.process.stdout.readline() == "paused\n", self.process.stderr.read()

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def finish(self, status=0):
        output, self.log = self.process.communicate(timeout=120)
        assert self.process.returncode == status, self.log
        return output


@contextmanager
def application(store, script, *, wrapper=()):
    command = [*wrapper, sys.executable, "-c", APPLICATION + textwrap.dedent(script), str(store)]
    with subprocess.Popen(command, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)) as child:
        try:
            yield Application(child)
        finally:
            child.kill()


def run_application(store, script, *, status=0, wrapper=()):
    with application(store, script, wrapper=wrapper) as running:
        return running.finish(status)


def kill_rounds(folder, rounds, *url):
    command = [sys.executable, "-m", "benchmarks.crashes", folder, str(rounds), *url]
    counts = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3]))
    assert counts["confirmed"] >= rounds
    return {name: counts[name] for name in ("lost", "doubled", "problems")}


def span(text, *, at=NOON, **fields):
    ids = {"trace_id": f"trace-{text}", "span_id": f"span-{text}", "run_id": f"run-{text}", "seq": 0}
    return Span(kind="tool", source="wrapper", tool="note", outcome="ok", result=text, started_at=at, **ids | fields)


def write_files(store, *texts, **fields):
    """A sealed file for each text, as a short-lived process leaves."""
    for text in texts:
        with closing(Journal(Store(str(store)))) as journal:
            journal.append([span(text, **fields)])


def notes(store):
    """What toolreel reads."""
    rows = Traces(store).rows("SELECT result FROM tool_calls WHERE tool = 'note' AND outcome = 'ok' ORDER BY 1")
    return [row["result"] for row in rows]


def plain_notes(store):
    """What DuckDB alone reads."""
    query = f"SELECT result FROM '{store}/spans/**/*.parquet' WHERE tool = 'note' AND outcome = 'ok' ORDER BY 1"
    with duckdb.connect() as connection:
        return [result for (result,) in connection.sql(query).fetchall()]


def files(store, table="spans"):
    return sorted(Path(store).glob(f"{table}/*/*.parquet"))


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 4]) + data[position + 1 :]


def everything_under(folder):
    """The content of every file, with Parquet unpacked."""
    return "".join(
        str(pq.ParquetFile(path).read().to_pydict()) if path.suffix == ".parquet" else str(path.read_bytes())
        for path in Path(folder).rglob("*")
        if path.is_file()
    )


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@toolreel.tool(side_effect="read")
def look_up(topic: str) -> str:
    """Fetch a long page."""
    return f"page about {topic} " * 30


class Chat:
    """An agent that looks up whatever it is asked. It keeps what each run really sent."""

    def __init__(self, conversation=None, system="Be brief."):
        self.model = ScriptedModel(lambda it: "Done." if it.calls else call("look_up", topic=it.user_text))
        self.agent = toolreel.Agent(self.model.client(), model="claude-sonnet-5-6", system=system, tools=[look_up])
        self.conversation, self.messages, self.sent = conversation, [], {}

    def say(self, run_id, text, **options):
        start = len(self.model.requests)
        options |= {"run_id": run_id, "conversation_id": self.conversation, "messages": self.messages}
        self.messages = self.agent.run(text, **options).messages
        self.sent[run_id] = [request["messages"] for request in self.model.requests[start:]]

    def is_whole(self, store, run_id):
        recording = Traces(store).run(run_id)
        return [recording.history.request(it).messages for it in recording.own("model")] == self.sent[run_id]
