"""The dashboard in Chromium: each page on a million spans, and its start beside Phoenix's."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
from playwright.sync_api import Browser, Page

from benchmarks import ingest_servers
from benchmarks.browser import chromium, dashboard
from benchmarks.harness import ROOT, TOOLREEL, Row, loopback_only, peer_python
from benchmarks.synthetic import LONGEST_RUN, build_store
from toolreel_analysis import Traces

PATIENCE_MS = 300_000
GO = "path => { history.pushState({}, '', path); dispatchEvent(new PopStateEvent('popstate')); }"
OVERVIEW_DRAWN = ".stColumn:last-child .mark-line"


def measure(scale: float) -> list[Row]:
    spans, longest = round(1_000_000 * scale), round(33_000 * scale)
    with tempfile.TemporaryDirectory() as scratch:
        store = build_store(Path(scratch, "traces"), spans=spans, longest_run=longest)
        rows = pages(store, f"{spans:,} spans", f"{longest:,}")
    return [*rows, start()]


def pages(store: Path, size: str, longest: str) -> list[Row]:
    """From a click until the page's last part shows. Findings are judged beforehand, as `toolreel detect` does."""
    run_id = Traces(store).rows("SELECT run_id FROM findings WHERE detector = 'duplicate_write' LIMIT 1")[0]["run_id"]
    unread = Traces(store).tuples("SELECT issue_id FROM issues WHERE runs > 1 ORDER BY harm DESC LIMIT 3 OFFSET 1")
    visits = {
        "Overview": ("/", OVERVIEW_DRAWN),
        "Issues": ("/issues", ".st-key-card-issue h3:text('What sets its runs apart')"),
        "Findings": ("/findings", ".st-key-card-finding pre"),
        "Runs": ("/runs", "table:has-text('Agent and model')"),
        "Run": (f"/run?id={run_id}", ".thread .notice"),
        "Tools": ("/tools", "h2:text('Definition changes')"),
        "Replay": ("/replay", "h2:text('Choose a run')"),
        f"A run of {longest} spans": (f"/run?id={LONGEST_RUN}", ".waterfall"),
        "SQL": ("/sql", "textarea"),
    }
    with dashboard(store) as served, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{served.address}/sql")
        page.wait_for_selector("textarea")
        first, *later = ({name: drawing(page, *visit) for name, visit in visits.items()} for _ in range(4))
        opening = []
        for (issue_id,) in unread:
            opening.append(drawing(page, f"/issues?issue_id={issue_id}", visits["Issues"][1]))
            drawing(page, *visits["SQL"])  # or the last issue would pass for the next
        megabytes = ingest_servers.peak_megabytes(served.process.pid)
    rows = []
    for name in visits:
        is_longest = name.startswith("A run")
        warm = min(timings[name] for timings in later)
        rows.append(
            Row(work=f"{name}, {size}: first visit", ours=first[name], unit="s", limit=2 if is_longest else None)
        )
        rows.append(Row(work=f"{name}, {size}: warm", ours=warm, unit="s", limit=1))
    rows.append(Row(work=f"Opening another issue, {size}: the slowest of three", ours=max(opening), unit="s", limit=1))
    return [*rows, Row(work=f"The dashboard's peak memory, {size}", ours=megabytes, unit="MB", limit=1000)]


def drawing(page: Page, path: str, last_part: str) -> float:
    began = time.perf_counter()
    page.evaluate(GO, path)
    for selector in (last_part, "[data-test-script-state=notRunning]"):
        while not page.locator(selector).count():
            if time.perf_counter() - began > PATIENCE_MS / 1000:
                raise TimeoutError(f"{path} was never drawn: {page.inner_text('body')[:500]}")
            page.wait_for_timeout(20)
    return time.perf_counter() - began


def start() -> Row:
    """Phoenix listens on every interface, so both servers and the browser run where there is only loopback."""
    python = peer_python("phoenix", "arize-phoenix", "opentelemetry-sdk==1.45.0")
    command = loopback_only([sys.executable, "-m", "benchmarks.dashboard", python])
    ours, theirs = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    work = "From the command to the first page (ours with the demo's runs, Phoenix empty)"
    return Row(work=work, ours=ours, unit="s", peer="Phoenix", theirs=theirs, limit=1 / 3)


def starting(browser: Browser, command: list[str | Path], data: Path, drawn: str) -> float:
    quiet, environment = subprocess.DEVNULL, ingest_servers.environment(data)
    with browser.new_page() as page:
        began = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet, start_new_session=True) as server:
            try:
                with httpx2.Client(trust_env=False, timeout=PATIENCE_MS / 1000) as client:
                    while server.poll() is None and not answers(client):
                        time.sleep(0.05)
                page.goto(ingest_servers.URL, wait_until="commit")
                page.wait_for_selector(drawn, state="attached", timeout=PATIENCE_MS)
                return time.perf_counter() - began
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)


def answers(client: httpx2.Client) -> bool:
    with suppress(httpx2.ConnectError):
        return client.get(ingest_servers.URL).is_success
    return False


def compare_starts(python: Path) -> list[float]:
    """The best of three each, so that neither is charged for creating its database or cache."""
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        data = Path(scratch, "data")
        data.mkdir()
        subprocess.run([*TOOLREEL, "demo", "--store", data / "demo"], capture_output=True, check=True)
        servers = [
            ([*TOOLREEL, "dashboard", "--store", data / "demo", "--port", ingest_servers.PORT], OVERVIEW_DRAWN),
            (ingest_servers.phoenix(python, data).command, "nav a"),
        ]
        return [min(starting(browser, command, data, drawn) for _ in range(3)) for command, drawn in servers]


if __name__ == "__main__":
    print(json.dumps(compare_starts(Path(sys.argv[1]))))
