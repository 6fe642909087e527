"""The whole path, in a copy of this folder: an incident is found, pinned, fails, is fixed and passes."""

import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2

from toolreel_analysis.demo.shop import ORDERS

TOOLREEL = "toolreel_analysis.cli"
SLOW_BANK = next(order for order in ORDERS.values() if order.trouble == "slow_bank")
UNEVENTFUL = [order for order in ORDERS.values() if order.trouble is None][:5]


def test_an_incident_is_found_pinned_fails_is_fixed_and_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent, tmp_path / "service"))
    for name in [name for name in os.environ if name.startswith(("TOOLREEL_", "OTEL_"))]:
        monkeypatch.delenv(name)

    # Production: six customers chat with two workers, which record into one store.
    with serving(workers=2) as url, ThreadPoolExecutor() as customers:
        answers = list(customers.map(lambda order: ask_for_refund(url, order), [*UNEVENTFUL, SLOW_BANK]))
    assert all("refunded" in answer for answer in answers)

    # Found: one customer's refund went out twice.
    findings = map(json.loads, python(TOOLREEL, "detect", "--format", "jsonl").splitlines())
    [incident] = [finding for finding in findings if finding["detector"] == "duplicate_write"]
    assert SLOW_BANK.order_id in incident["evidence"]

    # Pinned, without the customer's details. From here on, nothing needs the store.
    python(TOOLREEL, "pin", incident["run_id"], "--app", "chat:answer", "--forbid", "duplicate_write", "--out", "pins")
    [pin] = Path("pins").iterdir()
    for personal in (SLOW_BANK.email, SLOW_BANK.phone, SLOW_BANK.first_name, SLOW_BANK.city):
        assert personal not in pin.read_text()
    for folder in Path().glob("traces*"):
        shutil.rmtree(folder)

    # It fails while the bug is there,
    assert "The incident happens again" in python("pytest", "pins", status=1)

    # and passes once it is fixed.
    shutil.copy("executor_fixed.py", "executor.py")
    assert "1 passed" in python("pytest", "pins")


def ask_for_refund(url, order):
    """Two turns, each on a new connection, so that any worker may serve either."""
    for text in (f"Hi, this is {order.customer}. My {order.item} arrived damaged.", f"It is order {order.order_id}."):
        response = httpx2.post(f"{url}/chats/chat-{order.order_id}", json={"text": text}, timeout=120, trust_env=False)
    return response.raise_for_status().text


@contextmanager
def serving(*, workers):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--fd", str(listener.fileno()), "--workers", str(workers), "--timeout-worker-healthcheck", "60"]
        with subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "scripted:app", *options], pass_fds=[listener.fileno()]
        ) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


def python(module, *arguments, status=0):
    done = subprocess.run([sys.executable, "-m", module, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout
