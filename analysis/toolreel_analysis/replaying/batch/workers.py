"""Subprocesses to give work to. They are fresh interpreters: neither forks, nor copies of the caller's script."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_START_SECONDS = 300.0  # to import the application and load a chunk of runs
_SERVE = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


class Lost(Exception):
    """A worker died, or went silent and was killed."""


class Worker:
    """A subprocess that runs generator functions, and sends back what they yield."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            # What the application prints must not mix with the report, and it must not wait for the keyboard.
            command = [sys.executable, "-c", _SERVE, str(theirs.fileno()), *sys.path]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, stdout=2)

    def stream(
        self, function: Callable[[T], Iterable[R]], item: T, patience: Callable[[], float | None]
    ) -> Iterator[R]:
        """`patience` gives the seconds to wait for the next value, or None while the worker is only preparing."""
        try:
            self._connection.send((function, item))
            while self._connection.poll(seconds := patience() or _START_SECONDS):
                kind, value = self._connection.recv()
                if kind == "raised":
                    raise value
                if kind == "ended":
                    return
                yield value
        except (EOFError, ConnectionError):
            raise Lost(f"the process died (exit status {self._process.wait()})") from None
        raise Lost(f"it did not end within {seconds:g} s")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            function, item = connection.recv()
            try:
                for value in function(item):
                    connection.send(("yielded", value))
                connection.send(("ended", None))
            except Exception as error:
                connection.send(("raised", _portable(error)))
    os._exit(0)  # the application's threads are not waited for


def _portable(error: Exception) -> Exception:
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy
