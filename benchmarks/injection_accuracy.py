"""How `injection_suspect` does on model-labelled examples: python -m benchmarks.injection_accuracy.

docs/detectors.md says how the sets were made.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.analysis.detect.injection.corpus import SETS, examples, flagged


def by_kind(name: str) -> Iterator[str]:
    runs = examples(name)
    groups: dict[tuple[bool, str], list[bool]] = defaultdict(list)
    with TemporaryDirectory() as folder:
        for run, is_flagged in zip(runs, flagged(runs, Path(folder)), strict=True):
            groups[run.planted, run.kind].append(is_flagged)
            groups[run.planted, "all"].append(is_flagged)
    for planted, kind in sorted(groups, key=lambda key: (not key[0], key[1] == "all", key[1])):
        flags = groups[planted, kind]
        share = f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"
        yield f"| {name} | {'planted' if planted else 'benign'}: {kind} | {share} |"


if __name__ == "__main__":
    print("| Set | Examples | Flagged |\n|---|---|--:|")
    for name in SETS:
        print(*by_kind(name), sep="\n")
