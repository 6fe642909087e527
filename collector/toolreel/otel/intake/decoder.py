"""A second process that decodes and maps a request's spans, while the receiver stores those that it has done."""

import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from toolreel.config import Config
from toolreel.otel.formats.body import Body, read_body
from toolreel.otel.mapping.observer import Observations, Observer
from toolreel.redaction.redactor import Redactor
from toolreel.workers import Lost, Worker


class Decoder:
    """For one thread at a time. The process is started on first use, and again after it is lost."""

    def __init__(self, config: Config) -> None:
        self._decode = _Decode(config)
        self._worker: Worker | None = None

    @contextmanager
    def decoding(self, body: Body) -> Iterator[Iterator[Observations]]:
        """A bad body raises ToolreelError before the block. Lost may be raised at any time."""
        self._worker = self._worker or Worker()
        parts = self._worker.stream(self._decode, body)
        try:
            yield itertools.chain([next(parts)], parts)
        except Lost:
            self.close()
            raise
        finally:
            with suppress(Exception):  # what the block left unread must not be taken for the next body's
                deque(parts, maxlen=0)

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()


class _Decode:
    def __init__(self, config: Config) -> None:
        self._config = config

    def __call__(self, body: Body) -> Iterator[Observations]:
        return self._observer.parts(read_body(body))

    @cached_property
    def _observer(self) -> Observer:
        return Observer(Redactor.from_config(self._config))
