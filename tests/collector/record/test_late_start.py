"""Modules load when they are first used, which may be after the main thread has ended."""

import subprocess
import sys

import pytest

from toolreel_analysis import Traces

SCRIPT = """
import atexit, sys, threading
import toolreel

def work():
    toolreel.configure(store=sys.argv[1])

    @toolreel.tool(side_effect="read")
    def look() -> str:
        "Look."
        return "found"

    with toolreel.run("late"):
        look()
"""


@pytest.mark.parametrize(
    "start",
    ["atexit.register(work)", "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()"],
)
def test_recording_can_begin_after_the_main_thread_has_ended(tmp_path, start):
    ended = subprocess.run([sys.executable, "-c", SCRIPT + start, tmp_path / "late"], capture_output=True, check=True)

    assert ended.stderr == b""
    assert Traces(tmp_path / "late").tool_calls()["result"].to_list() == ["found"]
