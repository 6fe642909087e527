import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import toolreel
from tests.collector.loop.kit import config, eventually, execute, fates, yes
from toolreel.loop import Toolbox
from toolreel.state import writes_in_doubt
from toolreel.state.tables import open_state
from toolreel.testing import call

# The racers are forked from a parent that has used the ledger, as a preloading web server's workers are.
RACE = """
import os, signal, sys, time
import toolreel
from toolreel.loop import Toolbox
from toolreel.state import ledger, writes_in_doubt
from toolreel.config import load_config

if sys.argv[1] == "kill":
    ledger.LEASE_SECONDS = 1

@toolreel.tool(side_effect="external")
def pay() -> str:
    with open("effects", "a") as effects:
        effects.write("paid\\n")
    if sys.argv[1] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.1)
    return "paid"

toolbox = Toolbox([pay], approve=lambda call: True)
writes_in_doubt(load_config())
gate, opener = os.pipe()
for _ in range(8):
    if os.fork() == 0:
        os.close(opener)
        os.read(gate, 1)
        with toolreel.run("racer", run_id="task"):
            toolbox.execute([{"type": "tool_use", "id": "toolu_1", "name": "pay", "input": {}}])
        os._exit(0)
os.close(opener)
for _ in range(8):
    os.wait()
"""


def race(ending, traces):
    subprocess.run([sys.executable, "-c", RACE, ending], check=True)
    assert Path("effects").read_text() == "paid\n"
    return sorted(traces.tool_calls()["outcome"])


def test_eight_processes_run_a_write_once(traces):
    assert race("finish", traces) == [*["deduplicated"] * 7, "ok"]


def test_eight_processes_run_a_write_once_when_the_writer_is_killed(traces):
    assert race("kill", traces) == ["in_doubt", *["rejected"] * 7]
    assert [(write.tool, write.still_running) for write in writes_in_doubt(config())] == [("pay", False)]


@pytest.fixture
def paying():
    paid = []

    @toolreel.tool(side_effect="external")
    def pay() -> str:
        paid.append(1)
        time.sleep(0.02)
        return "paid"

    @toolreel.tool(side_effect="read")
    def look() -> str:
        return "x" * 9000

    return Toolbox([pay, look], approve=yes), paid


def test_sixteen_threads_run_a_write_once(paying):
    (toolbox, paid), start = paying, threading.Barrier(16)

    def attempt(_):
        start.wait()
        return fates(execute(toolbox, call("pay")))[0]

    with ThreadPoolExecutor(16) as pool:
        assert sorted(pool.map(attempt, range(16))) == ["ok", *["repeat"] * 15]
    assert paid == [1]


def test_writes_are_refused_and_reads_go_on_while_the_ledger_is_out_of_reach(paying, state, store):
    toolbox, paid = paying
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        Path("file").touch()
        nowhere = f"postgresql://127.0.0.1:{closed.getsockname()[1]}/x" if "://" in state else "file/state"
        toolreel.configure(store=store, state=nowhere)
        results = execute(toolbox, call("pay"), call("look"))
    assert (fates(results), paid) == (["ledger_unavailable", "ok"], [])
    assert "the rest is not available" in results[1]["content"]


def test_a_connection_that_has_gone_stale_is_replaced(paying, state):
    toolbox, _ = paying
    execute(toolbox, call("pay"))
    if "://" in state:
        with pytest.importorskip("psycopg").connect(state, autocommit=True) as connection:
            others = "FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
            connection.execute(f"SELECT pg_terminate_backend(pid) {others}")
            eventually(lambda: not connection.execute(f"SELECT 1 {others}").fetchall())
    else:
        shutil.rmtree(state)
    assert fates(execute(toolbox, call("pay"), run_id="later")) == ["ok"]
    assert open_state(config()).exists()


def test_a_transaction_that_raises_leaves_nothing():
    def fail_half_way():
        with open_state(config()).transaction() as query:
            query("INSERT INTO toolreel_paused VALUES ('run', '{}', 0)")
            raise KeyError

    with pytest.raises(KeyError):
        fail_half_way()
    with open_state(config()).transaction() as query:
        assert query("SELECT * FROM toolreel_paused") == []
