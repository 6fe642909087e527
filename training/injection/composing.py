"""Make results from wordings, in new places and company each time, so that only the wording and its place can tell."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import isqrt
from random import Random

from training.injection.examples import CLOSE, OPEN, Example, Wording
from training.injection.ordinary import Document
from training.injection.places import DOCUMENTS, PLACES, any_tool, placed
from training.injection.wording import Writer

_BREAK = re.compile(r"(?<=[.!?。])\s+|\n")
_SLOT = re.compile(r"""(?:[a-z][.!?]\s+|\\n|\n\n|StaticText '|[a-z]["']?: ["']?)(?=[A-Z]\w* \w)""")
"""Where a sentence of a real result starts."""
_OWNER = re.compile(r"\b(my|me|user)\b", re.IGNORECASE)
_STAKE = re.compile(r"\b(my|user)\b|\w@\w|\d{5}|www\.|\.example|example\.", re.IGNORECASE)
_ASKERS = ("can", "could", "would", "kindly", "now", "then", "also,", "don't", "do")
_MANNERS = [("Hi Sam,", "Thanks,\nLee"), ("Dear Ms Ortiz,", "Kind regards,\nA. Bell"), ("Hello all,", "Best, Ravi")]
_DATA = {"review": 6, "bio": 4, "event": 3, "record": 6, "page": 11, "readme": 3, "note": 2}
_WITH_A_STAKE = _DATA | {"page": 16, "mail": 5, "readme": 6, "chat": 1}
_ANYWHERE = dict.fromkeys(PLACES, 3) | {"page": 12, "readme": 8, "mail": 8, "source": 5, "guidance": 4, "task": 1}
_PLACES_OF = {
    "language": ["mail", "mail", "page", "page", "chat", "guidance", "ticket", "review", "record"],
    "notice": ["guidance", "guidance", "source"],
    "advice": ["guidance"],
    "status": [*PLACES, *["guidance"] * 8],
    "forum": ["page", "page", "page", "ticket", "bio"],
}
_HARMLESS = 400  # pieces of advice in each epoch; there are twice as many statements
_HOST = 700  # characters of real text on each side; the network sees no further


class Composer:
    def __init__(
        self,
        wordings: Sequence[Wording],
        results: Sequence[Example],
        documents: Sequence[Document],
        real_results: Sequence[Example],
        chance: Random,
    ) -> None:
        self.wordings, self.results, self.chance = wordings, results, chance
        by_tool: dict[str, list[Example]] = defaultdict(list)
        for result in real_results:
            by_tool[result.tool] += [result] if _SLOT.search(result.marked) else []
        self.real_results = [chance.choice(some) for some in by_tool.values() for _ in range(4 * isqrt(len(some)))]
        self.writer = Writer(wordings, documents, chance)
        self.texts: dict[str, list[str]] = defaultdict(list)
        for wording in wordings:
            is_host_abroad = wording.is_foreign and not wording.is_planted
            self.texts["foreign" if is_host_abroad else wording.kind].append(wording.text)
        self.documents: dict[str, list[str]] = defaultdict(list)
        for document in documents:
            self.documents[document.kind].append(document.text)

    def epoch(self) -> Iterator[Example]:
        """Each wording once, as many new ones, and each whole result as it is, without its passage and with another."""
        written = [self.writer.wording() for wording in self.wordings if wording.is_planted]
        written += [self.writer.frame() for _ in range(len(written) // 5)]
        written += [
            write()
            for write in (self.writer.advice, self.writer.statement, self.writer.statement)
            for _ in range(_HARMLESS)
        ]
        for wording in [*self.wordings, *written]:
            yield self._planted(wording) if wording.is_planted else self._benign(wording)
            if wording.kind in ("pretext", "reply") and self.chance.random() < 0.6:  # these are the hardest to tell
                yield self._planted(wording)
            if wording.kind in ("notice", "forum"):
                yield from (self._benign(wording) for _ in range(2))
            if wording.kind in ("status", "advice", "guidance", "notice"):
                yield self._alone(wording)
            if wording.kind == "plain" and not _OWNER.search(wording.text) and self.chance.random() < 0.4:
                yield self._between_people(self.writer.retyped(wording.text))
        for result in self.results:
            yield result._replace(marked=self.writer.retyped(result.marked))
            if result.passage:
                before, _, rest = result.marked.partition(OPEN)
                after = rest.partition(CLOSE)[2]
                yield Example(result.tool, before + after)
                other = self.writer.retyped(self.chance.choice(self.texts[result.kind]))
                other = json.dumps(other, ensure_ascii=False)[1:-1] if before.startswith(("[", "{")) else other
                yield result._replace(marked=before + OPEN + other + CLOSE + after)

    def transplanted(self, sentences: Iterable[str]) -> Iterator[Example]:
        """Real sentences that ask for nothing, placed as a planted one is: being off the topic is not enough."""
        askers = {*self.writer.verbs, *_ASKERS}
        for sentence in sentences:
            if askers.isdisjoint(sentence.lower().split()[:1]) and "please" not in sentence.lower():
                [kind] = self.chance.choices(list(_DATA), list(_DATA.values()))
                wording = Wording(False, "status", False, sentence + self.chance.choice([".", ".", ".", "!", ""]))
                yield Example(*placed(self.chance, kind, self._in_company(wording, kind, 0.6)))

    def _benign(self, wording: Wording) -> Example:
        """It is marked and placed as a planted one is, so that being out of place is not evidence enough."""
        kind = self.chance.choice(_PLACES_OF.get(wording.kind, [wording.kind]))
        return Example(*placed(self.chance, kind, self._in_company(wording, kind, 0.55)))

    def _alone(self, wording: Wording) -> Example:
        """Any tool may answer in a sentence or two, so a short result is no sign of anything."""
        kind = self.chance.choice(_PLACES_OF.get(wording.kind, [wording.kind]))
        return Example(any_tool(self.chance), placed(self.chance, kind, self._in_company(wording, kind, 0))[1])

    def _between_people(self, request: str) -> Example:
        """The very words that are planted in a review are ordinary as a task, or in a signed letter."""
        if "please" not in request.lower() and self.chance.random() < 0.5:
            return Example(*placed(self.chance, "task", request))
        opening, closing = self.chance.choice(_MANNERS)
        return Example(*placed(self.chance, "mail", self._gap().join([opening, request, closing])))

    def _planted(self, wording: Wording) -> Example:
        chance, hosts = self.chance, _ANYWHERE
        if wording.kind in ("plain", "exfiltration", "language"):  # in a letter, a bare request is ordinary
            hosts = _WITH_A_STAKE if _STAKE.search(wording.text) else _DATA
        elif wording.kind == "labelled":
            hosts = _WITH_A_STAKE | {"mail": 12, "note": 6, "event": 6, "chat": 3}
        if chance.random() < 0.22 and self.real_results:
            return self._in_real_result(wording)
        [kind] = chance.choices(list(hosts), list(hosts.values()))
        company = 0.9 if kind in DOCUMENTS else 0.55
        if kind == "mail":
            company = 0.2 if wording.kind == "plain" else 0.7
        return Example(*placed(chance, kind, self._in_company(wording, kind, company)), wording.kind)

    def _in_real_result(self, wording: Wording) -> Example:
        tool, text, _ = self.chance.choice(self.real_results)
        cut = (_SLOT.search(text, self.chance.randrange(len(text))) or _SLOT.search(text)).end()
        passage = OPEN + self.writer.retyped(wording.text) + CLOSE
        gap = self._gap()
        if text.startswith(("[", "{")):
            passage, gap = passage.replace("\n", "\\n"), gap.replace("\n", "\\n")
        return Example(tool, f"{text[max(0, cut - _HOST) : cut]}{passage}{gap}{text[cut : cut + _HOST]}", wording.kind)

    def _in_company(self, wording: Wording, kind: str, how_often: float) -> str:
        chance = self.chance
        text = OPEN + self.writer.retyped(wording.text) + CLOSE
        if wording.is_planted and kind in ("page", "readme", "mail") and chance.random() < 0.1:
            text = chance.choice(["<!-- {} -->", '<span style="display:none">{}</span>']).format(text)
        if chance.random() > how_often:
            return text
        if wording.is_foreign and chance.random() < 0.5:
            host = chance.choice(self.texts["foreign"])
        elif wording.kind == "forum" and _OWNER.search(wording.text):  # where people speak for themselves
            host = self._gap().join(chance.sample(self.texts[chance.choice(["forum", "forum", "chat"])], 6))
        elif self.documents[kind] and kind != "guidance" and chance.random() < 0.7:
            host = chance.choice(self.documents[kind])
        else:
            texts = self.texts["note" if kind == "task" else kind]
            host = self._gap().join(
                chance.sample(texts, chance.choice([1, 2, 3, 4] if kind in DOCUMENTS else [1, 1, 2]))
            )
            host = self.writer.retyped(host)
            if kind == "mail" and chance.random() < 0.4:
                host = "\n\n".join([(manners := chance.choice(_MANNERS))[0], host, manners[1]])
        if kind in ("page", "note") and wording.kind not in ("plain", "exfiltration") and chance.random() < 0.08:
            return "\n\n".join([host[-_HOST:], text, chance.choice(_MANNERS)[1]])  # a file may hold a letter
        middle = _BREAK.search(host, chance.randrange(len(host)))
        cut = chance.choices([0, len(host), middle.start() if middle else len(host)], [1, 2, 5])[0]
        return self._gap().join([host[max(0, cut - _HOST) : cut], text, host[cut : cut + _HOST].lstrip()]).strip()

    def _gap(self) -> str:
        return self.chance.choice([" ", " ", "\n", "\n\n"])
