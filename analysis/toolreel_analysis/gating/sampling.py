"""Samples the chosen runs, round by round, until the evidence decides or the money ends."""

import secrets
import zlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel_analysis.detect.catalog import BUILT_IN, load_detectors
from toolreel_analysis.detect.reader import StoreReader
from toolreel_analysis.gating.choosing import Candidates, from_store, within
from toolreel_analysis.gating.costs import expected_cost
from toolreel_analysis.gating.findings import TrialFindings
from toolreel_analysis.gating.judge import Judge
from toolreel_analysis.gating.odds import Evidence, Round, fewest_runs
from toolreel_analysis.gating.pool import Allowance, Budget, Pool
from toolreel_analysis.gating.report import GateReport
from toolreel_analysis.gating.runs import SampledRun
from toolreel_analysis.gating.scoring import ERRORS, FINDINGS, GROWTHS, JUDGE, WRITES, Score, Scorer
from toolreel_analysis.gating.settings import Settings
from toolreel_analysis.gating.stored import save_report
from toolreel_analysis.gating.summing import decide, measures_of, notes_on, stated_odds, tolerated_growths
from toolreel_analysis.gating.trials import Arm, Case, Trial, TrialPlayer
from toolreel_analysis.replaying.driving.loading import App, name_of_app
from toolreel_analysis.replaying.options import Explore, Options
from toolreel_analysis.text import counted, one_line
from toolreel_analysis.views.selection import Selection

_WORKERS = 4
_LIVE_ARMS: tuple[Arm, Arm] = ("today", "control")
_NO_MONEY = "the money ran out before its turn. Raise --max-cost."

Graded = tuple[Trial, Score | None]
"""A trial, with the judge's score if there is one."""


def gate(
    traces: StoreReader,
    runs: Selection | Sequence[str] | None = None,
    *,
    app: App = None,
    save: bool = True,
    **options: Any,
) -> GateReport:
    """Run production's runs live, under today's code and as they were recorded, and say whether today's is worse.

    No write ever runs.

    Args:
        traces: Holds the runs.
        runs: Those to choose from; by default all of the application's.
        app: `module:name`, or the function or Agent itself. Without one, our own loop tries another `model`.
        save: Keep the report, for the dashboard.
        **options: The fields of `gating.settings.Settings`.
    """
    settings = Settings(**options)
    if not isinstance(runs, Selection | None) and not runs:
        raise ToolreelError("No run is selected, so nothing would be tested.")
    selection = runs or Selection() if isinstance(runs, Selection | None) else Selection(run_ids=list(runs))
    report = gate_candidates(from_store(traces, selection, app, settings.limit), traces.config, settings)
    if save:
        save_report(traces.config, report)
    return report


def gate_candidates(candidates: Candidates, config: Config, settings: Settings) -> GateReport:
    apps = [case.app for case in candidates.cases]
    if None in apps and settings.model is None:
        raise ToolreelError("Say what is to ship: the code with --app MODULE:NAME, or another model with --model.")
    if None in apps and settings.live_tools:
        raise ToolreelError("Live tools are the application's: name it with --app")
    is_named = all(isinstance(code, str | None) for code in (*apps, *settings.checks))
    if settings.workers and not is_named:
        raise ToolreelError("Workers are other processes, so name the application and checks as 'module:function'")
    workers = min(_WORKERS * is_named if settings.workers is None else settings.workers, len(apps))
    options = Options(
        model=settings.model,
        live_tools=settings.live_tools,
        explore=Explore(candidates.reads),
        unwrapped=settings.unwrapped,
        allow=settings.allow,
    )
    player = TrialPlayer(config, options, settings.arguments, settings.named_checks)
    with closing(Pool(player, workers, settings.timeout)) as pool:
        return _Sampler(candidates, config, settings, pool, Budget(settings.max_cost, max(workers, 1))).run()


class _Sampler:
    def __init__(self, candidates: Candidates, config: Config, settings: Settings, pool: Pool, budget: Budget) -> None:
        self._candidates, self._config, self._settings = candidates, config, settings
        self._pool, self._budget = pool, budget
        self._judge = self._make_judge()
        self._findings = TrialFindings(config)
        self._runs: dict[str, SampledRun] = {}

    def run(self) -> GateReport:
        settings, moment = self._settings, datetime.now(UTC)
        expected = self._prepare()
        outcomes = [WRITES, FINDINGS, ERRORS, *settings.named_checks, *[JUDGE] * bool(self._judge)]
        evidence = Evidence(list(self._runs), outcomes, list(GROWTHS), settings.margin)
        is_out_of_money, number = False, 0
        while not is_out_of_money and (next_round := evidence.next_round(settings.samples)) is not None:
            number += 1
            is_out_of_money = not self._sample(next_round, evidence)
            evidence.tolerated = tolerated_growths(self._runs.values(), settings.max_growth)
            which = counted(len(next_round.runs), "run") + ("" if next_round.takes_all else " that looked worse")
            settings.tell(f"Round {number}: {which}. Spent ${self._budget.spent:,.2f} so far.")
        runs = list(self._runs.values())
        measures = measures_of(runs, evidence)
        verdict, reason = decide(runs, measures, settings, is_out_of_money=is_out_of_money)
        apps = {case.app if isinstance(case.app, str) else name_of_app(case.app) for case in self._cases() if case.app}
        return GateReport(
            id=f"{moment:%Y%m%dT%H%M%S.%f}-{secrets.token_hex(2)}",
            created_at=moment.isoformat(),
            app=", ".join(sorted(apps)) or None,
            model=settings.model,
            pins=self._candidates.are_pins,
            verdict=verdict,
            reason=reason,
            odds=stated_odds(settings),
            measures=measures,
            runs=[run.report(evidence.tolerated) for run in runs],
            expected_usd=expected,
            spent_usd=self._budget.spent,
            notes=notes_on(runs, self._judge.problem if self._judge else None),
        )

    def _cases(self) -> Iterable[Case]:
        return (run.case for run in self._runs.values())

    def _make_judge(self) -> Judge | None:
        settings = self._settings
        if settings.judge is None:
            return None
        if settings.judge_model is not None:
            return Judge(settings.judge, settings.judge_model, None)
        for span in (span for case in self._candidates.cases for span in case.spans):
            if span.model is not None:
                return Judge(settings.judge, span.model, span.api)
        raise ToolreelError("The runs name no model, so name the judge's with --judge-model.")

    def _prepare(self) -> float:
        """Choose the runs, and learn what can be learnt of them for nothing. Returns the expected cost."""
        settings, cases = self._settings, self._candidates.cases
        played = self._pool.map(self._play_unpaid, cases, is_offline=True)
        unpaid = dict(zip((case.name for case in cases), played, strict=True))
        _require_working_checks([production for production, _ in unpaid.values()])
        costs = {case.name: self._cost_of_pair(case, *unpaid[case.name]) for case in cases}
        planned = {name: cost * settings.samples for name, cost in costs.items()}
        names = set(within(planned, settings.max_cost, fewest_runs(settings.margin)))
        if not names:
            cheapest = min(planned.values())
            raise ToolreelError(f"The cheapest run would cost about ${cheapest:,.4f}, which is more than --max-cost.")
        chosen, expected = [case for case in cases if case.name in names], sum(planned[name] for name in names)
        settings.tell(self._plan(names, expected))

        own = [detector.name for detector in load_detectors(self._config) if detector.path.parent != BUILT_IN]
        findings = iter(self._findings.of([trial for case in chosen for trial in unpaid[case.name]]))
        grades = self._pool.map(lambda case: self._grade_unpaid(*unpaid[case.name]), chosen)
        for case, scores in zip(chosen, grades, strict=True):
            found = next(findings), next(findings)
            run = SampledRun(case, Scorer(case, found[0], self._config, own), costs[case.name], settings.max_growth)
            run.begin(*zip(unpaid[case.name], found, scores, strict=True))
            self._runs[case.name] = run
        return expected

    def _play_unpaid(self, case: Case) -> tuple[Trial, Trial]:
        production = self._pool.play(case, "production")
        return production, production if case.app is None else self._pool.play(case, "offline")

    def _grade_unpaid(self, production: Trial, offline: Trial) -> list[Score | None]:
        """The judge is asked only where today's code makes another answer of the recorded replies."""
        if self._judge and production.outcome and offline.outcome and production.outcome.text != offline.outcome.text:
            with self._budget.reserving(2 * self._judge.expected_cost(production.outcome)) as allowance:
                if allowance is not None:
                    return [self._grade(trial, allowance) for trial in (production, offline)]
        return [None, None]

    def _cost_of_pair(self, case: Case, production: Trial, offline: Trial) -> float:
        recorded, asked = (
            next((span.model for span in side.spans if span.model), None) for side in (production, offline)
        )
        today = self._settings.model or (asked if asked != recorded else None)
        judging = self._judge.expected_cost(production.outcome) if self._judge and production.outcome else 0
        return expected_cost(case, today) + expected_cost(case) + 2 * judging

    def _plan(self, names: set[str], expected: float) -> str:
        paths, settings = self._candidates.paths, self._settings
        taken = len({paths[name] for name in names if name in paths})
        behind, fewest = len(names & self._candidates.behind_issues), fewest_runs(settings.margin)
        too_few = f"\nA pass takes at least {fewest} runs, so these can only fail or be inconclusive."
        return (
            f"Chose {len(names):,} of {counted(len(paths), 'run')}, on {taken:,} of "
            f"{counted(len(set(paths.values())), 'path')}; {behind:,} of them are behind open issues.\n"
            f"Expected cost: ${expected:,.2f} for {counted(settings.samples, 'sample')} of each, today and as "
            f"recorded. Further samples may take it to ${settings.max_cost:,.2f}." + too_few * (len(names) < fewest)
        )

    def _sample(self, next_round: Round, evidence: Evidence) -> bool:
        """Returns whether there was money for all of it."""
        runs = [self._runs[name] for name in next_round.runs]
        played = list(zip(runs, self._pool.map(self._play_pair, runs), strict=True))
        paid = [(run, pair) for run, pair in played if pair is not None]
        findings = iter(self._findings.of([trial for _, pair in paid for trial, _ in pair]))
        signs = {
            run.case.name: run.add(
                *((trial, next(findings), grade) for trial, grade in pair), takes_all=next_round.takes_all
            )
            for run, pair in paid
        }
        evidence.add(signs, takes_all=next_round.takes_all)
        for run, pair in played:
            if pair is None:
                run.unsampled = _NO_MONEY
        return len(paid) == len(played)

    def _play_pair(self, run: SampledRun) -> list[Graded] | None:
        """The sides take turns to go first, since the second may find the provider's cache warm."""
        is_reversed = (zlib.crc32(run.case.name.encode()) + len(run.pairs)) % 2
        with self._budget.reserving(run.pair_cost) as allowance:
            if allowance is None:
                return None
            trials = {arm: self._pool.play(run.case, arm, allowance) for arm in _LIVE_ARMS[:: -1 if is_reversed else 1]}
            graded = [(trials[arm], self._grade(trials[arm], allowance)) for arm in _LIVE_ARMS]
            run.pair_cost = allowance.spent or run.pair_cost
            return graded

    def _grade(self, trial: Trial, allowance: Allowance) -> Score | None:
        if self._judge is None or trial.outcome is None or not trial.result.complete:
            return None
        return self._judge.score(trial.outcome, allowance)


def _require_working_checks(productions: Sequence[Trial]) -> None:
    """A check that raises on every recorded run is itself at fault, and no money is spent on it."""
    for name in set.intersection(*(trial.broken_checks for trial in productions)):
        why = one_line(productions[0].checks[name] or "", 300)
        raise ToolreelError(
            f"The {name} fails on every recorded run: {why}. It takes (recorded, replayed), each with .text and "
            ".calls, and a call has .tool, .arguments, .result, .outcome and .side_effect."
        )
