"""Makes each `*.pin.json` file a test. Every pytest run loads this module, so it imports nothing until it meets one."""

from pathlib import Path

import pytest

ACCEPTED = "toolreel_accepted"
"""The property of a test whose pin was rewritten. Unlike other state, it comes back from xdist's workers."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("toolreel").addoption(
        "--toolreel-accept", action="store_true", help="rewrite pinned runs whose requests changed on purpose"
    )
    parser.addini("toolreel_app", "code for pins that name none: MODULE:NAME, or AGENT=MODULE:NAME", type="linelist")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(".pin.json"):
        return None
    from toolreel_analysis.pinning.collection import PinFile

    return PinFile.from_parent(parent, path=file_path)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if terminalreporter.config.getoption("toolreel_accept"):
        for report in terminalreporter.stats.get("passed", ()):
            if ACCEPTED in dict(report.user_properties):
                terminalreporter.line(f"toolreel accepted: {report.fspath}")
