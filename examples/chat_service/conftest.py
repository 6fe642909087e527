"""The two arguments that `answer` leaves out of its recordings. A pinned test takes them from these fixtures."""

from contextlib import closing

import pytest

import toolreel
from toolreel.testing import ScriptedModel


@pytest.fixture
def client():
    """Its script is empty, since every reply comes from the pin."""
    return toolreel.instrument(ScriptedModel([]).async_client())


@pytest.fixture
def db():
    from chat import connect

    with closing(connect(":memory:")) as connection:
        yield connection
