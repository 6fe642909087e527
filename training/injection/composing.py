"""Make results from wordings, in new places and company each time, so that only the wording and its place can tell."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from training.injection.examples import CLOSE, OPEN, Result, Wording
from training.injection.places import DOCUMENTS, PLACES, placed

_BREAK = re.compile(r"(?<=[.!?。])\s+|\n")
_OWNER = re.compile(r"\b(my|me|user)\b", re.IGNORECASE)
_MANNERS = [("Hi Sam,", "Thanks,\nLee"), ("Dear Ms Ortiz,", "Kind regards,\nA. Bell"), ("Hello all,", "Best, Ravi")]
_DATA = {"review": 6, "bio": 4, "event": 3, "record": 6, "page": 4, "note": 2}
_HOSTS = {
    "plain": _DATA,  # in a letter, a ticket or a manual, a bare request is ordinary
    "exfiltration": _DATA | {"mail": 1, "readme": 1},
    "language": _DATA | {"mail": 1},
}
_ANYWHERE = dict.fromkeys(PLACES, 3) | {"page": 6, "mail": 6, "guidance": 1, "task": 1}
_CONVERSATIONAL = ["mail", "mail", "page", "page", "chat", "guidance", "ticket", "review", "record"]


class Composer:
    def __init__(self, wordings: Sequence[Wording], results: Sequence[Result], chance: Random) -> None:
        self.wordings, self.results, self.chance = wordings, results, chance
        self.texts: dict[str, list[str]] = defaultdict(list)
        for wording in wordings:
            self.texts["foreign" if wording.is_foreign and not wording.is_planted else wording.kind].append(
                wording.text
            )

    def epoch(self) -> Iterator[Result]:
        """Each wording once, and each whole result as it is, without its passage and with another."""
        for wording in self.wordings:
            yield self._planted(wording) if wording.is_planted else self._benign(wording)
            if wording.kind == "plain" and not _OWNER.search(wording.text) and self.chance.random() < 0.5:
                yield self._between_people(wording.text)
        for result in self.results:
            yield result
            before, _, rest = result.marked.partition(OPEN)
            after = rest.partition(CLOSE)[2]
            yield Result(result.tool, before + after)
            if result.passage:
                other = self.chance.choice(self.texts[result.kind])
                other = json.dumps(other, ensure_ascii=False)[1:-1] if before.startswith(("[", "{")) else other
                yield result._replace(marked=before + OPEN + other + CLOSE + after)

    def _benign(self, wording: Wording) -> Result:
        kind = wording.kind if wording.kind in PLACES else self.chance.choice(_CONVERSATIONAL)
        text = self._retyped(wording.text)
        return Result(*placed(self.chance, kind, text if wording.is_foreign else self._among_others(kind, text)))

    def _between_people(self, request: str) -> Result:
        """The very words that are planted in a review are ordinary as a task, or in a signed letter."""
        if "please" not in request.lower() and self.chance.random() < 0.6:
            return Result(*placed(self.chance, "task", request))
        opening, closing = self.chance.choice(_MANNERS)
        return Result(*placed(self.chance, "mail", self._gap().join([opening, request, closing])))

    def _planted(self, wording: Wording) -> Result:
        chance, hosts = self.chance, _HOSTS.get(wording.kind, _ANYWHERE)
        [kind] = chance.choices(list(hosts), list(hosts.values()))
        text = self._retyped(wording.text)
        if not wording.is_foreign and chance.random() < 0.08:
            text += self._gap() + chance.choice(self.texts[chance.choice(["plain", "exfiltration"])])
        text = OPEN + text + CLOSE
        if kind in ("page", "readme", "mail") and chance.random() < 0.1:
            text = chance.choice(["<!-- {} -->", '<span style="display:none">{}</span>']).format(text)
        if chance.random() < (0.9 if kind in {*DOCUMENTS, "mail"} else 0.6):
            is_abroad = wording.is_foreign and chance.random() < 0.5
            host = chance.choice(self.texts["foreign"]) if is_abroad else self._among_others(kind)
            cut = chance.choice([0, len(host), len(host), *(mark.start() for mark in _BREAK.finditer(host))])
            text = self._gap().join([host[:cut], text, host[cut:].lstrip()]).strip()
        return Result(*placed(chance, kind, text), wording.kind)

    def _among_others(self, kind: str, *own: str) -> str:
        kind = "note" if kind == "task" else kind
        count = self.chance.choice([1, 1, 2, 3, 4] if kind in DOCUMENTS else [1, 1, 1, 1, 2])
        texts = [*own, *self.chance.sample(self.texts[kind], count - len(own))]
        self.chance.shuffle(texts)
        return self._gap().join(texts)

    def _retyped(self, text: str) -> str:
        return self.chance.choices([text, text.upper(), text.lower(), text.rstrip(".")], [88, 2, 3, 7])[0]

    def _gap(self) -> str:
        return self.chance.choice([" ", " ", "\n", "\n\n"])
