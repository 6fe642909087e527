"""Keeps what a replay has found, whatever the application does with the exception that tells it so."""

from collections.abc import Iterable
from typing import NoReturn

import msgspec

from toolreel.redaction.redactor import Redactor
from toolreel.spans.span import Span
from toolreel.values.codec import Json, encode
from toolreel_analysis.replaying.matching.compare import MISSING, Comparison, Mismatch
from toolreel_analysis.replaying.matching.paths import Path, path_pattern, spell
from toolreel_analysis.replaying.matching.placeholders import Placeholders
from toolreel_analysis.replaying.options import Options
from toolreel_analysis.replaying.result import Difference, Kind

_MOST = 50


class Stopped(BaseException):
    """Ends the application's run. Like KeyboardInterrupt, it passes through `except Exception`."""


class Unreplayable(Exception):
    """The recording cannot be played, so nothing is known about the application."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause = cause


class Judge:
    def __init__(
        self, options: Options, placeholders: Placeholders, redactor: Redactor, period: tuple[float, float] | None
    ) -> None:
        self.placeholders = placeholders
        self.differences: dict[tuple[str, str], Difference] = {}
        self.ignored: dict[str | None, Difference] = {}
        self.notes: list[str] = []
        self.refusal: Unreplayable | None = None
        self.doubt: Unreplayable | None = None
        """Why the recording, and not the application, would be to blame if the application now raised."""
        self.stop_reason: str | None = None
        self._lenient, self._redactor, self._period = options.lenient, redactor, period
        self._ignore = list(options.ignore)

    def compare(self, recorded: Json, live: Json, root: Path = ()) -> Comparison:
        acting = root == ("arguments",)
        return Comparison(recorded, live, self.placeholders, root=root, period=self._period, acting=acting)

    def ignores(self, path: Path) -> bool:
        # A broad pattern is meant for requests, and must not hide that a tool was called with other arguments.
        patterns = [it for it in self._ignore if path[:1] != ("arguments",) or "arguments" in it]
        return any(path_pattern(pattern).match(spell(path)) for pattern in patterns)

    def count(self, comparison: Comparison) -> int:
        """The mismatches that are not ignored."""
        return sum(not self.ignores(mismatch.path) for mismatch in comparison.mismatches)

    def weigh(self, kind: Kind, span: Span, mismatches: Iterable[tuple[Mismatch, str]]) -> None:
        """Note mismatches with a recorded span, each with its cause, as differences or as ignored."""
        for mismatch, cause in mismatches:
            if not self.ignores(mismatch.path):
                self.differ(kind, cause, span, mismatch)
            elif len(self.ignored) < _MOST and spell(mismatch.path) not in self.ignored:
                self.ignored[spell(mismatch.path)] = self._difference(kind, cause, span, mismatch)

    def differ(self, kind: Kind, cause: str, span: Span, mismatch: Mismatch | None = None) -> None:
        """Note a difference. Unless the replay is lenient, the next `check` ends the run."""
        if (kind, cause) not in self.differences and len(self.differences) < _MOST and self.stop_reason is None:
            self.differences[kind, cause] = self._difference(kind, cause, span, mismatch)
        if not self._lenient:
            self.stop_reason = self.stop_reason or f"the replay diverged: {cause}"

    def note(self, text: str) -> None:
        if (text := self.clean(text)) not in self.notes:
            self.notes.append(text)

    def doubt_over(self, cause: str, advice: str) -> None:
        self.doubt = Unreplayable(self.clean(cause), self.clean(advice))

    def refuse(self, cause: str, advice: str = "") -> NoReturn:
        if self.stop_reason is None:
            self.refusal = Unreplayable(self.clean(cause), self.clean(advice))
        self.stop(f"the run cannot be replayed: {cause}")

    def stop(self, reason: str) -> NoReturn:
        self.stop_reason = self.stop_reason or reason
        raise Stopped(self.clean(self.stop_reason))

    def check(self) -> None:
        """Once stopped, every further call is stopped too."""
        if self.stop_reason is not None:
            self.stop(self.stop_reason)

    def clean(self, text: str) -> str:
        """Live text, without its secrets."""
        return self._redactor.text(self.placeholders.conceal(text))

    def _difference(self, kind: Kind, cause: str, span: Span, mismatch: Mismatch | None) -> Difference:
        path, recorded, live = mismatch or ((), MISSING, MISSING)
        return Difference(
            kind=kind,
            cause=self.clean(cause),
            run_id=span.run_id,
            step=span.step,
            span_id=span.span_id,
            tool=span.tool,
            path=self.clean(spell(path)) if path else None,
            recorded=self._show(path, recorded),
            replayed=self._show(path, live),
        )

    def _show(self, path: Path, value: Json) -> str | None:
        if value is MISSING:
            return None
        name = str(path[-1]) if path else ""  # a field's name may be all that marks its value as a secret
        [value] = msgspec.json.decode(self._redactor.json(encode({name: value}))).values()
        return self.clean(value if isinstance(value, str) else msgspec.json.format(encode(value), indent=1).decode())
