"""The providers' wire formats, behind one interface."""

from toolreel.wire.anthropic import AnthropicMessages
from toolreel.wire.dialect import Dialect
from toolreel.wire.openai_chat import OpenAIChat
from toolreel.wire.openai_responses import OpenAIResponses

ANTHROPIC: Dialect = AnthropicMessages()
OPENAI_CHAT: Dialect = OpenAIChat()
OPENAI_RESPONSES: Dialect = OpenAIResponses()

DIALECTS = {dialect.name: dialect for dialect in (ANTHROPIC, OPENAI_CHAT, OPENAI_RESPONSES)}
"""By the name in a model span's `api` column."""
