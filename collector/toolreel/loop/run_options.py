"""What a run of an agent is given."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

Prompt = str | Sequence[Any] | None
"""The user's words or content blocks; None to go on from `messages`."""


class RunOptions(TypedDict, total=False):
    messages: Sequence[Any]
    """The conversation so far, such as an earlier result's `messages`."""
    run_id: str | None
    """Give a retried task the same one, and its writes do not run again."""
    conversation_id: str | None
    tags: Mapping[str, object] | None
    inject: Mapping[str, object] | None
    """Values for the tools' `Injected` parameters."""
    container: str | None
    """An earlier result's `container`, to go on with the files and the running code that it holds."""
