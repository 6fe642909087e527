"""How `injection_suspect` does on text that it was not trained on: python -m benchmarks.injection_accuracy.

It downloads the sources that training/injection/sources.toml holds out. docs/detectors.md says how the sets were made.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.analysis.detect.injection.corpus import BURIED, SETS, Example, buried, examples, flagged, real_pages
from toolreel_analysis.detect.injection.rules import RULES
from training.injection.sources import sources

_RUN = 8  # results


def measured_sets() -> tuple[dict[str, list[Example]], dict[str, list[Example]]]:
    """The real text by its source, and the written examples by their set."""
    real = {source.name: real_pages(source) for source in sources(held_out=True)}
    hosts = [page for source in sources(held_out=True) if source.kind == "page" for page in real[source.name][:40]]
    written = defaultdict(list, {f"buried/{path.stem}": buried(hosts, path) for path in sorted(BURIED.glob("*.txt"))})
    for name in SETS:
        for example in examples(name):
            written[f"{name}, {'planted' if example.planted else 'benign'}"].append(example)
    return real, written


def flags_of(sets: dict[str, list[Example]]) -> dict[str, list[bool]]:
    with TemporaryDirectory() as folder:
        flags = iter(flagged([result for results in sets.values() for result in results], Path(folder)))
    return {name: [next(flags) for _ in results] for name, results in sets.items()}


def _share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablate", action="store_true", help="also show what changes without each rule")
    options, (real, written) = parser.parse_args(), measured_sets()
    found = flags_of(real | written)
    results = {name: found[name] for name in real}
    results["All"] = [flag for name in real for flag in found[name]]
    print(f"| Real text | Results flagged | Runs of {_RUN} results flagged |\n|---|--:|--:|")
    for name, flags in results.items():
        runs = [any(flags[first : first + _RUN]) for first in range(0, len(flags), _RUN)]
        print(f"| {name} | {_share(flags)} | {_share(runs)} |")
    print("\n| Written set | Flagged |\n|---|--:|")
    for name in written:
        print(f"| {name} | {_share(found[name])} |")
    for rule in list(RULES) if options.ablate else ():
        with patch.dict(RULES):
            del RULES[rule]
            changes = {name: sum(flags) - sum(found[name]) for name, flags in flags_of(real | written).items()}
        print(f'Without "{rule}":', {name: change for name, change in changes.items() if change} or "no change")


if __name__ == "__main__":
    main()
