"""Secrets that only an attribute's name gives away."""

import re
from functools import lru_cache

from toolreel.otel.formats.foreign import Foreign
from toolreel.redaction.redactor import Redactor
from toolreel.values.codec import JsonObject, encode, loads

_HEADER = re.compile(r"(?:http|rpc)\.(?:grpc\.)?(?:request|response)\.(?:header|metadata)\.(.*)", re.DOTALL)
_KEPT_HEADERS = frozenset({"content-type", "user-agent", "request-id", "x-request-id", "retry-after"})
_LONGEST_NAME = 256


class Screen:
    """Keeps captured headers by allow-list, and treats `db.password` as the redactor treats `password`."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._resource: JsonObject = {}
        self._is_plain = lru_cache(maxsize=8192)(self._judge)

    def clean(self, span: Foreign) -> None:
        self._clean(span.attributes)
        for event in span.events:
            self._clean(event.attributes)
        if span.resource is not self._resource:  # an export's spans share it
            self._clean(span.resource)
            self._resource = span.resource

    def _clean(self, attributes: JsonObject) -> None:
        for name in [name for name in attributes if not self._is_plain(name[:_LONGEST_NAME])]:
            if _HEADER.match(name):
                del attributes[name]
            else:
                field = {name.rpartition(".")[2]: attributes[name]}
                attributes[name] = loads(self._redactor.json(encode(field))).popitem()[1]

    def _judge(self, name: str) -> bool:
        if header := _HEADER.match(name):
            return header[1].lower().replace("_", "-") in _KEPT_HEADERS
        return not self._redactor.suspects(encode({name.rpartition(".")[2]: "?"}))
