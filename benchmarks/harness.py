"""What every benchmark shares: the row it reports, timers, and peers kept apart from us and from the network."""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
TOOLREEL = [sys.executable, "-m", "toolreel_analysis.cli"]


@dataclass(frozen=True, kw_only=True)
class Row:
    """One measurement. Less is better, so give a time per item rather than a rate."""

    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    limit: float | None = None
    """The target: the most that `ours / theirs` may be or, without a peer, the most that `ours` may be."""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None

    @property
    def met(self) -> bool | None:
        return None if self.limit is None else (self.ours if self.ratio is None else self.ratio) <= self.limit


def best_of(action: Callable[[], object], *, rounds: int = 5, clock: Callable[[], float] = time.perf_counter) -> float:
    """The least that one call took, in seconds: the round least disturbed by the rest of the machine."""
    timings = []
    for _ in range(rounds):
        start = clock()
        action()
        timings.append(clock() - start)
    return min(timings)


def corpus() -> Path | None:
    return Path(os.environ["TOOLREEL_CORPUS"]) if "TOOLREEL_CORPUS" in os.environ else None


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of an environment that holds these requirements, created on first use."""
    folder = ROOT / ".venv-peers" / f"{name}-{hashlib.sha256(repr(requirements).encode()).hexdigest()[:8]}"
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *requirements], check=True)
        ready.touch()
    return python


def loopback_only(command: Sequence[str | Path]) -> list[str | Path]:
    """The command, run in a new network namespace that has nothing but loopback. Linux only."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", "--net", *as_root, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


def in_turns(commands: Sequence[Sequence[str | Path]], rounds: int) -> list[list[bytes]]:
    """The lines that each tracer's process printed: one for each line that it was sent, and any at its end.

    The processes take turns, so that a busy machine slows all alike. Each has a store of its own and no network.
    """
    with ExitStack() as running:
        workers: list[Any] = []
        for command in commands:
            store = f"{running.enter_context(tempfile.TemporaryDirectory())}/traces"
            environment = {"PATH": os.environ["PATH"], "TOOLREEL_STORE": store, "PYDANTIC_AI_NO_BANNER": "1"}
            options: Any = {"cwd": ROOT, "env": environment, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            workers.append(running.enter_context(subprocess.Popen(loopback_only(command), bufsize=0, **options)))
        printed: list[list[bytes]] = [[] for _ in workers]
        for _ in range(rounds):
            for worker, lines in zip(workers, printed, strict=True):
                worker.stdin.write(b"\n")
                lines.append(worker.stdout.readline())
        return [lines + worker.communicate()[0].splitlines() for worker, lines in zip(workers, printed, strict=True)]
