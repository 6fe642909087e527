"""The part of the mapping that reads a model call: its usage, parameters and content."""

import re

from toolreel.otel.formats.foreign import Event
from toolreel.otel.mapping import content
from toolreel.otel.mapping.content import parsed, text
from toolreel.otel.mapping.observed import Observed
from toolreel.otel.mapping.vocabulary import FLATTENED, STOP_REASONS
from toolreel.spans.cost import Usage
from toolreel.values.codec import Json, JsonObject

_PREFIXES = tuple(FLATTENED)
_ITEM = re.compile(rf"({'|'.join(map(re.escape, FLATTENED))})(\d{{1,9}})\.(.+)", re.ASCII)
_RESPONSE_ID = re.compile(r'"id": ?"((?:msg_|chatcmpl-|resp_)[\w-]+)"')
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message|gen_ai\.choice")
_WRAPPERS = frozenset({"message", "message_content", "tool"})
_DEEPEST = 12
_REPEATED = 16  # blocks of the system prompt that the messages may say again
_MOST_TOKENS = 10**12


def observe_model(observed: Observed, said: JsonObject, events: list[Event]) -> list[Event]:
    """Returns the events that held no content."""
    output = said.get("output")
    observed.response_id = text(said.get("response_id"))
    if observed.response_id is None and type(output) is str and (found := _RESPONSE_ID.search(output)):
        observed.response_id = found[1]
    parameters = parsed(said.get("parameters"))
    observed.parameters = parameters = dict(parameters) if type(parameters) is dict else {}
    observed.served_model = text(said.get("served_model"))
    observed.model = text(said.get("model")) or text(parameters.get("model"))
    if (max_tokens := _count(said.get("max_tokens"))) is not None:
        parameters["max_tokens"] = max_tokens
    observed.http_status = _count(said.get("http_status"))
    observed.usage = _usage(said)
    from_events: JsonObject = {}
    events = [event for event in events if not _take_message(event, from_events)]
    said |= from_events | _unflatten(observed.attributes)
    said["output"] = parsed(said.get("output"))
    _observe_content(observed, said)
    observed.stop_reason = _stop_reason(observed, said)
    return events


def _observe_content(observed: Observed, said: JsonObject) -> None:
    request, parameters = parsed(said.get("input")), observed.parameters
    body = request if type(request) is dict else {}
    settings = body["config"] if type(body.get("config")) is dict else body
    system = said.get("system") or content.first(settings, "system", "system_instruction") or parameters.get("system")
    tools = said.get("tools") or settings.get("tools") or parameters.get("tools")
    for name in ("system", "tools", "messages", "instructions"):
        parameters.pop(name, None)
    if tools is None and type(request) is list and any(map(_is_definition, request)):  # Langfuse's LangChain
        tools = [item["content"] for item in request if _is_definition(item)]
        request = [item for item in request if not _is_definition(item)]
    if type(tools) is list and all(type(it) is dict and type(it.get("function_declarations")) is list for it in tools):
        tools = [function for group in tools for function in group["function_declarations"]]
    observed.tools = content.tool_definitions(tools)
    if type(request) is str and request[:1] not in "[{":  # a bare prompt, as against JSON that was cut short
        request = [{"role": "user", "content": request}]
    prompt = [] if system is None else content.prompt_blocks(system)
    if (found := content.request_messages(request)) is not None:
        prompt = prompt + [block for block in found[0] if block not in prompt[:_REPEATED]]
        observed.messages = found[1]
    elif request is not None:
        observed.attributes["input"] = request
    observed.system = content.simplest(prompt) or None
    if (output := said.get("output")) is not None:
        cut_short = type(output) is str and output.startswith(('[{"', '{"'))
        observed.reply = None if cut_short else content.reply_message(output)
        if observed.reply is None:
            observed.attributes["output"] = output


def _is_definition(item: Json) -> bool:
    return type(item) is dict and type(item.get("content")) is dict and "function" in item["content"]


def _stop_reason(observed: Observed, said: JsonObject) -> str | None:
    reason = parsed(said.get("stop_reason"))
    if reason is None and type(choices := said["output"]) is list:
        reason = [choice.get("finish_reason") for choice in choices if type(choice) is dict]
    if (reason := text(reason[0] if type(reason) is list and reason else reason)) is None:
        return None
    reason = STOP_REASONS.get(reason.lower(), reason.lower())
    if reason == "end_turn" and observed.reply and any(it["type"] == "tool_use" for it in observed.reply["content"]):
        return "tool_use"
    return reason


def _usage(said: JsonObject) -> Usage:
    """OpenTelemetry counts cached tokens as input. A count below them can only have been made without them."""
    prompt, read, written = map(_count, map(said.get, ("prompt_tokens", "cache_read", "cache_write")))
    cached = (read or 0) + (written or 0)
    fresh = prompt - cached if prompt is not None and prompt >= cached else prompt
    return Usage(fresh, read, written, _count(said.get("output_tokens")))


def _count(value: Json) -> int | None:
    if type(value) is str and value.isdecimal() and len(value) < 20:
        value = int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < _MOST_TOKENS else None


def _take_message(event: Event, said: JsonObject) -> bool:
    """Add the content of an event of the older conventions to the request or the reply."""
    if event.name in ("gen_ai.content.prompt", "gen_ai.content.completion"):
        meaning = "input" if event.name.endswith("prompt") else "output"
        said[meaning] = content.first(event.attributes, "gen_ai.prompt", "gen_ai.completion")
        return True
    if (kind := _MESSAGE_EVENT.fullmatch(event.name)) is None:
        return False
    fields = {name: parsed(value) for name, value in event.attributes.items()}
    message = {"role": kind[1] or "assistant", "tool_call_id": fields.get("id"), **fields}
    if type(inner := message.pop("message", None)) is dict:
        message |= inner
    elif inner is not None:
        message["content"] = inner
    meaning = "input" if kind[1] else "output"
    if type(said.get(meaning)) is not list:
        said[meaning] = []
    said[meaning].append(message)
    return True


def _unflatten(attributes: JsonObject) -> JsonObject:
    """Take the lists that are spread over attributes out of them."""
    trees: JsonObject = {}
    for name in [name for name in attributes if name.startswith(_PREFIXES)]:
        if (item := _ITEM.fullmatch(name)) is None:
            continue
        steps = [step for step in item[3].split(".", _DEEPEST) if step not in _WRAPPERS]
        path: list[str] = [FLATTENED[item[1]], item[2], *steps]
        node = trees
        for step in path[:-1]:
            if type(node.get(step)) is not dict:
                node[step] = {}
            node = node[step]
        node[path[-1]] = attributes.pop(name)
    if not trees:
        return trees
    lists = {meaning: _listed(tree) for meaning, tree in trees.items()}
    if "tools" in lists:
        lists["tools"] = [it.get("json_schema", it) if type(it) is dict else it for it in lists["tools"]]
    for message in lists.get("output", ()):
        if type(message) is dict:
            message.setdefault("role", "assistant")
    for message in (*lists.get("input", ()), *lists.get("output", ())):
        # OpenLLMetry writes a message's blocks as JSON.
        if type(message) is dict and str(message.get("content")).startswith(('[{"type"', '[{"tool_use_id"')):
            message["content"] = parsed(message["content"])
    return lists


def _listed(node: Json) -> Json:
    if type(node) is not dict:
        return node
    if node and all(step.isdecimal() and len(step) < 10 for step in node):
        return [_listed(node[step]) for step in sorted(node, key=int)]
    return {step: _listed(item) for step, item in node.items()}
