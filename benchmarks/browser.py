"""A real dashboard in a real browser, for its benchmark and its tests."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, sync_playwright

from benchmarks.harness import TOOLREEL

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


class Dashboard(NamedTuple):
    address: str
    process: subprocess.Popen[str]


@contextmanager
def chromium() -> Iterator[Browser]:
    """The machine's own browser. None is downloaded."""
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET) as browser:
        yield browser


@contextmanager
def dashboard(store: Path, *options: str) -> Iterator[Dashboard]:
    """`toolreel dashboard` on a free port."""
    command = [*TOOLREEL, "dashboard", "--store", str(store), "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            if "http://" not in (greeting := process.stderr.readline()):
                raise RuntimeError(f"The dashboard did not start: {greeting}{process.stderr.read()}")
            yield Dashboard(greeting.split()[-1], process)
        finally:
            process.terminate()
            process.communicate()
