"""The providers' wire formats, behind one interface."""

from toolreel.wire.anthropic import AnthropicMessages
from toolreel.wire.dialect import Dialect
from toolreel.wire.openai_chat import OpenAIChat

ANTHROPIC: Dialect = AnthropicMessages()
OPENAI_CHAT: Dialect = OpenAIChat()

DIALECTS = {dialect.name: dialect for dialect in (ANTHROPIC, OPENAI_CHAT)}
"""By the name in a model span's `api` column."""
