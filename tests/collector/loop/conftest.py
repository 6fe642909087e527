from functools import partial

import pytest

from tests.collector.loop.kit import STYLES, Driven
from toolreel.loop import body


@pytest.fixture(params=STYLES)
def agent(request):
    """Builds an agent from a script and tools. Every rule must hold in every style."""
    return partial(Driven, request.param)


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(body, "BACKOFF_SECONDS", 0.001)
