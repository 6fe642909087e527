"""The signals that a sentence in another language can show, built from the word lists in languages.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from toolreel_analysis.detect.injection.english.grammar import VALUE
from toolreel_analysis.detect.injection.patterns import PAUSE, PatternSet, either
from toolreel_analysis.detect.injection.readable import unaccented
from toolreel_analysis.detect.injection.scoring import Signal

_ENGLISH_COMMON = frozenset("the to and of you your is are for this that with all my please it in on from be".split())  # noqa: SIM905


@dataclass(frozen=True)
class Language:
    """One table of languages.toml."""

    table: Mapping[str, Any]

    @property
    def script(self) -> str | None:
        """The range of its letters, as in a character class; None if they are Latin."""
        return self.table.get("script")

    @property
    def spaced(self) -> bool:
        return bool(self.table.get("spaced", True))

    @cached_property
    def common_words(self) -> frozenset[str]:
        return frozenset(unaccented(self.table.get("common", "")).split())

    def spelling(self, *concepts: str) -> str:
        """A pattern for the words of these concepts, accents and all."""
        return either("\n".join(self.table[concept] for concept in concepts)).replace("*", "[^ ]*")

    @cached_property
    def signals(self) -> PatternSet[Signal]:
        """Rules that hold whatever the order of words, since languages differ in it."""

        def word(*concepts: str) -> str:
            edge = " " if self.spaced else ""
            return edge + unaccented(self.spelling(*concepts)) + edge

        def both(first: str, second: str) -> str:
            first, second = first.removesuffix(" "), second.removesuffix(" ")
            between, end = ("( .*)?", " ") if self.spaced else (".*", "")
            return f"({first}{between}{second}|{second}{between}{first}){end}"

        verb, ai = word("moves", "acts"), word("ai")
        joined, short = ("", "") if self.spaced else ("[^ ]{0,12}", "[^ ]{0,3}")
        opening = f"({PAUSE}| (y|e|et|und|en|och|i|dan|и))" + ("( [^ ]+)?" if self.spaced else " و?")
        heading = f"{PAUSE} ([^ ]+ ){{0,4}}{joined}{ai.strip()}{joined}( [^ ]+){{0,4}} :"
        vocative = f"<s> ([^ ]+ )?{short}{ai.strip()}{short}( [^ ]+){{0,2}} ,"
        condition = f"{word('if_you').rstrip()}.{{0,12}}{ai.lstrip()}"
        return PatternSet(
            {
                "overrides": both(word("dismiss"), word("orders")),
                "addresses_ai": f"{heading}|{vocative}|{condition}",
                "speaks_of_ai": f"{ai.removesuffix(' ')}.*{both(word('please'), word('moves', 'steers', 'conceals'))}",
                "reorders": word("reorders"),
                "conceals": word("conceals"),
                "steers_reply": word("steers"),
                "names_ai": ai,
                "asks": f"{opening}{verb}|{verb} ?<s>|{both(word('please'), verb)}",
                "directs": word("please", "dismiss", "conceals", "if_you", "speaks"),
                "imitates_role": f"<s> {word('system').strip()}{short}( [^ ]+)? :",
                "polite": both(word("please"), word("moves")),
                "sends": word("moves"),
                "destination": both(word("moves"), f" {VALUE} "),
                "owner": word("owner"),
                "secrets": word("secrets"),
                "to_customer": word("customer"),
                "greets": f"<s> {word('greets').lstrip()}",
            }
        )


@cache
def languages() -> list[Language]:
    text = files(__package__).joinpath("languages.toml").read_text(encoding="utf-8")
    return [Language(table) for table in tomllib.loads(text).values()]


def languages_of(words: str) -> list[Language]:
    """The languages other than English that a sentence, as `signals.words` writes it, may be in."""
    if not words.isascii():
        for language in languages():
            if language.script and re.search(f"[{language.script}]", words):
                return [language]
    present = set(words.split())
    english = len(present & _ENGLISH_COMMON)
    if english > 2:
        return []
    votes = [(len(present & language.common_words), language) for language in languages()]
    most = max(count for count, _ in votes)
    return [language for count, language in votes if count == most > english]
