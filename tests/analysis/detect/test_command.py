import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

import pytest

from tests.analysis.detect.stories import MINUTE, NOON, did, save, story

TWICE = [did("issue_refund", order="A1")] * 2
LOOP = [did("sync", "Down", "error")] * 3


@pytest.fixture(autouse=True)
def two_findings(store):
    save(store, story("paid", *TWICE), story("loop", *LOOP, at=NOON + 60 * MINUTE))


@pytest.fixture
def receiver(monkeypatch):
    """A webhook on loopback. It answers with its `statuses` and then with 200, and queues what it accepted."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not server.statuses:
                server.accepted.put(body)
            self.send_response(server.statuses.pop() if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses, server.accepted, server.url = [], Queue(), f"http://127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_filters(cli):
    def runs(*options):
        return [row["run_id"] for row in rows(cli("detect", "--format", "jsonl", *options))]

    assert runs() == ["paid", "loop"]
    assert runs("--severity", "high") == runs("--until", "2027-01-01T12:30") == ["paid"]
    assert runs("--detector", "runaway_loop") == runs("--since", "2027-01-01T12:30") == ["loop"]
    assert "Choose from" in cli("detect", "--detector", "loops", status=2).stderr


def test_a_marked_finding_no_longer_fails_ci(cli):
    done = cli("detect", "--fail-on", "high", status=1)
    assert "Skipped unapproved_external: there are no recorded approvals." in done.stderr
    finding_id = done.stdout.splitlines()[2].split()[0]
    cli("triage", finding_id, "--as", "false_alarm")
    assert finding_id not in cli("detect", "--fail-on", "high").stdout
    done = cli("detect", "--fail-on", "medium", "--format", "jsonl", status=1)
    assert [row["status"] for row in rows(done)] == ["false_alarm", "open"]


def test_a_webhook_gets_each_finding_once_even_after_a_failure(cli, receiver):
    receiver.statuses.append(503)
    failed = cli("detect", "--webhook", receiver.url, status=2)
    assert "answered 503" in failed.stderr
    assert "s3cret" not in failed.stderr
    for _ in range(2):
        cli("detect", "--webhook", receiver.url)
    assert [body["run_id"] for body in receiver.accepted.queue] == ["paid", "loop"]


def test_watch_reports_each_new_finding_once(store, receiver):
    receiver.statuses.append(500)
    options = ["--watch", "--interval", "0.05", "--format", "jsonl", "--webhook", receiver.url]
    command = [sys.executable, "-m", "toolreel_analysis.cli", "detect", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            posted = [receiver.accepted.get(timeout=60)["run_id"] for _ in range(2)]
            save(store, story("new", *TWICE))
            posted.append(receiver.accepted.get(timeout=60)["run_id"])
        finally:
            watcher.send_signal(signal.SIGINT)
        output, messages = watcher.communicate(timeout=60)
    assert posted == [json.loads(line)["run_id"] for line in output.splitlines()] == ["paid", "loop", "new"]
    assert "Traceback" not in messages
